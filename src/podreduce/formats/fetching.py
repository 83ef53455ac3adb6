"""An input file's bytes, as they were when the job was planned."""

import io
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, repeat, takewhile
from typing import IO, Any, TypeVar

from podreduce.errors import JobError
from podreduce.formats.compression import decompress
from podreduce.formats.listing import shown_path
from podreduce.formats.names import compression_of
from podreduce.formats.shards import Piece, Source
from podreduce.store import Changed, NotFound, Store, is_remote

_SMALL_BYTES = 1 << 20
_OVERRUN_BYTES = 1 << 14
_CHUNKS_AHEAD = 4
_FILES_AHEAD = 16
_FILES_AT_ONCE = 8

T = TypeVar("T")


class File:
    """One piece of a source, with access to the file around it."""

    def __init__(self, store: Store, source: Source, piece: Piece) -> None:
        self.source = source
        self.piece = piece
        self.path = shown_path(source, piece.url)
        self.compression = compression_of(piece.url)
        self._store = store
        self._fetched: bytes | None = None

    def stored(self, start: int, end: int) -> Iterator[bytes]:
        end = min(end, self.piece.file_size)
        if start >= end:
            return iter(())
        if self._fetched is not None:
            return iter([self._fetched[start:end]])
        chunks = self._stream(start, end)
        if is_remote(self.piece.url) and end - start > _SMALL_BYTES:
            return takewhile(bool, ahead(repeat(partial(next, chunks, b"")), _CHUNKS_AHEAD, 1))
        return chunks

    def onward(self, start: int, likely_end: int) -> Iterator[bytes]:
        """Up to the file's end, for a reader that will probably stop soon after `likely_end`."""
        overrun = _OVERRUN_BYTES
        while start < self.piece.file_size:
            yield from self.stored(start, likely_end + overrun)
            start = likely_end = likely_end + overrun
            overrun *= 4

    def content(self) -> Iterator[bytes]:
        """The piece, decompressed."""
        chunks = self.stored(self.piece.start, self.piece.end)
        return decompress(chunks, self.compression, self.path) if self.compression else chunks

    def open(self) -> IO[bytes]:
        """The whole file, decompressed and seekable."""
        if self.compression is None:
            return io.BufferedReader(_Seekable(self), 1 << 16)
        copy = tempfile.SpooledTemporaryFile(16 * _SMALL_BYTES)  # noqa: SIM115
        for chunk in self.content():
            copy.write(chunk)
        copy.seek(0)
        return copy

    def fetch_if_small(self) -> "File":
        if self.piece.is_whole and self.piece.size <= _SMALL_BYTES:
            self._fetched = b"".join(self.stored(0, self.piece.size))
        return self

    def _stream(self, start: int, end: int) -> Iterator[bytes]:
        try:
            yield from self._store.stream(self.piece.url, start, end, self.piece.etag)
        except (Changed, NotFound) as error:
            fate = "changed" if isinstance(error, Changed) else "was removed"
            raise JobError("InputChanged", f"{self.path} {fate} after the job began") from None


def open_pieces(store: Store, source: Source, pieces: Iterable[Piece]) -> Iterator[File]:
    """Small remote files are fetched several at a time: their cost is the round trip."""
    files = (File(store, source, piece) for piece in pieces)
    if not is_remote(source.path):
        return files
    return ahead((file.fetch_if_small for file in files), _FILES_AHEAD, _FILES_AT_ONCE)


def ahead(calls: Iterator[Callable[[], T]], depth: int, threads: int) -> Iterator[T]:
    """The calls' results in order, made at most `depth` before they are asked for."""
    from concurrent.futures import ThreadPoolExecutor  # slow to import, and only for S3

    pool = ThreadPoolExecutor(threads, "read-ahead")
    try:
        results = deque(map(pool.submit, islice(calls, depth)))
        while results:
            yield results.popleft().result()
            results.extend(map(pool.submit, islice(calls, 1)))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class _Seekable(io.RawIOBase):
    """Reads that follow one another share requests."""

    def __init__(self, file: File) -> None:
        self.name = file.path
        self._file = file
        self._position = 0
        self._chunks: Iterator[bytes] | None = None
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._file.piece.file_size)[whence]
        if position < 0:
            raise OSError(f"cannot seek to before the start of {self.name}")
        if position != self._position:
            self._position, self._chunks, self._unread = position, None, memoryview(b"")
        return position

    def readinto(self, buffer: Any) -> int:
        if self._chunks is None:
            self._chunks = self._file.onward(self._position, self._position + len(buffer))
        unread = self._unread or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(unread))
        buffer[:size], self._unread = unread[:size], unread[size:]
        self._position += size
        return size
