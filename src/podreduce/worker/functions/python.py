"""Running one step's Python functions."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import tee
from operator import itemgetter
from typing import Any

from podreduce.common.messages import brief
from podreduce.common.progress import Place, Progress
from podreduce.common.spool import Spool
from podreduce.io.formats.records import Batch
from podreduce.io.inputs.reading import limited
from podreduce.job.attribution import Call, running
from podreduce.job.runtime import release
from podreduce.job.step import BUILT_IN_REDUCERS, Pair, Reducer, Step
from podreduce.shuffle import Collector, Merger, checked_pairs, encode_key
from podreduce.workdir.manifest import Manifest, MapInput
from podreduce.workdir.plan import Action
from podreduce.worker.context import TaskContext
from podreduce.worker.functions.calls import CallContext
from podreduce.worker.functions.map_context import MapContext
from podreduce.worker.functions.mapping import MapRun
from podreduce.worker.functions.program import Records
from podreduce.worker.functions.rate_claims import RateClaim
from podreduce.worker.functions.skipping import Skipper
from podreduce.worker.journal.wrappers import JournalledCalls


class PythonProgram:
    """The `Program` of a step whose functions are Python's."""

    def __init__(
        self,
        context: TaskContext,
        manifest: Manifest,
        step: Step,
        action: Action,
        skipper: Skipper,
        map_context: MapContext,
        journal: JournalledCalls | None,
    ) -> None:
        self._context = context
        self._progress = context.workdir.progress
        self._spill_dir = str(context.workdir.local.spills)
        self._manifest = manifest
        self._step = step
        self._action = action
        self._skipper = skipper
        self._map_context = map_context
        self._journal = journal
        self._records_before = self._progress.records
        # What the seal found out about the stage's input does not hold for a fused map's.
        given = manifest.input if action in manifest.stage.heads else None
        self._input = given if isinstance(given, MapInput) else MapInput()

    @property
    def records_mapped(self) -> int:
        return self._progress.records - self._records_before

    def map_only(self, records: Records) -> Iterable[Pair]:
        return self._run(records).pairs(self._batches(records))

    def collect(self, records: Records) -> Collector:
        collector = collector_for(
            self._step,
            self._manifest.stage.reducers[self._action.step],
            self._input.boundaries,
            self._context.sort_bytes,
            self._spill_dir,
            self._progress,
            may_emit=bool(self._manifest.plan.named_outputs),
        )
        self._run(records).into(collector, self._batches(records))
        return collector

    def reduce(self, merger: Merger, partition: int) -> Iterator[Pair]:
        self._progress.enter(Place(f"partition {partition}", "key"), show=lambda: brief(merger.key))
        reducer = self._step.reducer
        if self._journal and reducer:
            reducer = self._journal.around_reduce(reducer, partial(Spool, folder=self._spill_dir))
        return merger.reduce(reducer and self._skipper.around_reducer(reducer))

    def _run(self, records: Records) -> MapRun:
        manifest, action, source = self._manifest, self._action, records.source
        return MapRun(
            self._step.mapper_for(source.name if source else self._step.origins[action.edge]),
            self._progress,
            self._skipper,
            call_context=self._call_context(),
            journal=self._journal,
            columns=source.columns if source else (),
            row_type=self._input.row_types.get(action.edge),
            earlier_step=manifest.graph.origin_name(action),
            spill_dir=self._spill_dir,
            lifter=self._step.lifter,
            map_context=self._map_context,
            whole_row=records.whole_row,
        )

    def _call_context(self) -> CallContext:
        workdir, store = self._context.workdir, self._context.background_store
        counters = self._skipper.counters
        return CallContext(
            tick=self._progress.tick,
            claim=RateClaim(store, workdir.scratch.rate_claims, workdir.uid) if store else None,
            grace_seconds=workdir.assignment.stall_seconds / 2,
            on_rate_limited=lambda: counters.task.rate_limited.add(counters.function),
        )

    def _batches(self, records: Records) -> Iterable[Batch]:
        source = records.source
        if not (source and self._step.read):
            return records.batches
        batches = (read_by_user(self._step, batch) for batch in records.batches)
        if not source.limit:
            return batches
        singly = (
            Batch([key], [value], place.after(offset))
            for keys, values, place in batches
            for offset, (key, value) in enumerate(zip(keys, values, strict=False))
        )
        return limited(singly, source.limit)


def collector_for(
    step: Step,
    reducers: int,
    boundaries: Sequence[bytes] | None,
    memory: int,
    spill_dir: str,
    progress: Progress,
    may_emit: bool = True,
) -> Collector:
    if step.spreads:
        boundaries = [encode_key(partition / reducers) for partition in range(1, reducers)]
    is_users = may_emit and not step.aggregate
    return Collector(
        reducers=reducers,
        memory=memory,
        spill_dir=spill_dir,
        progress=progress,
        combine=_without_emit(step.combiner, spill_dir) if is_users else step.combiner,
        may_skip_combine=bool(step.aggregate),
        sort_values_by=step.value_order,
        partition_by=step.partition_by,
        boundaries=boundaries,
    )


def _without_emit(combine: Reducer | None, spill_dir: str) -> Reducer | None:
    """A combiner runs any number of times, so what it emitted could not be written once."""
    if combine is None or combine in BUILT_IN_REDUCERS:
        return combine

    def guarded(key: Any, values: Any) -> Iterable[Pair]:
        with running(Call(emitted=None), is_alone=False) as call:
            pairs = Spool(checked_pairs(combine(key, values), "combine"), spill_dir)
        release(call)
        return pairs

    return guarded


def read_by_user(step: Step, batch: Batch) -> Batch:
    """With `read`, a batch holds one open file, and the records are what `read` makes of it."""
    if step.read is None:
        return batch
    path, file = next(iter(batch.keys)), batch.values[0]
    keys, values = tee(checked_pairs(step.read(path, file), "read"))
    lazily: Any = map(itemgetter(1), values)
    return Batch(map(itemgetter(0), keys), lazily, Place(path))
