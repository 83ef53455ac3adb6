"""A Parquet file as pyarrow reads it: by turns from each column, a buffer at a time."""

import io
from bisect import bisect_right
from collections.abc import Iterable

from podreduce.io.formats.file import File

_HELD_BYTES = 16 << 20
_SMALLEST_WINDOW_BYTES = 1 << 20
_GAP_BYTES = 4096  # between two columns, that is cheaper to fetch than to leave out


class RangeFile(io.RawIOBase):
    """Fetches each byte once, in few requests, if it is told which ranges will be read."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._position = 0
        self.expect(())

    def expect(self, ranges: Iterable[range]) -> None:
        """They are only a hint, since writers' offsets can be wrong."""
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

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.piece.file_size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        file_size = self._file.piece.file_size
        end, parts = file_size if size < 0 else min(self._position + size, file_size), []
        while self._position < end and (part := self._some_until(end)):
            parts.append(part)
            self._position += len(part)
        return b"".join(parts)

    def _some_until(self, end: int) -> bytes:
        at = self._position
        index = bisect_right(self._spans, at, key=lambda span: span.start) - 1
        if index < 0 or at not in (span := self._spans[index]):
            return b"".join(self._file.stored(at, end))
        start, data = self._held.get(span, (0, b""))
        if not start <= at < start + len(data):
            start = span.start if len(span) <= self._window else at
            data = b"".join(self._file.stored(start, min(start + self._window, span.stop)))
            self._held[span] = start, data
        return data[at - start : end - start]
