"""Skipping records that always fail, for `skipBadRecords`.

Each call runs on a copy of its record, and all that it yields, counts or emits is held back until
it returns. So a call that fails leaves no trace, and can be tried again. A fault of the disk, the
store or podreduce itself is never blamed on a record.
"""

import errno
import pickle
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from podreduce.common import pickling
from podreduce.common.messages import shortened
from podreduce.common.spool import Spool
from podreduce.errors import BadRecord, CodeError, DiskError, LimitExceeded, OutputLost, StoreError
from podreduce.job.attribution import Call, running
from podreduce.job.runtime import release
from podreduce.job.step import BUILT_IN_REDUCERS, MapFunction, Pair, Reducer
from podreduce.shuffle import Values, built_in, checked_pairs
from podreduce.spec.protocol import Reason
from podreduce.workdir.counters import Counters, FunctionCounters, too_many_skips
from podreduce.worker import explain
from podreduce.worker.context import TaskContext

TRIES = 2  # a record that fails once may have met a passing fault
RECORD_FAULTS = (Exception, SystemExit)  # a library may call sys.exit on what it cannot take
_NOT_OF_A_RECORD = (MemoryError, LimitExceeded, CodeError, DiskError, StoreError, OutputLost)
_OF_THE_MACHINE = {
    getattr(errno, name)
    for name in ("ENOSPC", "EDQUOT", "EFBIG", "EIO", "EROFS", "EMFILE", "ENFILE", "ENOMEM")
}
_LONGEST_ENTRY = 500


class Cause(NamedTuple):
    """Why a record is skipped. `kind` quotes none of its data."""

    text: str
    kind: str


_CRASHED = Cause("it kept killing the process", str(Reason.CRASHED))
_STALLED = Cause("it kept making no progress for stallSeconds", str(Reason.STALLED))


class Skipper:
    """Retries and then skips the bad records of one function.

    With `skipBadRecords: 0` it wraps nothing, and so costs nothing.
    """

    def __init__(
        self, context: TaskContext, counters: FunctionCounters, earlier_skips: int
    ) -> None:
        self._workdir = context.workdir
        self.counters = counters
        self._earlier_skips = earlier_skips
        self.allowed = context.workdir.assignment.skip_bad_records
        self.crashes = context.crashes

    @property
    def skips_left(self) -> int:
        return self.allowed - self._earlier_skips - self.counters.task.skips

    def on_bad_record(self, error: BadRecord) -> None:
        if not self.allowed:
            raise error
        self._skip(error.message, error.position, error.reason)

    def around_mapper(self, mapper: MapFunction) -> MapFunction:
        def skipping(key: Any, value: Any) -> Iterable[Pair]:
            if isinstance(value, str | bytes) and isinstance(key, str):
                return self._pairs_of(lambda: mapper(key, value), "map")
            record = pickling.dumps((key, value))  # a failed try may have changed it
            return self._pairs_of(lambda: mapper(*pickle.loads(record)), "map")

        return skipping if self.allowed else mapper

    def around_reducer(self, reducer: Reducer) -> Reducer:
        def skipping(key: Any, values: Iterable[Any]) -> Iterable[Pair]:
            spool = self._spool(values)
            if reducer in BUILT_IN_REDUCERS:
                return self._pairs_of(
                    lambda: [(key, built_in(reducer)(key, iter(spool)))], "reduce"
                )
            return self._pairs_of(lambda: reducer(key, Values(iter(spool).__next__)), "reduce")

        return skipping if self.allowed else reducer

    def _pairs_of(self, function: Callable[[], Any], function_name: str) -> Iterable[Pair]:
        if not (cause := self.known_cause(self._workdir.progress.records)):
            for _ in range(TRIES):
                try:
                    with running(Call(self._spool()), is_alone=True) as call:
                        pairs = self._spool(checked_pairs(function(), function_name))
                except RECORD_FAULTS as error:
                    cause = self.blame(error)
                else:
                    release(call)
                    return pairs
        assert cause
        self.skip_current(cause)
        return ()

    def known_cause(self, record: int) -> Cause | None:
        """Why the supervisor wants the record with that number skipped, if it does."""
        if record not in self.crashes.records:
            return None
        return _STALLED if record in self.crashes.stalls else _CRASHED

    def blame(self, error: BaseException) -> Cause:
        """Describes an error that a record may have caused. Any other is raised again."""
        if fault := other_fault(error):
            raise fault
        text = explain.exception(error, self._workdir.local.code)
        return Cause(text, type(explain.original(error)).__name__)

    def skip_current(self, cause: Cause) -> None:
        progress = self._workdir.progress
        self._skip(f"{explain.position(progress)}: {cause.text}", str(progress.where()), cause.kind)

    def _spool(self, items: Iterable[Any] = ()) -> Spool:
        return Spool(items, str(self._workdir.local.spills))

    def _skip(self, description: str, position: str, kind: str) -> None:
        function = self.counters.function
        step = f"a record of {function}, at " if "." in function else ""
        description = shortened(step + description, _LONGEST_ENTRY)
        counters = self.counters.task
        if self.skips_left <= 0:
            raise too_many_skips(self.allowed, description)
        redacted = f"{shortened(step + position, _LONGEST_ENTRY)}: {kind}"
        counters.add(Counters(skips=1, skipped=[description], redacted={description: redacted}))
        self.counters.add("skipped", 1)
        if not self._workdir.assignment.is_sharing:  # the task's own attempt will say so
            print(f"Skipped {description}")


def other_fault(error: BaseException) -> BaseException | None:
    """The fault of the disk, the store or podreduce behind an error, if there is one."""
    for cause in causes_of(error):
        is_of_the_machine = isinstance(cause, OSError) and cause.errno in _OF_THE_MACHINE
        if is_of_the_machine or isinstance(cause, _NOT_OF_A_RECORD):
            return cause
    return None


def causes_of(error: BaseException) -> list[BaseException]:
    """It and those behind it, since a library may wrap an error of the disk in one of its own."""
    causes = [error]
    for each in causes:
        causes += [e for e in (each.__cause__, each.__context__) if e and e not in causes]
    return causes
