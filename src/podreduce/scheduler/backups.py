"""Backup tasks, which Spark and Hadoop call speculative execution.

One slow node can hold up a whole stage. So once half of a stage's tasks are done, an attempt that
has run for twice the mean time of the successful ones, and at least 10 seconds longer, is a
straggler. Its task gets a second attempt, and the first of the two to succeed wins. A task whose
calls are shared (`sharing.py`) gets none.
"""

from collections import Counter
from collections.abc import Sequence

from podreduce.scheduler import sharing
from podreduce.scheduler.state import JobState
from podreduce.scheduler.world import Attempt, State

_SLOWDOWN = 2
_LEAST_EXCESS_SECONDS = 10  # with less, a backup would lose the race while its pod starts


def stragglers(job: JobState, live: Sequence[Attempt]) -> list[Attempt]:
    """The attempts that need a backup, slowest first. Ask only once no task waits to start."""
    return [attempt for due, attempt in _backups_due(job, live) if job.has_passed(due)]


def set_timers(job: JobState, live: Sequence[Attempt]) -> None:
    for due, _ in _backups_due(job, live):
        job.set_timer(due)


def _backups_due(job: JobState, live: Sequence[Attempt]) -> list[tuple[float, Attempt]]:
    """When each running attempt will count as a straggler."""
    checkpoint = job.checkpoint
    if not job.spec.backup_tasks or not checkpoint.timed or 2 * len(job.done) < job.stage.tasks:
        return []
    usual = checkpoint.busy_seconds / checkpoint.timed
    allowed = max(_SLOWDOWN * usual, usual + _LEAST_EXCESS_SECONDS)
    seen, shared = Counter(attempt.index for attempt in live), sharing.shared_tasks(job)
    due = [
        (attempt.started_at + allowed, attempt)
        for attempt in live
        if attempt.state is State.RUNNING
        and attempt.started_at is not None
        and seen[attempt.index] == 1
        and attempt.offered_at is None
        and attempt.index not in shared
        and attempt.number >= job.retry_state(attempt.index).attempt  # else its backup has failed
        and job.retry_state(attempt.index).counted_failures < job.spec.max_attempts
    ]
    return sorted(due, key=lambda each: (each[0], each[1].index))
