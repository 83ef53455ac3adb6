"""Backups that take some of a slow task's calls, where an ordinary backup repeats the task.

An attempt with many slow calls left offers to share them. Slots that no task needs then go to
backups for it, in waves that each make up to four times as many attempts, for as long as the offer
stands. Such a backup only writes a journal, so how it ends changes nothing for the job.

The checkpoint holds nothing about them. Those that have ended are kept until their task is done,
which is how the master remembers not to start more.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence

from podreduce.scheduler.state import JobState
from podreduce.scheduler.world import Attempt, State
from podreduce.spec.protocol import FIRST_SHARING_ATTEMPT, Reason

_GROWTH = 4
_MOST_FAILED = 3


def to_start(job: JobState, live: Sequence[Attempt], free: int) -> list[tuple[int, int]]:
    """The task and the number of each new backup. Ask only once no task waits to start."""
    by_task, wanted = _by_task(job), []
    for owner in (each for each in live if each.offered_at is not None):
        backups = by_task[owner.index]
        running = sum(each.live for each in backups)
        number = max((each.number + 1 for each in backups), default=FIRST_SHARING_ATTEMPT)
        more = min(free, _most_wanted(job, owner, backups) - running)
        wanted += [(running + n, owner.index, number + n) for n in range(more)]
    return [(index, number) for _, index, number in heapq.nsmallest(free, set(wanted))]


def _most_wanted(job: JobState, owner: Attempt, backups: Sequence[Attempt]) -> int:
    ended = [each for each in backups if not each.live and not _was_lost(each)]
    found_nothing = any(
        each.succeeded and (each.started_at or job.now) >= (owner.offered_at or 0) for each in ended
    )
    if (
        not job.spec.backup_tasks
        or found_nothing
        or sum(not a.succeeded for a in ended) >= _MOST_FAILED
    ):
        return 0
    wave = job.world.defaults.wave_seconds
    settling = [(a.started_at or job.now) + wave for a in backups if a.state is State.RUNNING]
    for moment in settling:
        job.set_timer(moment)
    return _GROWTH * (1 + sum(map(job.has_passed, settling))) - 1


def _was_lost(backup: Attempt) -> bool:
    failure = backup.report.failure
    return bool(failure and failure.reason == Reason.DISRUPTED and backup.leaving)


def kept(job: JobState, slots: int) -> list[Attempt]:
    """The backups that must not be stopped or removed. Live ones may fill so many `slots`."""
    if not job.wants_attempts:
        return []
    backups = [each for of_task in _by_task(job).values() for each in of_task]
    live = sorted(
        (a for a in backups if a.live), key=lambda a: (a.state is State.WAITING, a.number)
    )
    return [*live[: max(0, slots)], *(each for each in backups if not each.live)]


def shared_tasks(job: JobState) -> set[int]:
    return {index for index, backups in _by_task(job).items() if any(a.live for a in backups)}


def _by_task(job: JobState) -> defaultdict[int, list[Attempt]]:
    """Those of the current stage's unfinished tasks."""
    found = defaultdict[int, list[Attempt]](list)
    for attempt in job.world.attempts:
        is_current = (attempt.epoch, attempt.stage) == (job.checkpoint.epoch, job.stage.number)
        if attempt.is_sharing and is_current and attempt.index not in job.done:
            found[attempt.index].append(attempt)
    return found
