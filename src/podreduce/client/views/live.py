"""How far a job's running tasks have got, by record.

The status counts only finished tasks. The rest is in the records that running attempts store.
"""

import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from podreduce.client.views import units
from podreduce.client.views.job import PROBLEMS
from podreduce.scheduler import format_duration
from podreduce.spec.metrics import Position
from podreduce.spec.names import function_name
from podreduce.spec.ranges import IndexSet
from podreduce.spec.status import JobStatus
from podreduce.workdir.history import AttemptRecord

_PAUSE_SECONDS, _PROBLEM_SECONDS = 1, 60
_MOST_COST = 0.05  # of the time may go to reading records

ReadRecords = Callable[[], Sequence[AttemptRecord]]


class RecordProgress(NamedTuple):
    """The records of the function that the current stage is waiting for."""

    function: str  # empty if the stage's tasks are named after it
    done: int
    total: int  # an estimate, or 0 if there is none
    per_second: float
    seconds_left: float | None

    def __str__(self) -> str:
        total = f" of about {self.total:,}" if self.total else ""
        facts = [f"{self.done:,}{total} records" + (f" in {self.function}" * bool(self.function))]
        facts += [f"{units.rate(self.per_second)}/s"] if self.per_second else []
        facts += [f"{format_duration(self.seconds_left)} left"] if self.seconds_left else []
        return ", ".join(facts)


class Live(NamedTuple):
    """What the running tasks add to a job's status."""

    records: RecordProgress | None = None
    tasks: float = 0  # the sum of the shares that they have done
    counters: Mapping[str, int] = {}

    def added_to(self, counters: Mapping[str, int]) -> dict[str, int]:
        total = Counter(counters)
        total.update(self.counters)
        return dict(total)


NOT_LIVE = Live()


def live_progress(status: JobStatus, records: Iterable[AttemptRecord]) -> Live:
    checkpoint, work = status.checkpoint, status.checkpoint.work
    if status.ended or status.phase == "Suspended" or not work or work.number != checkpoint.stage:
        return NOT_LIVE
    done, by_task = IndexSet.parse(checkpoint.done), defaultdict(list)
    for record in records:
        given = record.assignment
        is_current = given.stage == work.number and given.epoch == checkpoint.epoch
        if is_current and given.index not in done:
            by_task[given.index].append(record)
    counters, positions = Counter[str](), defaultdict[str, list[Position]](list)
    for attempts in by_task.values():
        own = [each for each in attempts if not (each.assignment.is_sharing or each.failure)]
        if latest := max(own, key=_likely_winner, default=None):
            counters.update({} if latest.ended else latest.counters)
            if latest.position:
                backups = [each for each in attempts if each.assignment.is_sharing]
                positions[latest.position.function].append(_with_backups(latest.position, backups))
    if not positions:
        return Live(counters=counters)
    waiting = work.tasks - len(done) - sum(map(len, positions.values()))
    each_function = (_progress_of(status, each, waiting) for each in positions.values())
    return Live(
        max(each_function, key=lambda progress: progress.seconds_left or 0),
        sum(min(1, p.done / p.total) for each in positions.values() for p in each if p.total),
        counters,
    )


def _likely_winner(record: AttemptRecord) -> tuple[bool, float]:
    return not record.assignment.backup, record.started


def _with_backups(own: Position, backups: Sequence[AttemptRecord]) -> Position:
    """A call that a backup has made counts at once, and not again when it is replayed."""
    done = max(own.done, own.done - own.replayed + sum(each.records for each in backups))
    rates = (
        each.records / max(1, each.updated - each.started) for each in backups if not each.ended
    )
    return Position(
        own.function, min(done, own.total or done), own.total, 0, own.per_second + sum(rates)
    )


def _progress_of(status: JobStatus, running: Sequence[Position], waiting: int) -> RecordProgress:
    """Tasks that have not begun are taken to be as large as those that run."""
    function, work = running[0].function, status.checkpoint.work
    # In a loop, the counter has the records of earlier rounds too.
    finished = 0 if status.round else status.counters.get(f"{function}.input_records", 0)
    done, per_second = sum(p.done for p in running), sum(p.per_second for p in running)
    total, seconds_left = 0, None
    if all(p.total for p in running):
        total = round(sum(p.total for p in running) * (1 + waiting / len(running)))
        if per_second:
            each = ((p.total - p.done) / p.per_second for p in running if p.per_second)
            seconds_left = math.ceil(max((total - done) / per_second, *each))
    is_plain = work and function == function_name(work.kind, work.label)
    return RecordProgress(
        "" if is_plain else function,
        finished + done,
        total and finished + total,
        per_second,
        seconds_left,
    )


class RecordPoller:
    """Reads attempts' records in a thread now and then, so that a slow store holds nobody up."""

    def __init__(self, read: ReadRecords) -> None:
        self._read = read
        self._records: Sequence[AttemptRecord] = []
        self._due = time.monotonic() + _PAUSE_SECONDS

    def latest(self) -> Sequence[AttemptRecord]:
        if time.monotonic() >= self._due:
            self._due = math.inf
            threading.Thread(target=self._poll, daemon=True).start()
        return self._records

    def _poll(self) -> None:
        began, pause = time.monotonic(), _PAUSE_SECONDS / 2
        try:
            self._records = self._read()
        except PROBLEMS:  # whoever may watch a job need not be allowed to read its store
            self._records, pause = [], _PROBLEM_SECONDS
        now = time.monotonic()
        self._due = now + max(pause, (now - began) / _MOST_COST)
