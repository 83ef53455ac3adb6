"""Backup tasks: a second attempt for one that is well past its peers' time."""

from collections import Counter
from collections.abc import Sequence

from podreduce.schedule.state import JobState
from podreduce.schedule.world import Attempt, State

_SLOWDOWN = 2
_LEAST_EXCESS_SECONDS = 10  # below this, a backup would spend its lead on starting


def stragglers(job: JobState, live: Sequence[Attempt]) -> list[Attempt]:
    """The slowest first. To be asked only once no task waits to start."""
    checkpoint = job.checkpoint
    if not job.spec.backup_tasks or not checkpoint.timed or 2 * len(job.done) < job.stage.tasks:
        return []
    usual = checkpoint.busy_seconds / checkpoint.timed
    allowed = max(_SLOWDOWN * usual, usual + _LEAST_EXCESS_SECONDS)
    seen = Counter(attempt.index for attempt in live)
    slow = [
        attempt
        for attempt in live
        if attempt.state is State.RUNNING
        and attempt.started_at is not None
        and seen[attempt.index] == 1
        and attempt.number >= job.setback(attempt.index).attempt  # else its backup has failed
        and job.setback(attempt.index).spent < job.spec.max_attempts
        and job.has_passed(attempt.started_at + allowed)
    ]
    return sorted(slow, key=lambda attempt: (attempt.started_at, attempt.index))
