"""`podreduce profile`."""

from podreduce.cli import flags
from podreduce.cli.targets import open_target
from podreduce.client.display import wording
from podreduce.client.display.tables import profile_lines
from podreduce.client.display.terminal import say, show
from podreduce.client.views.steps import steps_of
from podreduce.errors import JobError


def profile(
    target: flags.NameOrPath, namespace: flags.Namespace = None, context: flags.KubeContext = None
) -> None:
    """Show where a job's time goes: by step, and by line of your code.

    Every task samples itself, so the job may be running or have ended.
    """
    with open_target(target, namespace, context) as job:
        view = job.view()
    if view.note:
        say(f"Warning: {view.note}")
    steps = steps_of(view)
    if not any(step.metrics.activities or step.metrics.reused_tasks for step in steps):
        raise JobError("NotFound", f"No task of {view.name} has stored a profile")
    heading = f"{view.name}: {wording.activity(view.status)}, {view.status.duration}"
    show("\n".join([heading.removesuffix(", "), *profile_lines(steps)]))
