"""Cleaning up after success and on deletion. Every wait here is bounded: deletion never hangs."""

from collections.abc import Iterator

from podreduce.scheduler.lifecycle import first_obstacle
from podreduce.scheduler.stages import CLEANUP
from podreduce.scheduler.state import JobState

_STRAY_SECONDS = 15  # for stopped attempts to go, so that they write nothing behind the cleanup
_BLOCKED_SECONDS = 15  # for a purge pod that cannot start
_QUEUED_SECONDS = 300  # for a purge pod that waits its turn, or for a new node
_PURGE_SECONDS = 600


def steer(job: JobState) -> None:
    deleted_at = job.world.deleted_at
    if deleted_at is not None and not job.checkpoint.purging:
        committing = job.stage.kind == "commit" and job.wants_attempts and job.is_running
        if committing and not job.has_passed(deleted_at + job.world.defaults.commit_seconds):
            job.set_timer(deleted_at + job.world.defaults.commit_seconds)
            return
        job.checkpoint.purging, job.checkpoint.revising = True, None
        job.go_back_to(CLEANUP)
    if job.is_cleaning and not job.done:
        deadline = min(_deadlines(job), default=None)
        if job.world.violation or (deadline is not None and job.has_passed(deadline)):
            job.abandon_cleanup()
        elif deadline is not None:
            job.set_timer(deadline)


def earliest_start(job: JobState) -> float:
    """A cleanup waits a little for the attempts of earlier stages to go."""
    if not job.is_cleaning or job.checkpoint.cleaning_since is None:
        return 0
    current = {attempt.uid for attempt in job.current_attempts()}
    has_strays = any(
        attempt.uid not in current and (attempt.live or (attempt.leaving and not attempt.succeeded))
        for attempt in job.world.attempts
    )
    return job.checkpoint.cleaning_since + _STRAY_SECONDS if has_strays else 0


def _blocked_seconds(job: JobState) -> float:
    """A node pool that has scaled to zero needs a minute or more to bring a node."""
    obstacle, has_data = first_obstacle(job), job.checkpoint.code or job.spec.storage.staged
    return _QUEUED_SECONDS if obstacle and obstacle.needs_a_node and has_data else _BLOCKED_SECONDS


def _deadlines(job: JobState) -> Iterator[float]:
    """The moments at which the cleanup is given up."""
    checkpoint, is_deleted = job.checkpoint, job.world.deleted_at is not None
    if checkpoint.blocked_since is not None:
        allowed = _blocked_seconds(job) if is_deleted else job.spec.start_deadline_seconds
        yield checkpoint.blocked_since + allowed
    # However long the master was down, the purge gets one try.
    if is_deleted and (job.current_attempts() or checkpoint.retry_states or job.world.refusal):
        allowed = _PURGE_SECONDS if job.is_running else _QUEUED_SECONDS
        yield (checkpoint.cleaning_since or 0) + allowed
