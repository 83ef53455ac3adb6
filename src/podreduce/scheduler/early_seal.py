"""Starting the seal while the last tasks still run, so that its pod's start adds no time.

An early seal waits for the missing receipts, the files that tasks write when they finish. So its
success proves that every task finished. If it waits too long, it ends as `TooEarly`, and an
ordinary seal runs once the tasks are done.
"""

from podreduce.scheduler.state import JobState
from podreduce.scheduler.world import Attempt, State


def should_start(job: JobState) -> bool:
    return (
        job.world.defaults.early_seal
        # In a later epoch, an old receipt may point to output that is known to be damaged.
        and job.checkpoint.epoch == 0
        and job.next_stage.kind == "seal"
        and not seals(job)
        and _all_that_remain_are_running(job)
    )


def kept(job: JobState) -> list[Attempt]:
    """The early seals that must not be stopped or removed.

    A running one is stopped when a task needs a retry, since it may hold the quota for that retry.
    One that has ended is kept until its own stage records it, or another would start.
    """
    if not job.wants_attempts:
        return []
    return [seal for seal in seals(job) if not seal.live or _all_that_remain_are_running(job)]


def has_succeeded(job: JobState) -> bool:
    return any(seal.succeeded for seal in seals(job))


def ignore_stopped(job: JobState) -> None:
    """On entering the seal's stage, an early seal that was stopped counts as no failure."""
    for seal in job.current_attempts():
        if seal.leaving and not seal.live and not seal.succeeded:
            job.update_retry_state(seal)


def seals(job: JobState) -> list[Attempt]:
    if job.stage.is_work and job.next_stage.kind == "seal":
        return job.attempts_of(job.next_stage)
    return []


def _all_that_remain_are_running(job: JobState) -> bool:
    running = {a.index for a in job.live_attempts() if a.state is State.RUNNING}
    return len(running) + len(job.done) == job.stage.tasks
