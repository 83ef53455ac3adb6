"""Reading a step's pairs: from the files of earlier tasks, or from this task's own."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from podreduce.common.progress import Place
from podreduce.io.formats.records import Batch
from podreduce.job.step import Pair
from podreduce.shuffle import DamagedRun, Run, Segment, SpillFile, read_unsorted
from podreduce.workdir.access import Workdir
from podreduce.workdir.manifest import PairRange


def read_ranges(workdir: Workdir, ranges: Iterable[PairRange]) -> Iterator[Batch]:
    for each in ranges:
        size = sum(each.segment_sizes)
        run = Run(size, partial(workdir.store.stream, each.url, each.start, each.start + size))
        blocks = _between(read_unsorted(run, each.segment_sizes), each.skip, each.count)
        try:
            yield from _batches(blocks, each.maker.name, each.first)
        except DamagedRun:
            raise each.maker.lost() from None


def read_pairs(workdir: Workdir, ranges: Iterable[PairRange]) -> Iterator[Pair]:
    return _pairs_in(workdir.progress.ticking(read_ranges(workdir, ranges)))


class LocalPairs:
    """Pairs that wait on this machine's disk for the next function of the same task."""

    def __init__(self, workdir: Workdir, maker: str) -> None:
        self.file = SpillFile(str(workdir.local.spills))
        self.segments: list[Segment] = []
        self._maker = maker

    @property
    def size(self) -> int:
        return self.file.size

    def batches(self) -> Iterator[Batch]:
        blocks = read_unsorted(
            Run(self.size, self.file.chunks), (each.size for each in self.segments)
        )
        try:
            yield from _batches(blocks, self._maker, 1)
        except DamagedRun as damage:
            raise OSError(f"A file on this machine's disk is damaged: {damage.reason}.") from None

    def pairs(self) -> Iterator[Pair]:
        return _pairs_in(self.batches())


def _pairs_in(batches: Iterable[Batch]) -> Iterator[Pair]:
    return chain.from_iterable(zip(keys, values, strict=True) for keys, values, _ in batches)


_Block = tuple[list[object], list[object]]


def _between(blocks: Iterable[_Block], skip: int, count: int) -> Iterator[_Block]:
    for keys, values in blocks:
        if skip < len(values):
            yield keys[skip : skip + count], values[skip : skip + count]
            if (count := count - (len(values) - skip)) <= 0:
                return
        skip = max(0, skip - len(values))


def _batches(blocks: Iterable[_Block], maker: str, first: int) -> Iterator[Batch]:
    for keys, values in blocks:
        place, first = Place(f"the output of {maker}", "pair", first), first + len(values)
        yield Batch(keys, values, place)
