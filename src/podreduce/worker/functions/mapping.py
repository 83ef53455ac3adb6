"""Calling a step's map, of whatever kind, on a task's records.

A plain map is called from the shuffle's compiled loop, a batch of records at a time. The other
kinds get chunks of records: lists, Arrow tables, or several calls at once. If a chunk fails and
records may be skipped, it is halved until the bad records are found.
"""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING, Any

from podreduce.common import pickling
from podreduce.common.messages import brief
from podreduce.common.progress import Place, Progress
from podreduce.common.spool import Spool
from podreduce.errors import JobError
from podreduce.io.formats.arrow.tables import PairsAndTables, is_table, is_table_type, stretches_of
from podreduce.io.formats.arrow.values import to_rows
from podreduce.io.formats.records import Batch
from podreduce.job.attribution import Call, overlapping, running
from podreduce.job.joins import AnyJoinMapper
from podreduce.job.mappers import Batched, Concurrent, PerTask, Tables, Wrapped
from podreduce.job.numbering import Numbering
from podreduce.job.runtime import release
from podreduce.job.step import MapFunction, Mapper, Ordered, Pair
from podreduce.job.streaming import Streaming
from podreduce.shuffle import Collector, Values, checked_pairs, mapped_pairs
from podreduce.worker.functions.chunks import Chunk, in_lists, in_tables
from podreduce.worker.functions.folding import collect_table
from podreduce.worker.functions.joins import joined_pairs
from podreduce.worker.functions.map_context import MapContext
from podreduce.worker.functions.skipping import RECORD_FAULTS, TRIES, Skipper

if TYPE_CHECKING:
    from podreduce.worker.functions.calls import Calls

_CALLS_AHEAD = 4  # times those that run at once, so that one slow call leaves no thread idle
_HELD_BYTES = 16 << 20  # for what all of those calls have given and emitted

_SHARED_THREAD = (
    "A record failed, and what it counted or emitted cannot be taken back, because a thread that "
    "several calls of mr.concurrent share calls mr.count or mr.emit. Call them in the function "
    "itself, or hand the work to a concurrent.futures.ThreadPoolExecutor."
)
_Function = Callable[[Any, Any], Iterable[Any]]
_Result = tuple[Spool, Call]


