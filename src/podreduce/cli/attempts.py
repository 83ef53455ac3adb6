"""Choosing among a job's attempts, for `podreduce logs` and `podreduce debug`."""

from podreduce.cli.targets import Attempt, Target
from podreduce.cli.terminal import say, show
from podreduce.errors import JobError
from podreduce.spec.protocol import Reason
from podreduce.tasks.documents import overlapped

_MOST_TASKS_LISTED = 8


def show_logs(job: Target, task: str | None, number: int | None, only_failed: bool) -> None:
    attempts = _matching(job, task, number)
    if only_failed:
        attempts = _latest_failure(job, attempts)
    shown = False
    for attempt, log in zip(attempts, overlapped(lambda a: a.read_log(), attempts), strict=True):
        if log or attempt.failure or task:
            shown = True
            show(f"==> {_title(attempt)} <==")
            lines = [log.removesuffix("\n"), "" if attempt.failure in log else attempt.failure]
            show("\n".join(filter(None, lines)) or "(it printed nothing)")
    if not shown:
        say(f"No attempt of {job.name} has {'failed' if only_failed else 'printed anything'}")
        if only_failed and job.status.phase == "Failed":
            show(f"{job.status.reason}: {job.status.message}")


def replay(job: Target, task: str | None, number: int | None) -> None:
    from podreduce.tasks.debug import debug_attempt

    if job.status.phase == "Succeeded":
        raise JobError("WrongCall", f"{job.name} succeeded, so its working data is gone")
    recorded = [attempt for attempt in _matching(job, task, number) if attempt.assignment]
    chosen = _latest_failure(job, recorded) or (recorded[-1:] if task else [])
    if not chosen or not (assignment := chosen[0].assignment):
        raise JobError("WrongCall", f"{job.name} has no failed attempt that can be replayed")
    say(f"Replaying {_title(chosen[0])}")
    if not debug_attempt(job.store, assignment):
        say(f"{chosen[0].task} did not fail this time")


def _matching(job: Target, task: str | None, number: int | None) -> list[Attempt]:
    every = job.attempts()
    found = [a for a in every if task in (None, a.task) and number in (None, a.number)]
    if found or (task is None and number is None):
        return found
    tasks = list(dict.fromkeys(attempt.task for attempt in every))
    if task is None or task in tasks:
        raise JobError("NotFound", f"{task or job.name} has no attempt {number}")
    if len(tasks) > _MOST_TASKS_LISTED:
        tasks[_MOST_TASKS_LISTED - 2 : -2] = ["..."]
    begun = ", ".join(tasks) or "none yet"
    raise JobError("NotFound", f"{job.name} has begun no task {task}; it has begun {begun}")


def _latest_failure(job: Target, attempts: list[Attempt]) -> list[Attempt]:
    """By the master's order, which ends in the cause of a failed job. Lost pods rank lowest."""
    order = {failure.pod: place for place, failure in enumerate(job.status.failures)}
    failed = [a for a in attempts if a.failure and not a.failure.startswith(Reason.TOO_EARLY)]
    failed.sort(key=lambda a: (not a.failure.startswith(Reason.DISRUPTED), order.get(a.name, -1)))
    return failed[-1:]


def _title(attempt: Attempt) -> str:
    node = f" on {attempt.node}" if attempt.node else ""
    return f"{attempt.task}, attempt {attempt.number}{node}"
