"""Turning each map's partition sizes into each reducer's byte ranges: M × R numbers, on disk."""

import mmap
from array import array
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import BinaryIO


class PartitionTable:
    def __init__(self, file: BinaryIO, reducers: int) -> None:
        self._file = file
        self._width = reducers + 1

    def add_map(self, sizes: Sequence[int]) -> None:
        self._file.write(array("Q", accumulate(sizes, initial=0)))

    def entries(self) -> Iterator[bytes]:
        """For each reducer: where its partition starts in every map's output, then ends."""
        self._file.flush()
        with (
            mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as memory,
            memoryview(memory).cast("Q") as offsets,
        ):
            starts = offsets[:: self._width].tobytes()
            for column in range(1, self._width):
                ends = offsets[column :: self._width].tobytes()
                yield starts + ends
                starts = ends


def ranges_in(entry: bytes) -> list[tuple[int, int, int]]:
    """(map, start, end), for each partition that is not empty."""
    offsets = array("Q", entry)
    maps = len(offsets) // 2
    ranges = zip(range(maps), offsets[:maps], offsets[maps:], strict=True)
    return [(task, start, end) for task, start, end in ranges if start < end]
