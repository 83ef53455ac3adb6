"""Running several calls of `mr.concurrent` at once, and giving their results in input order.

A record is read only when a thread will soon be free for it. Calls that end before an earlier one
wait in a queue, so a slow call leaves no thread idle. Bytes bound that queue, not a number of
calls: a waiting call gives up its records, and its results move to disk when memory runs short.
"""

import decimal
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from queue import Empty, SimpleQueue
from time import monotonic

from podreduce.common.progress import Place, Progress
from podreduce.common.spool import Spool
from podreduce.errors import JobError
from podreduce.job.attribution import overlapping
from podreduce.worker.functions.calls import Cancelled, ConcurrentCaller, Result
from podreduce.worker.functions.chunks import Chunk, Position
from podreduce.worker.functions.skipping import Cause

Outcome = tuple[Position, Result | Cause]  # a `Cause` says why the record is to be skipped

_STARTED_AHEAD = 2  # times `calls`: those that run, and as many that are next
_LEAST_AHEAD = 4  # times `calls`, however large the results are
_RUNNING_BYTES = 8 << 20  # for what the calls under way have given and emitted
_WAITING_BYTES = 32 << 20  # for the calls that have ended; past half of it, results go to disk
_WAITING_DISK_BYTES = 256 << 20
_OUTCOME_BYTES = 2048  # of our own objects

_SHARED_THREAD = (
    "A record failed, and what it counted or emitted cannot be taken back, because a thread that "
    "several calls of mr.concurrent share calls mr.count or mr.emit. Call them in the function "
    "itself, or hand the work to a concurrent.futures.ThreadPoolExecutor."
)


def spool_bytes(calls: int) -> int:
    """The memory of one spool. Each call has one for its pairs, and one for what it emits."""
    return _RUNNING_BYTES // (2 * _STARTED_AHEAD * calls)


@dataclass(slots=True)
class _Entry:
    """One chunk, from when it is read until its pairs are given."""

    position: Position
    outcomes: list[Outcome] = field(default_factory=list)  # several, if its batch was halved
    error: BaseException | None = None
    has_ended: bool = False
    memory: int = 0
    disk: int = 0

    def spools(self) -> list[Spool]:
        results = [result for _, result in self.outcomes if isinstance(result, Result)]
        return [each for pairs, held in results for each in (pairs, held.emitted) if each]

    def forget_records(self) -> None:
        self.position = self.position.without_records()
        self.outcomes = [(at.without_records(), result) for at, result in self.outcomes]


class OverlappingCalls:
    """The threads that make one task's calls, and the queue that puts their results in order.

    `outcomes_of` makes the calls for one chunk, in one of the threads.
    """

    def __init__(
        self,
        caller: ConcurrentCaller,
        outcomes_of: Callable[[Chunk], Iterator[Outcome]],
        progress: Progress,
        *,
        calls: int,
        skips_left: int,
        grace_seconds: float,
    ) -> None:
        self._caller, self._outcomes_of, self._progress = caller, outcomes_of, progress
        self._calls, self._skips_left, self._grace_seconds = calls, skips_left, grace_seconds
        self._pool = ThreadPoolExecutor(calls, "map", _round_as, (decimal.getcontext(),))
        self._bad_records = count(1)
        self._ended = SimpleQueue[_Entry]()
        # Only the task's own thread uses these.
        self._queue = deque[_Entry]()
        self._unended = self._memory = self._disk = 0
        self._has_read_all = False

    def outcomes(self, chunks: Iterator[Chunk]) -> Generator[Outcome, None, None]:
        self._caller.is_alone = False
        self._progress.enter(Place(""), span=2)  # a call may crash before it is waited for
        try:
            with overlapping() as overlap:
                yield from self._in_order(chunks)
        except (Exception, GeneratorExit):
            self._let_calls_end()
            raise
        finally:
            self._pool.shutdown(wait=False, cancel_futures=True)
        if overlap.has_shared_thread and overlap.has_failed_call:
            raise JobError("CodeError", _SHARED_THREAD)

    def _in_order(self, chunks: Iterator[Chunk]) -> Iterator[Outcome]:
        while not self._caller.is_cancelled:
            self._start_calls(chunks)
            if not self._queue and self._has_read_all:
                return
            if self._queue and self._queue[0].has_ended:
                yield from self._take_first()
            elif self._queue:
                self._queue[0].position.enter(self._progress, others=1)
                self._note_end(self._ended.get())
                self._progress.leave()
        # Calls were left out, so this must end in the error that cancelled them, or in the skip
        # that is one too many.
        self._let_calls_end()
        while self._queue:
            yield from self._take_first()
        raise AssertionError("calls were cancelled, though none has failed")

    def _start_calls(self, chunks: Iterator[Chunk]) -> None:
        while not self._ended.empty():
            self._note_end(self._ended.get())
        while self._has_room() and not self._has_read_all and not self._caller.is_cancelled:
            if chunk := next(chunks, None):
                self._queue.append(entry := _Entry(chunk.position()))
                self._unended += 1
                self._pool.submit(self._run, chunk, entry)
            else:
                self._has_read_all = True
        if self._has_read_all and self._unended < self._calls:  # so every call has its thread
            self._caller.release_rate()

    def _has_room(self) -> bool:
        if self._unended >= _STARTED_AHEAD * self._calls:
            return False
        is_full = self._memory >= _WAITING_BYTES or self._disk >= _WAITING_DISK_BYTES
        return not is_full or len(self._queue) < _LEAST_AHEAD * self._calls

    def _run(self, chunk: Chunk, entry: _Entry) -> None:
        try:
            for outcome in self._outcomes_of(chunk):
                entry.outcomes.append(outcome)
                if isinstance(outcome[1], Cause) and next(self._bad_records) > self._skips_left:
                    self._caller.cancel()
        except Cancelled:
            pass
        except BaseException as error:
            entry.error = error
            self._caller.cancel()
        self._progress.tick()
        self._ended.put(entry)

    def _note_end(self, entry: _Entry) -> None:
        entry.has_ended = True
        self._unended -= 1
        if len(self._queue) > _LEAST_AHEAD * self._calls:
            entry.forget_records()
        entry.memory = _OUTCOME_BYTES * len(entry.outcomes)
        for spool in entry.spools():
            if 2 * self._memory > _WAITING_BYTES and spool.memory_bytes > _OUTCOME_BYTES:
                spool.spill()
            entry.memory += spool.memory_bytes
            entry.disk += spool.disk_bytes
        self._memory += entry.memory
        self._disk += entry.disk

    def _take_first(self) -> Iterator[Outcome]:
        entry = self._queue.popleft()
        self._memory -= entry.memory
        self._disk -= entry.disk
        if entry.error:
            entry.position.enter(self._progress, others=1)
            raise entry.error
        for position, result in entry.outcomes:
            position.enter(self._progress, others=1)
            yield position, result
        self._progress.leave()

    def _let_calls_end(self) -> None:
        """Each call under way is paid for, but one that hangs must not hide the failure."""
        self._caller.cancel()
        deadline, self._grace_seconds = monotonic() + self._grace_seconds, 0
        with suppress(Empty):
            while self._unended:
                self._note_end(self._ended.get(timeout=max(0, deadline - monotonic())))


def _round_as(context: decimal.Context) -> None:
    """A new thread would start from Python's default."""
    decimal.setcontext(context.copy())
