"""Sampling a step's keys, from which the boundaries of its total order are chosen.

For a step that reads the inputs, the plan maps some of their records. For a later step, each task
that stores its pairs keeps a sample of their keys, and `planner/total_order.py` merges those.
"""

import math
import pickle
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from itertools import groupby, repeat
from operator import itemgetter
from typing import Any

from podreduce.common import pickling
from podreduce.common.progress import Place, Progress
from podreduce.io.formats.records import Batch
from podreduce.io.inputs.sampling import sample_records
from podreduce.io.inputs.shards import InputPlan
from podreduce.job.mappers import Wrapped
from podreduce.job.runtime import emitting, task_scope, unwatched_params
from podreduce.job.step import Mapper, Pair, Step
from podreduce.planner.total_order import MOST_SAMPLE_BYTES, SmallestRanks, sample_size
from podreduce.shuffle import checked_pairs, choose_boundaries, core, encode_key
from podreduce.workdir.samples import RankedPair, StoredSample
from podreduce.worker.context import TaskContext
from podreduce.worker.functions.calls import CallContext
from podreduce.worker.functions.mapping import MapRun
from podreduce.worker.functions.python import read_by_user
from podreduce.worker.functions.skipping import RECORD_FAULTS

_MOST_FILES = 32  # a user's own format can only be read a whole file at a time
_LEAST_PER_TASK = 10
_MOST_IN_ALL = 2_000_000  # pairs that all the tasks of a stage hand to the seal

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
            self._kept.append((draw, pickling.dumps(item), weight))
            self._bytes += len(self._kept[-1][1])
            if len(self._kept) > 2 * self._size or self._bytes > MOST_SAMPLE_BYTES:
                self._share /= 2
                self._kept = [kept for kept in self._kept if kept[0] < self._share]
                self._bytes = sum(len(kept[1]) for kept in self._kept)

    def items(self) -> list[tuple[Any, float]]:
        return [(pickle.loads(item), weight / self._share) for _, item, weight in self._kept]


def input_boundaries(
    context: TaskContext, step: Step, reducers: int, inputs: InputPlan
) -> list[bytes]:
    keys = Sample(sample_size(reducers))
    with _sampling(context.workdir.progress):
        for mapper, records in groupby(
            _input_records(context, step, reducers, inputs), itemgetter(0)
        ):
            _offer_keys(context, step, mapper, (record[1:] for record in records), keys)
    return choose_boundaries(keys.items(), reducers)


class KeySampler:
    """Keeps a sample of the keys that one task stores, for the total order of a later `step`."""

    def __init__(self, step: Step, reducers: int, tasks: int) -> None:
        self._step = step
        count = min(sample_size(reducers), max(_LEAST_PER_TASK, _MOST_IN_ALL // tasks))
        self._kept = SmallestRanks(count)

    def watching(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        kept = self._kept
        for pair in pairs:
            yield pair  # first, so that a pair that cannot be stored gets the usual message
            data = core.pack_pairs(iter([pair]))[1]
            if (rank := int.from_bytes(blake2b(data, digest_size=7).digest())) < kept.limit:
                kept.offer(RankedPair(rank, core.pack_pairs(iter([(pair[0], None)]))[1]))

    def sample(self, progress: Progress) -> StoredSample:
        """`partition_by` is applied in this task, so that the seal never loads users' code."""
        items = self._kept.items()
        with _sampling(progress):
            for item in progress.ticking(items):
                # The task that sorts a bad key reports it.
                with suppress(*RECORD_FAULTS):
                    item.position = _position_of(self._step, core.unpack_pairs(item.key)[0][0])
        return StoredSample(pairs=items, limit=self._kept.limit)


def _position_of(step: Step, key: Any) -> bytes:
    return encode_key(step.partition_by(key) if step.partition_by else key)


def _input_records(
    context: TaskContext, step: Step, reducers: int, inputs: InputPlan
) -> Iterator[_Record]:
    wanted = _MOST_FILES if step.read else sample_size(reducers)
    total = sum(shard.size for shard in inputs.shards) or 1
    for position, source in enumerate(inputs.sources):
        shards = [shard for shard in inputs.shards if shard.input == position]
        count = 1 + wanted * sum(shard.size for shard in shards) // total
        mapper = step.mapper_for(source.name)
        left = source.limit or math.inf
        for batch, weight in (
            sample_records(context.workdir.store, source, shards, count) if shards else ()
        ):
            # The map task that meets a bad record reports it, with its position.
            with suppress(*RECORD_FAULTS):
                keys, values, _ = read_by_user(step, batch)
                for key, value in zip(keys, values, strict=False):
                    if (left := left - 1) < 0:
                        break
                    yield mapper, key, value, weight
            if left <= 0:
                break


@contextmanager
def _sampling(progress: Progress) -> Iterator[None]:
    """Counts nothing: the map task that meets the sampled records does that."""
    begun = progress.records
    progress.enter(Place("the sample for total_order"))
    with task_scope(unwatched_params()), emitting(lambda *_: None):
        yield
    progress.leave()
    progress.cells[0] = begun


def _offer_keys(
    context: TaskContext, step: Step, mapper: Mapper | None, records: Iterable[Any], keys: Sample
) -> None:
    """Each record is a key, a value and a weight. The map task that meets a bad one reports it."""

    def offer(pairs: Iterable[Pair], weight: float) -> None:
        for key, _ in pairs:
            keys.offer(_position_of(step, key), weight)

    if isinstance(mapper, Wrapped):
        records = list(records)
        batches = (Batch(repeat(key), [value], Place(str(key))) for key, value, _ in records)
        if step.read:
            batches = (Batch([key], [value], Place("a sample")) for key, value, _ in records)
        with suppress(*RECORD_FAULTS):
            call_context = CallContext(tick=context.workdir.progress.tick)
            mapped = MapRun(mapper, Progress(), call_context=call_context).pairs(batches)
            offer(
                context.workdir.progress.ticking(mapped), sum(r[2] for r in records) / len(records)
            )
        return
    assert mapper is None or callable(mapper)  # our own maps are never before a total order
    for key, value, weight in records:
        context.workdir.progress.cells[0] += 1
        if context.workdir.progress.records not in context.crashes.records:
            with suppress(*RECORD_FAULTS):
                offer(
                    checked_pairs(mapper(key, value), "map") if mapper else [(key, value)], weight
                )
