"""`podreduce logs`."""

from typing import Annotated

from typer import Option

from podreduce.cli import flags
from podreduce.cli.attempts import latest_failure, matching, title
from podreduce.cli.following import follow_logs
from podreduce.cli.targets import open_target
from podreduce.client.display.terminal import say, show
from podreduce.client.views.job import JobView
from podreduce.common.concurrency import overlapped
from podreduce.common.messages import without_colours


def logs(
    target: flags.NameOrPath,
    task: flags.Task = None,
    attempt: flags.AttemptNumber = None,
    failed: Annotated[
        bool, Option("--failed", help="Only the latest attempt that failed.")
    ] = False,
    follow: Annotated[
        bool, Option("--follow", "-f", help="Keep printing until the job ends.")
    ] = False,
    namespace: flags.Namespace = None,
    context: flags.KubeContext = None,
) -> None:
    """Show what a job's attempts printed."""
    with open_target(target, namespace, context) as job:
        if follow:
            follow_logs(job, task, attempt, failed)
        else:
            _show(job.view(), task, attempt, failed)


def _show(job: JobView, task: str | None, number: int | None, only_failed: bool) -> None:
    attempts = matching(job, task, number)
    if only_failed:
        attempts = latest_failure(job, attempts)
    shown = False
    logs = overlapped(lambda a: job.read_log(a) if a.may_have_a_log else "", attempts)
    for attempt, log in zip(attempts, logs, strict=True):
        if log or attempt.failure or task:
            shown = True
            show(f"==> {title(attempt)} <==")
            cause = str(attempt.failure or attempt.stopped_because)
            lines = [without_colours(log).removesuffix("\n"), "" if cause in log else cause]
            show("\n".join(filter(None, lines)) or "(it printed nothing)")
    if not shown:
        say(f"No attempt of {job.name} has {'failed' if only_failed else 'printed anything'}")
        if only_failed and job.status.phase == "Failed":
            show(f"{job.status.reason}: {job.status.message}")
