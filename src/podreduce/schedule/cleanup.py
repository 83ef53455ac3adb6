"""Cleaning up after success and on deletion. Every wait here is bounded: deletion never hangs."""

from podreduce.schedule.state import JobState
from podreduce.schedule.world import State

_COMMIT_SECONDS = 60  # for a running commit to finish; after that the purge rolls it forward
_STRAY_SECONDS = 15  # for stopped attempts to go, so that they write nothing behind the cleanup
_BLOCKED_SECONDS = 15  # for a purge pod that cannot start
_QUEUED_SECONDS = 120  # for one that waits its turn
_PURGE_SECONDS = 600


def steer(job: JobState) -> None:
    deleted_at = job.world.deleted_at
    if deleted_at is not None and not job.checkpoint.purging:
        committing = job.stage.kind == "commit" and job.wants_attempts and _is_running(job)
        if committing and not job.has_passed(deleted_at + _COMMIT_SECONDS):
            return
        job.checkpoint.purging = True
        job.checkpoint.epoch += 1
        job.enter_stage(len(job.stages) - 1)
    if job.is_cleaning and not job.done and _is_hopeless(job):
        job.abandon_cleanup()


def must_wait(job: JobState) -> bool:
    if not job.is_cleaning:
        return False
    current = {attempt.uid for attempt in job.current_attempts()}
    strays = [
        attempt
        for attempt in job.world.attempts
        if attempt.uid not in current
        and (attempt.live or (attempt.leaving and not attempt.succeeded))
    ]
    return bool(strays) and not _has_cleaned_for(job, _STRAY_SECONDS)


def _is_hopeless(job: JobState) -> bool:
    if job.world.violation:
        return True
    blocked_since, deleted_at = job.checkpoint.blocked_since, job.world.deleted_at
    patience = job.spec.start_deadline_seconds if deleted_at is None else _BLOCKED_SECONDS
    if blocked_since is not None and job.has_passed(blocked_since + patience):
        return True
    # However long a master was down, the purge gets one try.
    tried = job.current_attempts() or job.checkpoint.setbacks or job.world.refusal
    allowed = _PURGE_SECONDS if _is_running(job) else _QUEUED_SECONDS
    return deleted_at is not None and bool(tried) and _has_cleaned_for(job, allowed)


def _has_cleaned_for(job: JobState, seconds: float) -> bool:
    since = job.checkpoint.cleaning_since
    return since is None or job.has_passed(since + seconds)


def _is_running(job: JobState) -> bool:
    return any(attempt.state is State.RUNNING for attempt in job.live_attempts())