class MapRun:
    """One map function at work on one task's records."""

    def __init__(
        self,
        mapper: Mapper | None,
        progress: Progress,
        skipper: Skipper | None = None,
        *,
        tasks_at_once: int = 1,
        columns: Sequence[str] = (),
        row_type: bytes | None = None,
        earlier_step: str | None = None,
        spill_dir: str | None = None,
        lift: Callable[[Any], Any] | None = None,
        map_context: MapContext | None = None,
        whole_row: Callable[[Place], Any] | None = None,
    ) -> None:
        """`lift` turns each value into the state of an aggregate.

        `whole_row` finds a record for a message, if the batches have only some of its columns.
        """
        assert not isinstance(mapper, Streaming)
        self._whole_row = whole_row
        self._progress = progress
        self._skipper = skipper if skipper and skipper.allowed else None
        self._mapper, self._lift, self._map_context = mapper, lift, map_context or MapContext()
        if not isinstance(mapper, Wrapped | Ordered):
            self._mapper = self._skippable(_lifting(mapper, lift) if lift else mapper)
        self._tasks_at_once = tasks_at_once
        self._columns = columns
        self._row_type = row_type
        self._earlier_step = earlier_step  # its name, which `mr.tables` gets in place of a path
        self._is_alone = True
        self._spill_dir = spill_dir
        self._new_spool = partial(Spool, folder=spill_dir)

    def _skippable(self, function: MapFunction | None) -> MapFunction | None:
        return self._skipper.around_mapper(function) if function and self._skipper else function

    def into(self, collector: Collector, batches: Iterable[Batch]) -> None:
        if not isinstance(self._mapper, Wrapped | Ordered):
            for keys, values in self._entered(batches):
                collector.collect(self._mapper, keys, values)
            return
        for stretch in stretches_of(self.pairs(batches)):
            if is_table(stretch):
                collect_table(collector, stretch)
            else:
                collector.extend(stretch)

    def pairs(self, batches: Iterable[Batch]) -> Iterable[Pair]:
        if (lift := self._lift) and isinstance(self._mapper, Wrapped):
            return ((key, lift(value)) for key, value in self._given(batches))
        return self._given(batches)

    def _given(self, batches: Iterable[Batch]) -> Iterable[Pair]:
        if isinstance(mapper := self._mapper, Numbering):
            numbers = mapper.keys(self._map_context.before)
            return zip(numbers, self._one_by_one(None, batches), strict=False)
        if isinstance(mapper, AnyJoinMapper):

            def run_map(function: MapFunction | None, some: Iterable[Batch]) -> Iterable[Pair]:
                return self._one_by_one(self._skippable(function), some)

            map_context, progress = self._map_context, self._progress
            return joined_pairs(mapper, batches, map_context, run_map, progress, self._spill_dir)
        match mapper:
            case Batched():
                return self._serially(
                    in_lists(batches, mapper.size, self._progress), _checking(mapper.function)
                )
            case Tables():
                chunks = in_tables(batches, self._columns, self._progress, self._row_type)
                if name := self._earlier_step:
                    chunks = (chunk._replace(keys=name) for chunk in chunks)
                return PairsAndTables(self._serially(chunks, partial(_call_on_table, mapper)))
            case Concurrent():
                return self._concurrently(
                    mapper, in_lists(batches, mapper.size or 1, self._progress)
                )
            case PerTask():
                records = Values(self._one_by_one(None, batches).__next__)
                return checked_pairs(mapper.function(records), "map")
        return self._one_by_one(mapper, batches)

    def _one_by_one(self, function: Any, batches: Iterable[Batch]) -> Iterator[Pair]:
        cells, entered = self._progress.cells, self._entered(batches)
        return chain.from_iterable(mapped_pairs(function, *batch, cells) for batch in entered)

    def _entered(self, batches: Iterable[Batch]) -> Iterator[tuple[Iterable[Any], Iterable[Any]]]:
        """Keeps note of the position once a batch, so that it costs a record nothing."""
        for keys, values, place in batches:
            is_kept = isinstance(values, Sequence)
            show = partial(self._current, keys, values, place) if is_kept else None
            self._progress.enter(place, show=show)
            yield keys, values
            self._progress.leave()

    def _current(self, keys: Iterable[Any], values: Sequence[Any], place: Place) -> str:
        offset = self._progress.offset() or 0
        value = (self._whole_row and self._whole_row(place.after(offset))) or values[offset]
        return _shown(keys[offset] if isinstance(keys, list) else place.path, value, place)

    def _enter(self, chunk: Chunk, others: int = 0) -> None:
        show = partial(_only_record, chunk) if chunk.size == 1 else None
        self._progress.enter_call(*chunk.ends, chunk.numbers[-1], chunk.size + others, show)

    def _serially(self, chunks: Iterable[Chunk], call: _Function) -> Iterator[Any]:
        for chunk in chunks:
            self._enter(chunk)
            if self._skipper:
                yield from self._skipping(self._skipper, chunk, call)
            else:
                yield from call(chunk.keys, chunk.values)
            self._progress.leave()

    def _concurrently(self, mapper: Concurrent, chunks: Iterator[Chunk]) -> Iterator[Pair]:
        from podreduce.worker.functions.calls import Calls

        rate = mapper.per_second and mapper.per_second / self._tasks_at_once
        # Each call that runs or waits has a spool of its pairs, and one of what it emitted.
        share = _HELD_BYTES // (2 * _CALLS_AHEAD * mapper.calls)
        self._new_spool = partial(self._new_spool, memory=share)
        with closing(Calls(mapper.calls, rate, self._new_spool)) as calls:

            def call(keys: list[Any], values: list[Any]) -> Iterable[Pair]:
                arguments = (keys, values) if mapper.size else (keys[0], values[0])
                return checked_pairs(calls.call(mapper.function, *arguments), "map")

            # Only a call that runs alone can be blamed for a crash.
            if self._skipper and self._skipper.crashes.batches:
                yield from self._serially(chunks, call)
                return
            with overlapping() as overlap:
                yield from self._overlapped(chunks, call, calls, _CALLS_AHEAD * mapper.calls)
            if overlap.has_shared_thread and overlap.has_failed_call:
                raise JobError("CodeError", _SHARED_THREAD)

    def _overlapped(
        self, chunks: Iterator[Chunk], call: _Function, calls: "Calls", ahead: int
    ) -> Iterator[Pair]:
        self._is_alone = False
        self._progress.enter(Place(""), span=2)  # a call may crash before it is waited for
        started = ((each, calls.start(partial(self._held, each, call))) for each in chunks)
        waiting = deque(islice(started, ahead))
        while waiting:
            chunk, future = waiting.popleft()
            self._enter(chunk, others=1)
            if self._skipper:
                yield from self._skipping(self._skipper, chunk, call, future.result)
            else:
                yield from _released(*future.result())
            self._progress.leave()
            waiting.extend(islice(started, 1))

    def _held(self, chunk: Chunk, call: _Function) -> _Result:
        arguments = chunk.keys, chunk.values
        if self._skipper and not is_table(chunk.values):  # a failed try may change them
            arguments = pickle.loads(pickling.dumps(arguments))
        with running(Call(self._new_spool()), is_alone=self._is_alone) as held:
            return self._new_spool(call(*arguments)), held

    def _skipping(
        self,
        skipper: Skipper,
        chunk: Chunk,
        call: _Function,
        started: Callable[[], _Result] | None = None,
    ) -> Iterator[Any]:
        """Halves a batch that fails, until only its bad records are left out."""
        tries = [started or partial(self._held, chunk, call)]
        if chunk.size == 1:
            tries += [partial(self._held, chunk, call)] * (TRIES - 1)
            if chunk.first in skipper.crashes.records:
                tries = []
        elif any(
            chunk.first < span.stop and span.start <= chunk.numbers[-1]
            for span in skipper.crashes.batches
        ):
            tries = []
        cause = None
        for try_once in tries:
            try:
                result = try_once()
            except RECORD_FAULTS as error:
                cause = skipper.blame(error)
            else:
                yield from _released(*result)
                return
        if chunk.size == 1:
            skipper.skip_current(cause)
            return
        for half in (chunk.part(0, chunk.size // 2), chunk.part(chunk.size // 2, chunk.size)):
            self._enter(half, others=not self._is_alone)
            yield from self._skipping(skipper, half, call)


def _lifting(function: MapFunction | None, lift: Callable[[Any], Any]) -> MapFunction:
    """Within the call, so that a value which the aggregate refuses makes its record a bad one."""
    if function is None:
        return lambda key, value: [(key, lift(value))]

    def lifted(key: Any, value: Any) -> Iterator[Pair]:
        for new_key, new_value in checked_pairs(function(key, value), "map"):
            yield new_key, lift(new_value)

    return lifted


def _released(pairs: Spool, held: Call) -> Spool:
    release(held)
    return pairs


def _checking(function: Callable[..., Any]) -> _Function:
    return lambda keys, values: checked_pairs(function(keys, values), "map")


def _call_on_table(mapper: Tables, path: str, table: Any) -> Iterator[Any]:
    given = mapper.function(path, table)
    if is_table(given):
        return iter([given])
    if not isinstance(given, Iterator | list):
        return checked_pairs(given, "map")
    return chain.from_iterable(
        items if is_table_type(kind) else checked_pairs(items, "map")
        for kind, items in groupby(given, type)
    )


def _only_record(chunk: Chunk) -> str:
    if is_table(chunk.values):
        return brief(to_rows(chunk.values)[0])
    return _shown(chunk.keys[0], chunk.values[0], chunk.ends[0])


def _shown(key: Any, value: Any, place: Place) -> str:
    """The position names the file already, so a key that is only its path is left out."""
    return brief(value if isinstance(key, str) and key == place.path else (key, value))
