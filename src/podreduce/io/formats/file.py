"""An input file as the readers see it, wherever its bytes come from."""

import copy
import io
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import IO, Self

from msgspec.structs import replace

from podreduce.common.progress import Place, Prefix
from podreduce.io.formats.compression import decompress
from podreduce.io.formats.names import compression_of
from podreduce.io.formats.range_file import RangeFile
from podreduce.io.formats.records import Piece, Source
from podreduce.io.formats.signatures import HEAD_BYTES, Signature, is_plain_text, signature_of

_USERS_BYTES = ("records", "file", "bytes")
_BY_LINE = ("lines", "jsonl", "csv")
_COUNTED_BYTES, _QUOTES_BYTES = 4 << 20, 1 << 14
_OVERRUN_BYTES = 1 << 14
_MOST_BYTES_IN_MEMORY = 16 << 20


class File(ABC):
    """One piece of an input file, with access to the rest of that file.

    Subclasses fetch the bytes. This class detects compression and decompresses them.
    """

    def __init__(self, source: Source, piece: Piece, path: str) -> None:
        self.source = source
        self.piece = piece
        self.path = path  # as `map` and messages call it
        self.records: int | None = None  # in the piece, if its reader knows that beforehand
        self._fetched_bytes = self._counted_bytes = self._line_ends = 0
        self._rows_a_line = 1.0

    def expected_records(self, done: int) -> float | None:
        """An estimate for the whole piece, from its line ends or from the `done` records so far."""
        if self.records is not None:
            return self.records
        if self._counted_bytes:
            return self._rows_a_line * self._line_ends * self.piece.size / self._counted_bytes
        # Once all is fetched, the bytes no longer tell how far the reader is.
        is_midway = 0 < self._fetched_bytes < self.piece.size
        return done * self.piece.size / self._fetched_bytes if is_midway else None

    def _measured(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._fetched_bytes += len(chunk)
            yield chunk

    def _counting_lines(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Only the piece's start is counted, which is enough for an estimate."""
        for chunk in chunks:
            if self.source.format in _BY_LINE and self._counted_bytes < _COUNTED_BYTES:
                if self.source.format == "csv" and not self._counted_bytes:
                    self._rows_a_line = _share_outside_quotes(chunk)
                self._line_ends += chunk.count(b"\n")
                self._counted_bytes = self._fetched_bytes
            yield chunk

    @cached_property
    def head(self) -> bytes:
        return b"".join(self.stored(0, HEAD_BYTES))

    @cached_property
    def signature(self) -> Signature | None:
        """The file type that its first bytes show, if any. Formats of raw bytes have none."""
        return None if self.source.format in _USERS_BYTES else signature_of(self.head)

    @property
    def compression(self) -> str | None:
        if self.signature and self.signature.compression:
            return self.signature.compression
        if self.source.format == "bytes" or not (named := compression_of(self.piece.url)):
            return None
        # A browser may decompress a file and keep its name, and `df.parquet.gzip` is Parquet.
        found = signature_of(self.head)
        is_plain = not found.compression if found else is_plain_text(self.head)
        return None if is_plain else named

    def part(self, start: int, end: int) -> Self:
        """Returns another piece of the same file."""
        other = copy.copy(self)
        other.piece, other.head = replace(self.piece, start=start, end=end), self.head
        return other

    @abstractmethod
    def stored(self, start: int, end: int) -> Iterator[bytes]:
        """Yields a range of the file's bytes, not decompressed."""

    @abstractmethod
    def count_lines(self, prefix: Prefix) -> int | None:
        """Returns how many lines end in the prefix, or None if they are not counted."""

    def line_place(self, first: int, after_byte: int) -> Place:
        above = Prefix(self.piece.url, self.piece.etag, after_byte) if after_byte else None
        return Place(self.path, "line", first, above)

    def where(self, place: Place) -> str:
        return place.describe(self.count_lines)

    def onward(self, start: int, likely_end: int) -> Iterator[bytes]:
        """Yields the bytes from `start` to the file's end, in ever larger requests.

        The first request ends a little after `likely_end`, where the caller expects to stop.
        """
        overrun = _OVERRUN_BYTES if self.piece.has_ranges else self.piece.file_size
        while start < self.piece.file_size:
            yield from self._counting_lines(
                self._measured(self.stored(start, likely_end + overrun))
            )
            start = likely_end = likely_end + overrun
            overrun *= 4

    def content(self) -> Iterator[bytes]:
        """Yields the piece's bytes, decompressed."""
        chunks = self._measured(self.stored(self.piece.start, self.piece.end))
        if self.compression:
            chunks = decompress(chunks, self.compression, self.path)
        return self._counting_lines(chunks)

    def open_ranges(self) -> RangeFile | None:
        """Opens the whole file without downloading it. None if it can only be read in order."""
        if self.compression or not self.piece.has_ranges:
            return None
        return RangeFile(self.path, self.piece.file_size, self.stored, self.onward)

    def open(self) -> IO[bytes]:
        """Opens the whole file, decompressed and seekable."""
        if ranges := self.open_ranges():
            return io.BufferedReader(ranges, 1 << 16)
        spool = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        for chunk in self.content():
            spool.write(chunk)
        spool.seek(0)
        return spool


def _share_outside_quotes(chunk: bytes) -> float:
    """The share of the line ends at its start that end a row of CSV."""
    parts = chunk[:_QUOTES_BYTES].split(b'"')
    outside, inside = (b"".join(parts[start::2]).count(b"\n") for start in (0, 1))
    return outside / (outside + inside) if outside else 1
