"""Choosing the boundaries of a total order from a sample of a step's input."""

import pickle
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from podreduce.formats import InputPlan, sample_records
from podreduce.model.step import Mapper, Pair, Step
from podreduce.progress import Place
from podreduce.shuffle import checked_pairs, choose_boundaries, encode_key
from podreduce.store import NotFound
from podreduce.tasks.context import Context
from podreduce.tasks.documents import overlapped
from podreduce.tasks.manifest import StepPlan
from podreduce.tasks.program.python import read_by_user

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


def input_boundaries(
    context: Context, step: Step, shape: StepPlan, inputs: InputPlan
) -> list[bytes] | None:
    if not shape.total_order:
        return None
    return _boundaries(context, step, shape, _input_records(context, step, shape, inputs))


def sampled(context: Context, pairs: Iterable[Pair], following: StepPlan) -> Iterator[Pair]:
    """Passes a step's output through, and leaves a sample for the step that sorts it."""
    sample = Sample(max(_LEAST_PER_TASK, _wanted(following) // following.maps))
    for pair in pairs:
        yield pair  # first, so that a pair that cannot be stored gets the usual message
        sample.offer(pair)
    context.store.put(context.scratch.sample(context.uid), pickle.dumps(sample.items()))


def step_boundaries(
    context: Context, step: Step, shape: StepPlan, attempts: Sequence[str]
) -> list[bytes]:
    def fetch(uid: str) -> bytes:
        with suppress(NotFound):  # only the balance depends on it
            return context.store.get(context.scratch.sample(uid))
        return pickle.dumps([])

    records = (
        (step.mapper_for(None), key, value, weight)
        for stored in overlapped(fetch, attempts)
        for (key, value), weight in pickle.loads(stored)
    )
    return _boundaries(context, step, shape, records)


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


def _boundaries(
    context: Context, step: Step, shape: StepPlan, records: Iterable[_Record]
) -> list[bytes]:
    keys, progress = Sample(_wanted(shape)), context.progress
    progress.enter(Place("the sample for total_order"))
    for mapper, key, value, weight in records:
        progress.cells[0] += 1
        if progress.records in context.crashed_on:
            continue
        with suppress(Exception):
            pairs = checked_pairs(mapper(key, value), "map") if mapper else [(key, value)]
            for mapped, _ in pairs:
                position = step.partition_by(mapped) if step.partition_by else mapped
                encode_key(position)
                keys.offer(position, weight)
    progress.leave()
    return choose_boundaries(keys.items(), shape.reducers)
