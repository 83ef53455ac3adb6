"""Skipping records that always fail, without a trace of what they yielded or counted."""

import errno
import pickle
from collections.abc import Callable, Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import Any

from podreduce.errors import BadRecord, LimitExceeded
from podreduce.messages import shortened
from podreduce.model.context import counters
from podreduce.model.step import BUILT_IN_REDUCERS, Mapper, Pair, Reducer
from podreduce.shuffle import Values, built_in, checked_pairs
from podreduce.workdir.tally import Tally, too_many_skips
from podreduce.worker import explain
from podreduce.worker.context import Context

_TRIES = 2  # a record that fails once may have met a passing fault
_SPOOL_BYTES = 4 << 20
_LONGEST_ENTRY = 500


class Skipper:
    """With `skipBadRecords: 0` it wraps nothing, and so costs nothing."""

    def __init__(self, context: Context, earlier: Tally) -> None:
        self._context = context
        self._allowed = context.assignment.skip_bad_records
        self._earlier_skips = earlier.skips
        context.count("skipped", 0)

    def on_bad_record(self, error: BadRecord) -> None:
        if not self._allowed:
            raise error
        self._skip(error.message)

    def around_mapper(self, mapper: Mapper) -> Mapper:
        def skipping(key: Any, value: Any) -> Iterable[Pair]:
            if isinstance(value, str | bytes) and isinstance(key, str):
                return self._pairs_of(lambda: mapper(key, value), "map")
            record = pickle.dumps((key, value))  # a failed try may have changed it
            return self._pairs_of(lambda: mapper(*pickle.loads(record)), "map")

        return skipping if self._allowed else mapper

    def around_reducer(self, reducer: Reducer) -> Reducer:
        def skipping(key: Any, values: Iterable[Any]) -> Iterable[Pair]:
            spool = self._spool(values)
            if reducer in BUILT_IN_REDUCERS:
                return self._pairs_of(lambda: [(key, built_in(reducer)(iter(spool)))], "reduce")
            return self._pairs_of(lambda: reducer(key, Values(iter(spool).__next__)), "reduce")

        return skipping if self._allowed else reducer

    def _pairs_of(self, call: Callable[[], Any], function_name: str) -> Iterable[Pair]:
        context = self._context
        cause = "it kept killing the process"
        if context.progress.records not in context.crashed_on:
            counted = dict(counters)
            for _ in range(_TRIES):
                try:
                    return self._spool(checked_pairs(call(), function_name))
                except Exception as error:
                    if not _is_the_records_fault(error):
                        raise
                    cause = explain.exception(error, context.code_folder)
                    counters.clear()
                    counters.update(counted)
        self._skip(f"{explain.position(context)}: {cause}")
        return ()

    def _spool(self, items: Iterable[Any]) -> "_Spool":
        return _Spool(items, str(self._context.spill_folder))

    def _skip(self, description: str) -> None:
        description = shortened(description, _LONGEST_ENTRY)
        tally = self._context.tally
        if self._earlier_skips + tally.skips >= self._allowed:
            raise too_many_skips(self._allowed, description)
        tally.add(Tally(skips=1, skipped=[description]))
        self._context.count("skipped", 1)
        print(f"Skipped {description}")


def _is_the_records_fault(error: Exception) -> bool:
    disk_is_full = isinstance(error, OSError) and error.errno == errno.ENOSPC
    return not disk_is_full and not isinstance(error, MemoryError | LimitExceeded)


class _Spool:
    """Items as they were when yielded, on disk if they are many, to be read more than once."""

    def __init__(self, items: Iterable[Any], folder: str) -> None:
        self._file = SpooledTemporaryFile(_SPOOL_BYTES, dir=folder)  # noqa: SIM115
        self._count = 0
        for item in items:
            self._file.write(pickle.dumps(item))
            self._count += 1

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        for _ in range(self._count):
            yield pickle.load(self._file)

    def __del__(self) -> None:
        self._file.close()
