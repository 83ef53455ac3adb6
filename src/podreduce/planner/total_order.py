"""Choosing the boundaries of a total order, as Spark's range partitioner does.

Each task that stores the step's input keeps a sample of its keys. The seal merges the samples and
cuts them into equal ranges. A pair's rank in a sample is a hash of its content, so the boundaries
do not depend on the split size. `worker/functions/total_order.py` takes the samples.
"""

from collections.abc import Sequence

from podreduce.common.concurrency import overlapped
from podreduce.errors import OutputLost
from podreduce.shuffle import choose_boundaries
from podreduce.storage import NotFound
from podreduce.storage.documents import Unreadable, load
from podreduce.workdir.access import Workdir
from podreduce.workdir.samples import RankedPair, StoredSample

_RECORDS_PER_PARTITION = 1000  # so parts differ by about 3 %
_MOST_RECORDS = 200_000
_RANKS = 1 << 56
MOST_SAMPLE_BYTES = 16 << 20


class SmallestRanks:
    """A sample that keeps the items of least rank, up to a count and a size.

    Ranks come from the items' content. So it keeps the same items in whatever order they come, and
    however they are first divided among tasks that each keep their own sample.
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
        self._bytes += len(item.key)
        if len(self._kept) > 2 * self._count or self._bytes > 2 * MOST_SAMPLE_BYTES:
            self.items()

    def items(self) -> list[RankedPair]:
        items: list[RankedPair] = []
        self._bytes = 0
        for rank in sorted(self._kept):
            if rank >= self.limit or len(items) == self._count or self._bytes > MOST_SAMPLE_BYTES:
                self.limit = min(self.limit, rank)
                break
            items.append(self._kept[rank])
            self._bytes += len(items[-1].key)
        self._kept = {item.rank: item for item in items}
        return items


def step_boundaries(
    workdir: Workdir, reducers: int, stage: int, samples: Sequence[tuple[int, str]]
) -> list[bytes]:
    """`samples` has each task of that stage, with the URL of its sample."""

    def fetch(sample: tuple[int, str]) -> StoredSample:
        task, url = sample
        try:
            return load(workdir.store, url, StoredSample)
        except (NotFound, Unreadable) as error:  # without it, the parts would hold other keys
            raise OutputLost(str(error), [task], stage) from None

    sample = SmallestRanks(sample_size(reducers))
    for stored in overlapped(fetch, samples):
        sample.limit = min(sample.limit, stored.limit or _RANKS)
        for item in stored.pairs:
            sample.offer(item)
    weighted = ((item.position, item.times) for item in sample.items() if item.position)
    return choose_boundaries(weighted, reducers)


def sample_size(reducers: int) -> int:
    return min(_RECORDS_PER_PARTITION * reducers, _MOST_RECORDS)
