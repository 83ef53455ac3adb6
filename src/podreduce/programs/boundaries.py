"""Choosing the boundaries of a total order from a sample of a step's input."""

import pickle
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import blake2b
from typing import Any

from podreduce.concurrency import overlapped
from podreduce.inputs.sampling import sample_records
from podreduce.inputs.shards import InputPlan
from podreduce.model.context import params, task_scope
from podreduce.model.step import Mapper, Pair, Step
from podreduce.programs.python import read_by_user
from podreduce.progress import Place
from podreduce.shuffle import checked_pairs, choose_boundaries, core, encode_key
from podreduce.store import NotFound
from podreduce.store.documents import Unreadable, load, save
from podreduce.workdir.manifest import StepPlan
from podreduce.workdir.samples import RankedPair, StoredSample
from podreduce.worker.context import Context

_RECORDS_PER_PARTITION = 1000  # so parts differ by about 3 %
_MOST_RECORDS = 200_000
_MOST_FILES = 32  # a user's own format can only be read a whole file at a time
_LEAST_PER_TASK = 10
_MOST_IN_ALL = 2_000_000  # pairs that all the tasks of a stage hand to the seal
_MOST_KEYS_OF_A_PAIR = 8
_RANKS = 1 << 56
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


class _Smallest:
    """The items of least rank, within a count and a size. Ranks come from the items' content.

    So it keeps the same items in whatever order they come, and however they are first divided
    among tasks that each keep their own.
    """

    def __init__(self, count: int) -> None:
        self.limit = _RANKS  # every item of a lower rank is kept
        self._count = count
        self._kept: dict[int, RankedPair] = {}
        self._bytes = 0

    def offer(self, item: RankedPair) -> None:
        if item.rank >= self.limit:
            return
        if known := self._kept.get(item.rank):
            known.times += item.times
            return
        self._kept[item.rank] = item
        self._bytes += item.size
        if len(self._kept) > 2 * self._count or self._bytes > 2 * _MOST_BYTES:
            self.items()

    def items(self) -> list[RankedPair]:
        items: list[RankedPair] = []
        self._bytes = 0
        for rank in sorted(self._kept):
            if rank >= self.limit or len(items) == self._count or self._bytes > _MOST_BYTES:
                self.limit = min(self.limit, rank)
                break
            items.append(self._kept[rank])
            self._bytes += items[-1].size
        self._kept = {item.rank: item for item in items}
        return items


def input_boundaries(
    context: Context, step: Step, shape: StepPlan, inputs: InputPlan
) -> list[bytes] | None:
    if not shape.total_order:
        return None
    keys = Sample(_wanted(shape))
    with _sampling(context):
        for record in _input_records(context, step, shape, inputs):
            _offer_keys(context, step, record, keys)
    return choose_boundaries(keys.items(), shape.reducers)


def sampled(context: Context, pairs: Iterable[Pair], step: Step, shape: StepPlan) -> Iterator[Pair]:
    """Passes a task's output through, and leaves a sample of the keys that `step` makes of it.

    Mapping the sample here, where the user's code is loaded, spares the seal its needs.
    """
    sample = _Smallest(min(_wanted(shape), max(_LEAST_PER_TASK, _MOST_IN_ALL // shape.maps)))
    packed: dict[int, bytes] = {}
    for pair in pairs:
        yield pair  # first, so that a pair that cannot be stored gets the usual message
        data = core.pack_pairs(iter([pair]))[1]
        if (rank := int.from_bytes(blake2b(data, digest_size=7).digest())) < sample.limit:
            limit, packed[rank] = sample.limit, data
            sample.offer(RankedPair(rank, len(data), 1, []))
            if sample.limit < limit:
                packed = {rank: data for rank, data in packed.items() if rank < sample.limit}
    items, mapper = sample.items(), step.mapper_for(None)
    with _sampling(context):
        for item in items:
            (key,), (value,) = core.unpack_pairs(packed[item.rank])
            keys = Sample(_MOST_KEYS_OF_A_PAIR)
            _offer_keys(context, step, (mapper, key, value, 1), keys)
            item.keys = keys.items()
    stored = StoredSample(pairs=items, limit=sample.limit)
    save(context.store, context.scratch.sample(context.uid), stored)


def step_boundaries(context: Context, shape: StepPlan, attempts: Sequence[str]) -> list[bytes]:
    def fetch(uid: str) -> StoredSample:
        with suppress(NotFound, Unreadable):  # only the balance depends on it
            return load(context.store, context.scratch.sample(uid), StoredSample)
        return StoredSample()

    sample, keys = _Smallest(_wanted(shape)), []
    for stored in overlapped(fetch, attempts):
        sample.limit = min(sample.limit, stored.limit or _RANKS)
        keys += stored.weighted
        for item in stored.pairs:
            sample.offer(item)
    keys += [(key, item.times * weight) for item in sample.items() for key, weight in item.keys]
    return choose_boundaries(keys, shape.reducers)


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


@contextmanager
def _sampling(context: Context) -> Iterator[None]:
    """Counts nothing: the map task that meets the sampled records does that."""
    progress = context.progress
    begun, context.subject = progress.records, None
    progress.enter(Place("the sample for total_order"))
    with task_scope(dict(params)):
        yield
    progress.leave()
    progress.cells[0] = begun


def _offer_keys(context: Context, step: Step, record: _Record, keys: Sample) -> None:
    mapper, key, value, weight = record
    context.progress.cells[0] += 1
    if context.progress.records in context.crashed_on:
        return
    with suppress(Exception):  # the map task that meets this record reports it
        for mapped, _ in checked_pairs(mapper(key, value), "map") if mapper else [(key, value)]:
            keys.offer(
                encode_key(step.partition_by(mapped) if step.partition_by else mapped), weight
            )
