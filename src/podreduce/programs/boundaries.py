"""Choosing the boundaries of a total order from a sample of a step's input."""

import pickle
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from podreduce.concurrency import overlapped
from podreduce.inputs.sampling import sample_records
from podreduce.inputs.shards import InputPlan
from podreduce.model.context import params, task_scope
from podreduce.model.step import Mapper, Pair, Step
from podreduce.programs.python import read_by_user
from podreduce.progress import Place
from podreduce.shuffle import checked_pairs, choose_boundaries, encode_key
from podreduce.store import NotFound
from podreduce.store.documents import Document, Unreadable, load, save
from podreduce.workdir.manifest import StepPlan
from podreduce.worker.context import Context

_RECORDS_PER_PARTITION = 1000  # so parts differ by about 3 %
_MOST_RECORDS = 200_000
_MOST_FILES = 32  # a user's own format can only be read a whole file at a time
_LEAST_PER_TASK = 10
_MOST_BYTES = 16 << 20

_Record = tuple[Mapper | None, Any, Any, float]  # its mapper, key, value and weight


class Sample:
    """A random share of a stream of any length, the same each time. Items are kept pickled."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._draw = random.Random(0).random
        self._share = 1.0
        self._kept: list[tuple[float, bytes, float]] = []
        self._bytes = 0

    def offer(self, item: object, weight: float = 1) -> None:
        if (draw := self._draw()) < self._share:
            self._kept.append((draw, pickle.dumps(item), weight))
            self._bytes += len(self._kept[-1][1])
            if len(self._kept) > 2 * self._size or self._bytes > _MOST_BYTES:
                self._share /= 2
                self._kept = [kept for kept in self._kept if kept[0] < self._share]
                self._bytes = sum(len(kept[1]) for kept in self._kept)

    def items(self) -> list[tuple[Any, float]]:
        return [(pickle.loads(item), weight / self._share) for _, item, weight in self._kept]


class _Keys(Document, frozen=True, kw_only=True):
    weighted: list[tuple[bytes, float]]  # encoded keys


def input_boundaries(
    context: Context, step: Step, shape: StepPlan, inputs: InputPlan
) -> list[bytes] | None:
    if not shape.total_order:
        return None
    records = _input_records(context, step, shape, inputs)
    return choose_boundaries(_mapped_keys(context, step, records, _wanted(shape)), shape.reducers)


def sampled(context: Context, pairs: Iterable[Pair], step: Step, shape: StepPlan) -> Iterator[Pair]:
    """Passes a task's output through, and leaves a sample of the keys that `step` makes of it.

    Mapping the sample here, where the user's code is loaded, spares the seal its needs.
    """
    size = max(_LEAST_PER_TASK, _wanted(shape) // shape.maps)
    sample = Sample(size)
    for pair in pairs:
        yield pair  # first, so that a pair that cannot be stored gets the usual message
        sample.offer(pair)
    mapper = step.mapper_for(None)
    records = ((mapper, key, value, weight) for (key, value), weight in sample.items())
    keys = _Keys(weighted=_mapped_keys(context, step, records, size))
    save(context.store, context.scratch.sample(context.uid), keys)


def step_boundaries(context: Context, shape: StepPlan, attempts: Sequence[str]) -> list[bytes]:
    def fetch(uid: str) -> list[tuple[bytes, float]]:
        with suppress(NotFound, Unreadable):  # only the balance depends on it
            return load(context.store, context.scratch.sample(uid), _Keys).weighted
        return []

    keys = Sample(_wanted(shape))
    for key, weight in chain.from_iterable(overlapped(fetch, attempts)):
        keys.offer(key, weight)
    return choose_boundaries(keys.items(), shape.reducers)


def _wanted(shape: StepPlan) -> int:
    return min(_RECORDS_PER_PARTITION * shape.reducers, _MOST_RECORDS)


def _input_records(
    context: Context, step: Step, shape: StepPlan, inputs: InputPlan
) -> Iterator[_Record]:
    wanted = _MOST_FILES if step.read else _wanted(shape)
    total = sum(shard.size for shard in inputs.shards) or 1
    for position, source in enumerate(inputs.sources):
        shards = [shard for shard in inputs.shards if shard.input == position]
        count = 1 + wanted * sum(shard.size for shard in shards) // total
        mapper = step.mapper_for(source.name)
        for batch, weight in sample_records(context.store, source, shards, count) if shards else ():
            # The map task that meets a bad record reports it, with its position.
            with suppress(Exception):
                keys, values, _ = read_by_user(step, batch)
                for key, value in zip(keys, values, strict=False):
                    yield mapper, key, value, weight


def _mapped_keys(
    context: Context, step: Step, records: Iterable[_Record], size: int
) -> list[tuple[bytes, float]]:
    """Counts nothing and raises nothing: the map task that meets these records does both."""
    keys, progress = Sample(size), context.progress
    begun, context.subject = progress.records, None
    progress.enter(Place("the sample for total_order"))
    with task_scope(dict(params)):
        for mapper, key, value, weight in records:
            progress.cells[0] += 1
            if progress.records in context.crashed_on:
                continue
            with suppress(Exception):
                pairs = checked_pairs(mapper(key, value), "map") if mapper else [(key, value)]
                for mapped, _ in pairs:
                    position = step.partition_by(mapped) if step.partition_by else mapped
                    keys.offer(encode_key(position), weight)
    progress.leave()
    progress.cells[0] = begun
    return keys.items()
