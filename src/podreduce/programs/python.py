"""Running one step's Python functions."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from operator import itemgetter
from typing import Any

from podreduce.formats.records import Batch
from podreduce.model.step import Mapper, Pair, Step
from podreduce.programs.skipping import Skipper
from podreduce.progress import Place
from podreduce.shuffle import Collector, Merger, checked_pairs
from podreduce.workdir.manifest import Manifest
from podreduce.worker.context import Context

_Records = tuple[Iterable[Any], Iterable[Any], Place]  # keys, values, and where they are


class PythonProgram:
    def __init__(
        self, context: Context, manifest: Manifest, steps: Sequence[Step], skipper: Skipper
    ) -> None:
        step, *later = steps[context.assignment.step :]
        self._context = context
        self._manifest = manifest
        self._step = step
        self._skipper = skipper
        self.sorts_values = step.sort_values_by is not None
        self.schema = step.schema
        self.next_step = later[0] if later else None

    @property
    def records_mapped(self) -> int:
        return self._context.progress.records

    def map_only(self, batches: Iterable[Batch], input_name: str | None) -> Iterator[Pair]:
        mapper, cells = self._mapper(input_name), self._context.progress.cells
        for keys, values in self._entered(batches):
            for key, value in zip(keys, values, strict=False):
                cells[0] += 1
                if mapper is None:
                    yield key, value
                elif (given := mapper(key, value)) is not None:
                    yield from checked_pairs(given, "map")

    def collect(self, batches: Iterable[Batch], input_name: str | None) -> Collector:
        context, step = self._context, self._step
        collector = Collector(
            reducers=self._manifest.plan.steps[context.assignment.step].reducers,
            memory=context.buffer_bytes(),
            spill_dir=str(context.spill_folder),
            progress=context.progress,
            combine=step.combiner,
            sort_values_by=step.sort_values_by,
            partition_by=step.partition_by,
            boundaries=self._manifest.boundaries,
        )
        mapper = self._mapper(input_name)
        for keys, values in self._entered(batches):
            collector.collect(mapper, keys, values)
        return collector

    def reduce(self, merger: Merger) -> Iterator[Pair]:
        self._context.subject = lambda: merger.key
        self._context.progress.enter(Place(f"partition {self._context.assignment.index}", "key"))
        reducer = self._step.reduce
        return merger.reduce(reducer and self._skipper.around_reducer(reducer))

    def _mapper(self, input_name: str | None) -> Mapper | None:
        mapper = self._step.mapper_for(input_name)
        return mapper and self._skipper.around_mapper(mapper)

    def _entered(self, batches: Iterable[Batch]) -> Iterator[tuple[Iterable[Any], Iterable[Any]]]:
        """Keeps note of the position once a batch, so that it costs a record nothing."""
        context = self._context
        for batch in batches:
            keys, values, place = read_by_user(self._step, batch)
            context.progress.enter(place)
            context.subject = _current_of(values, context) if isinstance(values, Sequence) else None
            yield keys, values
            context.progress.leave()


def read_by_user(step: Step, batch: Batch) -> _Records:
    """With `read`, a batch holds one open file, and the records are what `read` makes of it."""
    if step.read is None:
        return batch
    path, file = next(iter(batch.keys)), batch.values[0]
    keys, values = tee(checked_pairs(step.read(path, file), "read"))
    return map(itemgetter(0), keys), map(itemgetter(1), values), Place(path)


def _current_of(values: Sequence[Any], context: Context) -> Any:
    return lambda: values[context.progress.offset() or 0]
