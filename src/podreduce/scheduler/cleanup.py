"""Running the cleanup task, after a job succeeds and when it is deleted.

The cleanup of a deleted job is called a purge: it removes everything but the output. A commit that
is running gets some time to finish first. Every wait of a purge has a deadline, after which the
working data is left behind with a warning, so deleting a job never hangs.
"""

from collections.abc import Iterator

from podreduce.scheduler.lifecycle import first_obstacle
from podreduce.scheduler.stages import CLEANUP
from podreduce.scheduler.state import JobState

_OLD_ATTEMPTS_SECONDS = 15  # for stopped attempts to end, or they could write after the cleanup
_BLOCKED_SECONDS = 15  # for a purge pod that cannot start
_QUEUED_SECONDS = 300  # for a purge pod that waits its turn, or for a new node
_PURGE_SECONDS = 600


def advance(job: JobState) -> None:
    """Starts the purge of a deleted job, and abandons a cleanup that is past its deadline."""
    deleted_at = job.world.deleted_at
    if deleted_at is not None and not job.checkpoint.purging:
        committing = job.stage.kind == "commit" and job.wants_attempts and job.is_running
        if committing and not job.has_passed(deleted_at + job.world.defaults.commit_seconds):
            job.set_timer(deleted_at + job.world.defaults.commit_seconds)
            return
        job.checkpoint.purging, job.checkpoint.revising = True, None
        job.start_epoch_at(CLEANUP)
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
    has_old_attempts = any(
        attempt.uid not in current and (attempt.live or (attempt.leaving and not attempt.succeeded))
        for attempt in job.world.attempts
    )
    return job.checkpoint.cleaning_since + _OLD_ATTEMPTS_SECONDS if has_old_attempts else 0


def _blocked_seconds(job: JobState) -> float:
    """How long a purge pod may be unable to start. An autoscaler can need minutes to add a node."""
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
