"""Calling a step's map, of whatever kind, on a task's records.

A plain map is called from the shuffle's compiled loop, a batch of records at a time. The other
kinds get chunks of records: lists, Arrow tables, or several calls at once. If a chunk fails and
records may be skipped, it is halved until the bad records are found.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, groupby
from typing import Any

from podreduce.common.progress import Place, Progress
from podreduce.common.spool import Spool
from podreduce.io.formats.arrow.tables import PairsAndTables, is_table, is_table_type, stretches_of
from podreduce.io.formats.records import Batch
from podreduce.job.aggregates import InFull
from podreduce.job.joins import AnyJoinMapper
from podreduce.job.mappers import Batched, Concurrent, PerGraphTask, PerTask, Tables, Wrapped
from podreduce.job.numbering import Numbering
from podreduce.job.step import MapFunction, Mapper, Ordered, Pair
from podreduce.job.streaming import Streaming
from podreduce.shuffle import Collector, Values, checked_pairs, lifting, mapped_pairs
from podreduce.worker.functions.calls import (
    CallContext,
    Caller,
    ChunkFunction,
    ConcurrentCaller,
    Result,
)
from podreduce.worker.functions.chunks import Chunk, in_lists, in_tables, shown_record
from podreduce.worker.functions.folding import collect_table
from podreduce.worker.functions.joins import joined_pairs
from podreduce.worker.functions.map_context import MapContext
from podreduce.worker.functions.overlapping import Outcome, OverlappingCalls, spool_bytes
from podreduce.worker.functions.skipping import RECORD_FAULTS, Cause, Skipper
from podreduce.worker.journal.wrappers import JournalledCalls


class MapRun:
    """One map function at work on one task's records."""

    def __init__(
        self,
        mapper: Mapper | None,
        progress: Progress,
        skipper: Skipper | None = None,
        *,
        call_context: CallContext | None = None,
        journal: JournalledCalls | None = None,
        columns: Sequence[str] = (),
        row_type: bytes | None = None,
        earlier_step: str | None = None,
        spill_dir: str | None = None,
        lifter: Callable[[InFull], Callable[[Any], Any] | None] | None = None,
        map_context: MapContext | None = None,
        whole_row: Callable[[Place], Any] | None = None,
    ) -> None:
        """`lifter` gives the function that turns each value into the state of an aggregate.

        `whole_row` finds a record for a message, if the batches have only some of its columns.
        """
        assert not isinstance(mapper, Streaming)
        self._whole_row = whole_row
        self._batch: Batch | None = None
        self._progress = progress
        lift = lifter(self._in_full) if lifter else None
        self._skipper = skipper if skipper and skipper.allowed else None
        self._mapper, self._lift, self._map_context = mapper, lift, map_context or MapContext()
        self._journal = journal
        if not isinstance(mapper, Wrapped | Ordered):
            mapper = journal.around_map(mapper) if journal and mapper else mapper
            # Within the call, so that a value which the aggregate refuses makes a bad record.
            self._mapper = self._skippable(lifting(mapper, lift) if lift else mapper)
        self._call_context = call_context or CallContext()
        self._columns = columns
        self._row_type = row_type
        self._earlier_step = earlier_step  # its name, which `mr.tables` gets in place of a path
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
            case PerGraphTask():
                edges, context = self._one_by_one(None, batches), self._map_context
                return checked_pairs(mapper.function(edges, context.total, context.memory), "map")
            case PerTask():
                records = Values(self._one_by_one(None, batches).__next__)
                return checked_pairs(mapper.function(records), "map")
        return self._one_by_one(mapper, batches)

    def _one_by_one(self, function: Any, batches: Iterable[Batch]) -> Iterator[Pair]:
        cells, entered = self._progress.cells, self._entered(batches)
        return chain.from_iterable(mapped_pairs(function, *batch, cells) for batch in entered)

    def _entered(self, batches: Iterable[Batch]) -> Iterator[tuple[Iterable[Any], Iterable[Any]]]:
        """Keeps note of the position once a batch, so that it costs a record nothing."""
        for self._batch in batches:
            keys, values, place = self._batch
            is_kept = isinstance(values, Sequence)
            show = partial(self._current, keys, values, place) if is_kept else None
            self._progress.enter(place, show=show)
            yield keys, values
            self._progress.leave()

    def _current(self, keys: Iterable[Any], values: Sequence[Any], place: Place) -> str:
        offset = self._progress.offset() or 0
        value = (self._whole_row and self._whole_row(place.after(offset))) or values[offset]
        return shown_record(keys[offset] if isinstance(keys, list) else place.path, value, place)

    def _in_full(self, value: Any) -> Any:
        """If the value is the current record, that record with all its columns."""
        if not (self._whole_row and self._batch):
            return value
        (_, values, place), offset = self._batch, self._progress.offset() or 0
        is_record = repr(value) == repr(values[offset])  # a map that may be skipped gets a copy
        return (is_record and self._whole_row(place.after(offset))) or value

    def _serially(self, chunks: Iterable[Chunk], function: ChunkFunction) -> Iterator[Any]:
        function = self._journal.around_chunks(function) if self._journal else function
        if self._skipper:
            caller = Caller(function, self._new_spool, may_skip=True)
            yield from self._released(self._one_at_a_time(caller, chunks))
            return
        # Nothing can be taken back or tried again, so nothing needs to be held.
        for chunk in chunks:
            chunk.position().enter(self._progress)
            yield from function(chunk.keys, chunk.values)
            self._progress.leave()

    def _concurrently(self, mapper: Concurrent, chunks: Iterator[Chunk]) -> Iterator[Pair]:
        skipper, context = self._skipper, self._call_context
        new_spool = partial(self._new_spool, memory=spool_bytes(mapper.calls))
        caller = ConcurrentCaller(mapper, new_spool, bool(skipper), context, self._journal)
        with closing(caller):
            # Only a call that runs alone can be blamed for a crash.
            if skipper and skipper.crashes.batches:
                yield from self._released(self._one_at_a_time(caller, chunks))
                return
            calls = OverlappingCalls(
                caller,
                partial(self._outcomes, caller),
                self._progress,
                calls=mapper.calls,
                skips_left=skipper.skips_left if skipper else 0,
                grace_seconds=context.grace_seconds,
            )
            with closing(calls.outcomes(chunks)) as outcomes:
                yield from self._released(outcomes)

    def _one_at_a_time(self, caller: Caller, chunks: Iterable[Chunk]) -> Iterator[Outcome]:
        for chunk in chunks:
            yield from self._outcomes(caller, chunk)
            self._progress.leave()

    def _outcomes(self, caller: Caller, chunk: Chunk) -> Iterator[Outcome]:
        """Calls the function. A batch that fails is halved, until only bad records are left out."""
        skipper, position = self._skipper, chunk.position()
        if caller.is_alone:
            position.enter(self._progress)
        if not skipper:
            yield position, caller.call(chunk)
            return
        if chunk.size == 1:
            yield position, skipper.known_cause(chunk.first) or _tried(caller, chunk, skipper)
            return
        has_crashed = any(
            chunk.first < span.stop and span.start <= chunk.numbers[-1]
            for span in skipper.crashes.batches
        )
        if not has_crashed and isinstance(result := _tried(caller, chunk, skipper), Result):
            yield position, result
            return
        for half in (chunk.part(0, chunk.size // 2), chunk.part(chunk.size // 2, chunk.size)):
            yield from self._outcomes(caller, half)

    def _released(self, outcomes: Iterable[Outcome]) -> Iterator[Any]:
        for _, result in outcomes:
            if isinstance(result, Result):
                yield from result.released()
            else:
                assert self._skipper
                self._skipper.skip_current(result)


def _tried(caller: Caller, chunk: Chunk, skipper: Skipper) -> Result | Cause:
    try:
        return caller.call(chunk)
    except RECORD_FAULTS as error:
        return skipper.blame(error)


def _checking(function: Callable[..., Any]) -> ChunkFunction:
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
