"""Dividing a step's stored pairs among map tasks: large files are cut, and small ones packed."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from podreduce.io.inputs.sizing import divide_up
from podreduce.shuffle import Segment
from podreduce.workdir.manifest import PairRange
from podreduce.workdir.results import Maker

_MOST_FILES_OF_A_TASK = 1024


class PairFile(NamedTuple):
    """The file in which one task has stored a step's pairs."""

    url: str
    maker: Maker
    segments: list[Segment]

    @property
    def pairs(self) -> int:
        return sum(segment.pairs for segment in self.segments)

    def whole(self) -> list[PairRange]:
        return [self.range(0, self.pairs)] if self.segments else []

    def range(self, start: int, end: int) -> PairRange:
        """Of the pairs with these numbers, counted from 0."""
        offset = passed = 0
        sizes, skip = [], start
        for segment in self.segments:
            if passed + segment.pairs <= start:
                offset, skip = offset + segment.size, skip - segment.pairs
            elif passed < end:
                sizes.append(segment.size)
            passed += segment.pairs
        return PairRange(self.url, self.maker, offset, sizes, skip, end - start, start + 1)


def cut(files: Sequence[PairFile], split_size: int) -> list[list[PairRange]]:
    """What each task reads: about the same size for all, and in the order of the pairs."""
    total = sum(segment.plain_size for file in files for segment in file.segments)
    placed = _placed(files, total, divide_up(total, split_size))
    tasks = []
    for _, of_task in groupby(placed, itemgetter(0)):
        by_file = (list(spans) for _, spans in groupby(of_task, itemgetter(1)))
        tasks.append([files[spans[0][1]].range(spans[0][2], spans[-1][3]) for spans in by_file])
    return tasks


def _placed(
    files: Sequence[PairFile], total: int, tasks: int
) -> Iterator[tuple[int, int, int, int]]:
    """A task, a file and a span of its pairs. Those of a segment are taken to be of one size."""
    position = 0
    for number, file in enumerate(files):
        before = 0
        for _, size, pairs in file.segments:
            start = 0
            while start < pairs:
                task = (position * pairs + start * size) * tasks // (total * pairs)
                end = divide_up(((task + 1) * total - position * tasks) * pairs, size * tasks)
                end = min(pairs, end)
                yield task, number, before + start, before + end
                start = end
            position, before = position + size, before + pairs


def in_files(files: Sequence[PairFile], rows: int, split_size: int) -> list[list[PairRange]]:
    """What each task reads, if it is to write whole files of so many rows."""
    total = sum(file.pairs for file in files)
    size = sum(segment.plain_size for file in files for segment in file.segments)
    fitting = min(_MOST_FILES_OF_A_TASK, max(1, split_size * total // max(1, size * rows)))
    share = rows << (fitting.bit_length() - 1)  # a power of two seldom changes, for the cache
    return list(in_runs(files, (min(share, total - start) for start in range(0, total, share))))


def in_runs(files: Sequence[PairFile], counts: Iterable[int]) -> Iterator[list[PairRange]]:
    """The files' pairs in consecutive runs of these lengths."""
    left, start = deque((file, file.pairs) for file in files if file.segments), 0
    for count in counts:
        ranges = []
        while count:
            file, pairs = left[0]
            ranges.append(file.range(start, end := min(pairs, start + count)))
            count, start = count - (end - start), end % pairs
            if end == pairs:
                left.popleft()
        yield ranges
