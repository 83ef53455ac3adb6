"""The memory in which a task shows its supervisor its latest measurements.

The supervisor can read it at any time, also after a crash. A checksum tells it when the task was in
the middle of writing.
"""

import mmap
import struct
from zlib import crc32

import msgspec
from msgspec import Struct

from podreduce.spec.metrics import Metrics, Position

_BYTES = 1 << 20
_HEADER = struct.Struct("II")  # the size of what follows, and its checksum


class Snapshot(Struct, frozen=True):
    """What an attempt has measured and counted so far."""

    metrics: dict[str, Metrics] = {}
    position: Position | None = None
    counters: dict[str, int] = {}


class Board:
    """Holds one `Snapshot`, across `fork`."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _BYTES)
        self._latest = Snapshot()

    def write(self, snapshot: Snapshot) -> None:
        data = msgspec.json.encode(snapshot)
        if (end := _HEADER.size + len(data)) <= _BYTES:
            self._memory[:end] = _HEADER.pack(len(data), crc32(data)) + data

    def read(self) -> Snapshot:
        size, checksum = _HEADER.unpack_from(self._memory)
        if size and crc32(data := self._memory[_HEADER.size : _HEADER.size + size]) == checksum:
            self._latest = msgspec.json.decode(data, type=Snapshot)
        return self._latest
