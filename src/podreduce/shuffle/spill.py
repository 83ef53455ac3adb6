"""Sorted runs on this machine, and the merge passes that make them few enough to merge at once.

Merging needs one block of every run in memory. If those blocks do not fit, neighbouring runs are
first merged into longer ones on disk, as in any external merge sort.
"""

import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from zstandard import ZstdDecompressor

from podreduce.common.progress import Progress
from podreduce.shuffle import core
from podreduce.shuffle.blocks import (
    HEADER_BYTES,
    SORTED,
    DamagedRun,
    RunWriter,
    parse_header,
    read_blocks,
)

_OWN = -1  # in place of an index, for a run that this task wrote
_CHUNK_BYTES = 1 << 18
_READER_BYTES = 2048  # the Python objects behind one open run


class SpillFile:
    """A temporary file of runs. It has no name, so its space is freed even if the process dies."""

    def __init__(self, folder: str) -> None:
        self._descriptor, path = tempfile.mkstemp(prefix="spill-", dir=folder)
        weakref.finalize(self, os.close, self._descriptor)
        os.unlink(path)
        self.size = 0

    def reserve(self, size: int) -> int:
        self.size += size
        return self.size - size

    def run_writer(self) -> RunWriter:
        return RunWriter(self, SORTED, is_local=True)

    def write(self, data: bytes, /) -> None:
        self.write_at(self.reserve(len(data)), data)

    def write_at(self, start: int, data: bytes) -> None:
        written = 0
        while written < len(data):
            written += os.pwrite(self._descriptor, memoryview(data)[written:], start + written)

    def read_at(self, start: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, start)

    def chunks(self) -> Iterator[bytes]:
        return (self.read_at(at, _CHUNK_BYTES) for at in range(0, self.size, _CHUNK_BYTES))


class SpillMemory:
    """A buffer that replaces a `SpillFile` for a run that fits in memory."""

    def __init__(self, size: int) -> None:
        self._bytes = memoryview(bytearray(size))

    def write_at(self, start: int, data: bytes) -> None:
        self._bytes[start : start + len(data)] = data

    def read_at(self, start: int, size: int) -> bytes:
        return bytes(self._bytes[start : start + size])


class LocalRun(NamedTuple):
    """A run on this machine, as a range of bytes in a spill file or in memory."""

    place: SpillFile | SpillMemory
    start: int
    end: int
    origin: int = _OWN  # its index among the runs that were fetched

    def cost(self) -> int:
        """Returns the memory needed to read it: its largest block, a copy, and some objects."""
        start = max(self.start, self.end - HEADER_BYTES)
        try:
            mark = parse_header(self.place.read_at(start, self.end - start), SORTED, self.origin)
        except DamagedRun as damage:
            raise self._blame(damage) from None
        return 2 * mark.plain_size + _READER_BYTES

    def blocks(self, decompressor: ZstdDecompressor, progress: Progress) -> Iterator[bytes]:
        at = self.start

        def read(size: int) -> bytes:
            nonlocal at
            progress.tick()
            data = self.place.read_at(at, min(size, self.end - at))
            at += len(data)
            return data

        try:
            yield from read_blocks(read, SORTED, self.origin, decompressor)
        except DamagedRun as damage:
            raise self._blame(damage) from None

    def _blame(self, damage: DamagedRun) -> Exception:
        if self.origin == _OWN:
            return OSError(f"A spill file on this machine's disk is damaged: {damage.reason}.")
        return damage


class MergePasses:
    """An external merge of any number of runs that holds at most `memory` bytes of their blocks."""

    def __init__(
        self, *, memory: int, spill_dir: str, progress: Progress, sorted_values: bool
    ) -> None:
        self._memory = memory
        self._spill_dir = spill_dir
        self._progress = progress
        self._sorted_values = sorted_values
        self._decompressor = ZstdDecompressor()
        self.spills = 0

    def merge(self, runs: list[LocalRun], cells: memoryview, *held: Iterator[bytes]) -> core.Merge:
        """Merges `runs`, followed by any whose blocks are `held` in memory.

        It changes the list in place, so that each pass frees the disk that the one before it used.
        """
        while len(runs) > 2 and sum(costs := [run.cost() for run in runs]) > self._memory:
            runs[:] = self._one_pass(runs, costs)
        return core.Merge([*self._read(runs), *held], self._sorted_values, cells)

    def _one_pass(self, runs: list[LocalRun], costs: list[int]) -> list[LocalRun]:
        """Merges neighbours, which keeps values in order, and no more of them than it must."""
        file = SpillFile(self._spill_dir)
        writer = file.run_writer()
        merged = []
        excess = sum(costs) - self._memory
        first = 0
        while excess > 0 and first + 1 < len(runs):
            end = first + 2
            held, largest = sum(costs[first:end]), max(costs[first:end])
            while end < len(runs) and held + costs[end] <= self._memory and held - largest < excess:
                held, largest = held + costs[end], max(largest, costs[end])
                end += 1
            merge = core.Merge(self._read(runs[first:end]), self._sorted_values, spare_cells())
            merge.copy(writer.write)
            size = writer.end_run()
            merged.append(LocalRun(file, file.size - size, file.size))
            self.spills += 1
            excess -= held - merged[-1].cost()
            first = end
        return merged + runs[first:]

    def _read(self, runs: Sequence[LocalRun]) -> list[Iterator[bytes]]:
        return [run.blocks(self._decompressor, self._progress) for run in runs]


def spare_cells() -> memoryview:
    """Returns counters that nobody reads, for a merge whose keys are not the task's records."""
    return memoryview(bytearray(16)).cast("Q")
