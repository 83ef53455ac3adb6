"""Starting the seal while the last tasks run, so that its pod's start costs the job nothing.

Such a seal waits for the missing receipts, and its success proves that every task finished.
"""

from podreduce.scheduler.state import JobState
from podreduce.scheduler.world import Attempt, State


def should_start(job: JobState) -> bool:
    return (
        job.world.defaults.early_seal
        # In a later epoch, a receipt may stand for output that is known to be damaged.
        and job.checkpoint.epoch == 0
        and job.next_stage.kind == "seal"
        and not seals(job)
        and _all_that_remain_are_running(job)
    )


def kept(job: JobState) -> list[Attempt]:
    """Stop a running early seal when a task needs a retry: it may hold the quota for the retry.

    Keep a seal that gave up waiting until its own stage records it, or another would start.
    """
    if not job.wants_attempts:
        return []
    return [seal for seal in seals(job) if not seal.live or _all_that_remain_are_running(job)]


def has_succeeded(job: JobState) -> bool:
    return any(seal.succeeded for seal in seals(job))


def excuse_stopped(job: JobState) -> None:
    """On entering the seal's stage, an early seal that was stopped counts as no failure."""
    for seal in job.current_attempts():
        if seal.leaving and not seal.live and not seal.succeeded:
            job.note_retry(seal)


def seals(job: JobState) -> list[Attempt]:
    if job.stage.is_work and job.next_stage.kind == "seal":
        return job.attempts_of(job.next_stage)
    return []


def _all_that_remain_are_running(job: JobState) -> bool:
    running = {a.index for a in job.live_attempts() if a.state is State.RUNNING}
    return len(running) + len(job.done) == job.stage.tasks
