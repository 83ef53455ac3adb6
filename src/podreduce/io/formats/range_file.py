"""A seekable file object over a store that serves ranges of bytes.

Each request is slow, so the aim is to make few. Reads that follow one another share one stream.
That is not enough for Parquet, where pyarrow reads a buffer from each column in turn. Its reader
announces the columns' ranges with `expect`, and one window of each range is then kept in memory.
"""

import io
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import Any

_HELD_BYTES = 16 << 20
_SMALLEST_WINDOW_BYTES = 1 << 20
_GAP_BYTES = 4096  # a gap of this size between two ranges is cheaper to fetch than to skip

Fetch = Callable[[int, int], Iterator[bytes]]


class RangeFile(io.RawIOBase):
    """A read-only file that fetches its bytes on demand, with `File.stored` and `File.onward`."""

    def __init__(self, name: str, size: int, stored: Fetch, onward: Fetch) -> None:
        self.name = name
        self._size = size
        self._stored = stored
        self._onward = onward
        self._position = 0
        self._stream: Iterator[bytes] | None = None
        self._unread = memoryview(b"")  # of the stream's latest chunk
        self.expect(())

    def expect(self, ranges: Iterable[range]) -> None:
        """Announces the next reads. It is only a hint, since a file's offsets can be wrong."""
        ranges = sorted(ranges, key=lambda each: each.start)
        are_few_bytes = sum(map(len, ranges)) <= _HELD_BYTES
        share = _HELD_BYTES if are_few_bytes else _HELD_BYTES // len(ranges)
        self._window = max(_SMALLEST_WINDOW_BYTES, share)
        self._spans: list[range] = []
        for each in ranges:
            last = self._spans[-1] if self._spans else None
            if (
                last
                and each.start - last.stop <= _GAP_BYTES
                and each.stop - last.start <= self._window
            ):
                self._spans[-1] = range(last.start, max(last.stop, each.stop))
            else:
                self._spans.append(each)
        self._held: dict[range, tuple[int, bytes]] = {}  # one window of each span
        self._drop_stream()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(f"cannot seek to before the start of {self.name}")
        if position != self._position:
            self._position = position
            self._drop_stream()
        return position

    def read(self, size: int = -1) -> bytes:
        """Returns fewer bytes than `size` only at the end of the file, as pyarrow requires."""
        end = self._size if size < 0 else min(self._position + size, self._size)
        parts = []
        while self._position < end and (part := self._some_until(end)):
            parts.append(part)
            self._position += len(part)
        return b"".join(parts)

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _some_until(self, end: int) -> bytes | memoryview:
        at = self._position
        index = bisect_right(self._spans, at, key=lambda span: span.start) - 1
        if index >= 0 and at in self._spans[index]:
            self._drop_stream()
            return self._from_window(self._spans[index], end)
        if self._stream is None:
            if end == self._size:  # such as Parquet's footer, after which no stream need stay open
                return b"".join(self._stored(at, end))
            self._stream = self._onward(at, end)
        unread = self._unread or memoryview(next(self._stream, b""))
        self._unread = unread[end - at :]
        return unread[: end - at]

    def _from_window(self, span: range, end: int) -> bytes:
        at = self._position
        start, data = self._held.get(span, (0, b""))
        if not start <= at < start + len(data):
            start = span.start if len(span) <= self._window else at
            data = b"".join(self._stored(start, min(start + self._window, span.stop)))
            self._held[span] = start, data
        return data[at - start : end - start]

    def _drop_stream(self) -> None:
        self._stream, self._unread = None, memoryview(b"")
