"""Running one step's Python functions."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from operator import itemgetter
from typing import Any

from podreduce.common.messages import brief
from podreduce.common.progress import Place, Progress
from podreduce.common.spool import Spool
from podreduce.io.formats.records import Batch, Source
from podreduce.io.inputs.reading import limited
from podreduce.job.attribution import Call, running
from podreduce.job.runtime import release
from podreduce.job.step import BUILT_IN_REDUCERS, Pair, Reducer, Step
from podreduce.shuffle import Collector, Merger, checked_pairs, encode_key
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.plan import Action
from podreduce.worker.context import Context
from podreduce.worker.functions.mapping import MapRun
from podreduce.worker.functions.position import MapPosition
from podreduce.worker.functions.skipping import Skipper


class PythonProgram:
    def __init__(
        self,
        context: Context,
        manifest: Manifest,
        step: Step,
        action: Action,
        skipper: Skipper,
        around: MapPosition,
    ) -> None:
        self._context = context
        self._manifest = manifest
        self._step = step
        self._action = action
        self._skipper = skipper
        self._around = around
        self._records_before = context.progress.records
        self.sorts_values = step.sort_values_by is not None

    @property
    def records_mapped(self) -> int:
        return self._context.progress.records - self._records_before

    def map_only(self, batches: Iterable[Batch], source: Source | None) -> Iterable[Pair]:
        return self._run(source).pairs(self._records(batches, source))

    def collect(self, batches: Iterable[Batch], source: Source | None) -> Collector:
        context, manifest = self._context, self._manifest
        collector = collector_for(
            self._step,
            manifest.stage.reducers[self._action.step],
            manifest.briefing.boundaries if self._action in manifest.stage.heads else None,
            context.buffer_bytes(),
            str(context.spill_folder),
            context.progress,
            may_emit=bool(manifest.plan.named_outputs),
        )
        self._run(source).into(collector, self._records(batches, source))
        return collector

    def reduce(self, merger: Merger, partition: int) -> Iterator[Pair]:
        self._context.subject = lambda: brief(merger.key)
        self._context.progress.enter(Place(f"partition {partition}", "key"))
        reducer = self._step.reducer
        return merger.reduce(reducer and self._skipper.around_reducer(reducer))

    def _run(self, source: Source | None) -> MapRun:
        context, manifest, action = self._context, self._manifest, self._action
        is_head = action in manifest.stage.heads
        run = MapRun(
            self._step.mapper_for(source.name if source else self._step.origins[action.edge]),
            context.progress,
            self._skipper,
            tasks_at_once=min(context.assignment.parallelism, manifest.stage.tasks),
            columns=source.columns if source else (),
            row_type=manifest.briefing.row_types.get(action.edge) if is_head else None,
            earlier_step=manifest.graph.origin_name(action),
            spill_dir=str(context.spill_folder),
            lift=self._step.lifter(),
            around=self._around,
            whole_row=context.whole_row if source else None,
        )
        context.subject = lambda: run.subject() if run.subject else None
        return run

    def _records(self, batches: Iterable[Batch], source: Source | None) -> Iterable[Batch]:
        if not (source and self._step.read):
            return batches
        records = (read_by_user(self._step, batch) for batch in batches)
        if not source.limit:
            return records
        singly = (
            Batch([key], [value], place.after(offset))
            for keys, values, place in records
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
