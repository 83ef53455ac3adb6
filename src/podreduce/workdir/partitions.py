"""Where each partition lies in the output of a map or a merge task.

A seal turns the receipts' sizes into each reducer's byte ranges. When a stage has too many
partitions for that, each reader looks its ranges up in the footer that ends every output instead.
"""

import mmap
import struct
from array import array
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import BinaryIO
from zlib import crc32

from podreduce.errors import NotFound
from podreduce.shuffle import DamagedRun
from podreduce.storage import Store
from podreduce.workdir.stages import Stage

MOST_SIZES_IN_RECEIPTS = 1 << 20  # of one stage
_OFFSET = struct.Struct("<QI")  # with a checksum: a wrong one could make a partition seem empty


def sizes_for_receipt(sizes: list[int], stage: Stage) -> list[int]:
    """The sizes of one task's partitions, or none if the seal could not hold those of all tasks."""
    return sizes if stage.tasks * len(sizes) <= MOST_SIZES_IN_RECEIPTS else []


def footer(sizes: Sequence[int]) -> bytes:
    offsets = enumerate(accumulate(sizes, initial=0))
    return b"".join(_OFFSET.pack(offset, _checksum(at, offset)) for at, offset in offsets)


def read_offsets(store: Store, url: str, size: int, count: int, partitions: range) -> list[int]:
    """Where each of the partitions starts, and where the last ends. The file holds `count`."""
    start = size - (count + 1 - partitions.start) * _OFFSET.size
    length = (len(partitions) + 1) * _OFFSET.size
    try:
        data = store.get(url, start, start + length)
    except NotFound:
        data = b""
    entries = list(_OFFSET.iter_unpack(data)) if len(data) == length else []
    numbered = enumerate(entries, partitions.start)
    if not entries or any(crc != _checksum(at, offset) for at, (offset, crc) in numbered):
        raise DamagedRun(0, "its footer is gone or damaged")
    return [offset for offset, _ in entries]


def _checksum(partition: int, offset: int) -> int:
    return crc32(b"%d %d" % (partition, offset))


class PartitionTable:
    """The offsets of all partitions of all maps, kept on disk and read back by reducer."""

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
