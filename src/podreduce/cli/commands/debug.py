"""`podreduce debug`."""

import os
import time

from podreduce.cli import flags
from podreduce.cli.attempts import latest_failure, matching, title
from podreduce.cli.targets import Target, open_target
from podreduce.client.display.terminal import say
from podreduce.errors import JobError
from podreduce.spec.pod import PodSettings


def debug(
    target: flags.NameOrPath,
    task: flags.Task = None,
    attempt: flags.AttemptNumber = None,
    namespace: flags.Namespace = None,
    context: flags.KubeContext = None,
) -> None:
    """Run the failed task here, and open pdb where it fails.

    The job's code runs as you, so debug only jobs that you trust.
    """
    with open_target(target, namespace, context, needs_working_data=True) as job:
        _replay(job, task, attempt)


def _replay(job: Target, task: str | None, number: int | None) -> None:
    from podreduce.cli.debugger import debug_attempt

    if job.status.phase == "Succeeded":
        raise JobError("WrongCall", f"{job.name} succeeded, so its working data is gone")
    view = job.view()
    if not view.has_working_data:
        raise JobError(
            "WrongCall", f"{job.name} left no working data. See: podreduce logs {job.address}"
        )
    recorded = [a for a in matching(view, task, number) if a.record and not a.is_sharing]
    chosen = latest_failure(view, recorded) or (recorded[-1:] if task else [])
    if not chosen or not (record := chosen[0].record):
        raise JobError("WrongCall", f"{job.name} has no failed attempt that can be replayed")
    say(f"Replaying {title(chosen[0])}")
    store, pod = job.store, PodSettings.model_validate(job.spec.get("pod", {}), extra="ignore")
    os.environ.update(pod.local_variables())
    time.tzset()
    if pod.env_from or any("valueFrom" in each for each in pod.env):
        say("The job's Secrets and ConfigMaps are not read here. Export the variables it needs.")
    if not debug_attempt(store, record.assignment):
        say(f"{chosen[0].task} did not fail this time")
