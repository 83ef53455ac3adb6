"""Choosing among a job's attempts, for `podreduce logs` and `podreduce debug`."""

from podreduce.client.display.terminal import say
from podreduce.client.views.attempts import AttemptView, Outcome
from podreduce.client.views.job import JobView
from podreduce.errors import JobError

_MOST_TASKS_LISTED = 8


def matching(job: JobView, task: str | None, number: int | None) -> list[AttemptView]:
    if job.note:
        say(f"Warning: {job.note}")
    found = [a for a in job.attempts if task in (None, a.task) and number in (None, a.number)]
    if found or (task is None and number is None):
        return found
    tasks = list(dict.fromkeys(attempt.task for attempt in job.attempts))
    if task is None or task in tasks:
        raise JobError("NotFound", f"{task or job.name} has no attempt {number}")
    if len(tasks) > _MOST_TASKS_LISTED:
        tasks[_MOST_TASKS_LISTED - 2 : -2] = ["..."]
    begun = ", ".join(tasks) or "none yet"
    raise JobError("NotFound", f"{job.name} has begun no task {task}; it has begun {begun}")


def latest_failure(job: JobView, attempts: list[AttemptView]) -> list[AttemptView]:
    """The attempt that best explains a failure, in a list that is empty if there is none.

    The master lists the cause of a failed job last. A lost pod is chosen only if nothing failed.
    """
    order = {failure.pod: place for place, failure in enumerate(job.status.failures)}
    failed = [attempt for attempt in attempts if attempt.went_wrong]
    failed.sort(key=lambda a: (a.outcome is Outcome.FAILED, order.get(a.name, -1)))
    return failed[-1:]


def title(attempt: AttemptView) -> str:
    node = f" on {attempt.node}" if attempt.node else ""
    loop = f" of round {attempt.round:,}" if attempt.round else ""
    when = ", before the resume" if attempt.before_resume else ""
    return f"{attempt.task}{loop}, {attempt.caption}{node}{when}"
