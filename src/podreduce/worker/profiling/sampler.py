"""Sampling a task's own stack, so that every attempt has a profile.

A thread wakes a few dozen times a second, and books the time since its last look to what the task
is doing now. It sends no signal, which could interrupt a library's system call. It sleeps longer if
a look takes long, as with many threads, so that it never costs more than a fraction of a percent.
"""

import _thread
import random
import resource
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from time import monotonic, sleep, thread_time
from typing import Protocol

from podreduce.common.progress import Progress
from podreduce.job import runtime
from podreduce.shuffle import thread_stacks
from podreduce.spec.limits import MAX_COUNT
from podreduce.spec.metrics import Metrics, Position
from podreduce.worker.profiling.board import Board, Snapshot
from podreduce.worker.profiling.stacks import Stack, StackReader

_PAUSE_SECONDS = 0.03
_MOST_COST = 0.003  # of the task's time
_PUBLISH_SECONDS = 0.25
_RATE_SNAPSHOTS = 120  # in which records were done: the rate is that of half a minute or more
_HOT_CALL_SECONDS = 3e-6
_SWITCH_SECONDS = 0.0002
_LIVE_COUNTERS = 50


class Records(Protocol):
    """How far one function has got with its records."""

    def done(self) -> int: ...
    def total(self) -> int: ...
    def replayed(self) -> int: ...


class _Function:
    def __init__(self) -> None:
        self.activities, self.lines = defaultdict[str, float](float), defaultdict[str, float](float)
        self.peak_memory = self.records = 0

    def metrics(self) -> Metrics:
        sampled = Metrics(
            records_in=self.records,
            seconds=sum(self.activities.values()),
            activities=dict(self.activities),
            lines=dict(self.lines),
            peak_memory=self.peak_memory,
        )
        return Metrics.total([sampled])


class Sampler:
    """The profile of one task. With no `board`, as in the debugger, it only keeps the time."""

    def __init__(self, progress: Progress, board: Board | None = None) -> None:
        self.roots: list[str] = []  # what the paths of the user's files begin with
        self._progress, self._board = progress, board
        self._reader = StackReader(self.roots)
        self._lock = _thread.allocate_lock()
        self._functions: dict[str, _Function] = {}
        self._name, self._activity = "", "loading"
        self._records: Records | None = None
        self._records_before = 0  # of the function's earlier runs, as for other partitions
        self._recent = deque[tuple[float, int]](maxlen=_RATE_SNAPSHOTS)
        self._booked_at, self._pulse = monotonic(), 0
        self._main, self._is_sampling = _thread.get_ident(), False

    @contextmanager
    def sampling(self, function: str) -> Iterator[None]:
        """Surrounds a task, which begins by loading the job for that function."""
        self._enter(function, None)
        self._is_sampling = self._board is not None
        if self._is_sampling:
            _thread.start_new_thread(self._run, ())  # unlike a Thread, users' code does not see it
        try:
            yield
        finally:
            self._is_sampling = False
            with self._lock:
                self._publish()

    def enter(self, function: str, records: Records) -> None:
        self._enter(function, records)
        self._activity = "function"

    def _enter(self, function: str, records: Records | None) -> None:
        with self._lock:
            if self._name:
                self._catch_up()
            self._name, self._records = function, records
            self._records_before = self._functions.setdefault(function, _Function()).records
            self._recent.clear()

    def metrics(self) -> dict[str, Metrics]:
        with self._lock:
            return self._metrics()

    def _metrics(self) -> dict[str, Metrics]:
        self._catch_up()
        return {name: each.metrics() for name, each in self._functions.items()}

    def _catch_up(self) -> None:
        """Books the time since the last look to what was seen then."""
        self._book([])
        function = self._functions[self._name]
        function.peak_memory = peak_memory()
        function.records = self._records_before + (self._records.done() if self._records else 0)

    def _run(self) -> None:
        jitter, cost, published_at = random.Random(), 0.0, 0.0
        usual_switch = sys.getswitchinterval()
        while self._is_sampling:
            # Even pauses could fall in step with the task's own loop.
            sleep(max(_PAUSE_SECONDS, cost / _MOST_COST) * jitter.uniform(0.5, 1.5))
            began = thread_time()
            stacks = thread_stacks(sys._current_frames)
            del stacks[_thread.get_ident()]
            # While we wait for the interpreter's lock, the task would run on to its next I/O.
            sys.setswitchinterval(_SWITCH_SECONDS if len(stacks) == 1 else usual_switch)
            with self._lock:
                if not self._is_sampling:
                    break
                self._look(stacks.pop(self._main, []), list(stacks.values()))
                if self._booked_at - published_at >= _PUBLISH_SECONDS:
                    published_at = self._booked_at
                    self._publish()
            cost += (thread_time() - began - cost) / 8

    def _look(self, main: Stack, others: list[Stack]) -> None:
        calls, self._pulse = self._progress.pulse() - self._pulse, self._progress.pulse()
        is_hot = monotonic() - self._booked_at < _HOT_CALL_SECONDS * calls
        activity, line = self._reader.read(main, is_hot)
        lines = [line] if line else []
        if activity == "function" and not line:  # it waits for the threads of `mr.concurrent`
            seen = list(map(self._reader.read, others))
            lines = [line for _, line in seen if line]
            activity = "waiting" if not lines and ("waiting", None) in seen else activity
        self._activity = (activity or self._activity) if self._records else "loading"
        self._book(lines)

    def _book(self, lines: list[str]) -> None:
        now, function = monotonic(), self._functions[self._name]
        seconds, self._booked_at = now - self._booked_at, now
        function.activities[self._activity] += seconds
        for line in lines:
            function.lines[line] += seconds / len(lines)

    def _publish(self) -> None:
        if self._board:
            counters = islice(runtime.counters.copy().items(), _LIVE_COUNTERS)
            shown = {name: count for name, count in counters if abs(count) <= MAX_COUNT}
            self._board.write(Snapshot(self._metrics(), self._position(), shown))

    def _position(self) -> Position | None:
        if not (records := self._records):
            return None
        done, replayed, now = records.done(), records.replayed(), monotonic()
        if not self._recent or done - replayed != self._recent[-1][1]:
            self._recent.append((now, done - replayed))
        since, before = self._recent[0]
        per_second = max(0, done - replayed - before) / (now - since) if now > since else 0
        return Position(self._name, done, records.total(), replayed, per_second)


def peak_memory() -> int:
    """The most bytes that this process has held."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
