"""The format of a run: compressed, checksummed blocks, then an end mark. An empty run is 0 bytes.

Each block has a header with a checksum of its own, so that a damaged size is never acted on. The
checksum of the contents continues from block to block, which reveals blocks that are lost, repeated
or out of order. The end mark is a header with no contents; it holds the largest block's size.
"""

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from isal.isal_zlib import crc32
from zstandard import ZstdCompressor, ZstdDecompressor

from podreduce.errors import LimitExceeded, NotFound

SORTED, UNSORTED = b"S", b"U"
_VERSION = 1
_FIELDS = struct.Struct(">BcIII")  # version, layout, stored size, plain size, checksum so far
HEADER_BYTES = _FIELDS.size + 4
_MAX_BLOCK_BYTES = 2**31
_LOCAL_LEVELS = {SORTED: -10, UNSORTED: -200}  # unsorted pairs wait only for the next function


class Run(NamedTuple):
    """One partition of one task's output. `open` makes one store request, from any thread."""

    size: int
    open: Callable[[], Iterator[bytes]]


class DamagedRun(Exception):
    """The error for a run that is lost or corrupt. `index` is its position among the runs."""

    def __init__(self, index: int, reason: str = "it is damaged") -> None:
        super().__init__(index, reason)
        self.index = index
        self.reason = reason

    def __str__(self) -> str:
        return f"Intermediate data (run {self.index}) cannot be read: {self.reason}."


class Sink(Protocol):
    """Anything that bytes can be written to, such as a file or an upload."""

    def write(self, data: bytes, /) -> object: ...


class BlockHeader(NamedTuple):
    """A block's size before and after decompression, and the run's checksum up to its end."""

    stored_size: int
    plain_size: int
    checksum: int


class RunWriter:
    """A writer of runs, one after another. `is_local` chooses faster, lighter compression."""

    def __init__(self, out: Sink, layout: bytes, is_local: bool = False) -> None:
        self._out = out
        self._layout = layout
        self._compress = ZstdCompressor(level=_LOCAL_LEVELS[layout] if is_local else 1).compress
        self._size = self._largest = self._checksum = 0

    def write(self, block: bytes) -> None:
        if len(block) > _MAX_BLOCK_BYTES:
            raise LimitExceeded("One pair takes more than 2 GiB. Yield it as several smaller ones.")
        stored = self._compress(block)
        self._checksum = crc32(stored, self._checksum)
        self._largest = max(self._largest, len(block))
        self._write_header(len(stored), len(block))
        self._out.write(stored)
        self._size += len(stored)

    def end_run(self) -> int:
        """Writes the end mark, and returns the run's size."""
        if self._size:
            self._write_header(0, self._largest)
        size = self._size
        self._size = self._largest = self._checksum = 0
        return size

    def _write_header(self, stored_size: int, plain_size: int) -> None:
        fields = _FIELDS.pack(_VERSION, self._layout, stored_size, plain_size, self._checksum)
        self._out.write(fields + crc32(fields).to_bytes(4))
        self._size += HEADER_BYTES


def parse_header(data: bytes, layout: bytes, index: int) -> BlockHeader:
    if len(data) < HEADER_BYTES:
        raise DamagedRun(index, "it is cut short")
    if crc32(data[:-4]).to_bytes(4) != data[-4:]:
        raise DamagedRun(index, "a header's checksum is wrong")
    version, found_layout, *rest = _FIELDS.unpack_from(data)
    if (version, found_layout) != (_VERSION, layout):
        raise DamagedRun(index, f"it is in another format (version {version})")
    return BlockHeader(*rest)


def read_blocks(
    read: Callable[[int], bytes], layout: bytes, index: int, decompressor: ZstdDecompressor
) -> Iterator[bytes]:
    """Yields the verified blocks of a run that is not empty.

    `read` may return fewer bytes than it is asked for only at the run's end.
    """
    checksum = 0

    def contents(header: BlockHeader) -> bytes:
        nonlocal checksum
        stored = read(header.stored_size)
        if len(stored) < header.stored_size:
            raise DamagedRun(index, "it is cut short")
        checksum = crc32(stored, checksum)
        if checksum != header.checksum:
            raise DamagedRun(index, "a block's checksum is wrong")
        return stored

    while (header := parse_header(read(HEADER_BYTES), layout, index)).stored_size:
        yield decompressor.decompress(contents(header))
    contents(header)
    if read(1):
        raise DamagedRun(index, "it has bytes after its end")


def chunks_of(run: Run, index: int) -> Iterator[bytes]:
    """Yields exactly `run.size` bytes, or raises `DamagedRun`."""
    left = run.size
    try:
        for chunk in run.open():
            left -= len(chunk)
            if left < 0:
                raise DamagedRun(index, "it has bytes after its end")
            yield chunk
    except NotFound as error:
        raise DamagedRun(index, f"it is gone ({error})") from error
    if left:
        raise DamagedRun(index, "it is cut short")
