"""An input file's bytes, as they were when the job was planned."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import lru_cache
from itertools import count, takewhile
from typing import Self

from podreduce.concurrency import overlapped
from podreduce.errors import JobError
from podreduce.formats import text
from podreduce.formats.file import File
from podreduce.formats.records import Piece, Source
from podreduce.inputs.listing import shown_path
from podreduce.progress import Prefix
from podreduce.store import Changed, Entry, NotFound, Store, StoreError
from podreduce.urls import is_remote

_SMALL_BYTES = 1 << 20
_CHUNKS_AHEAD = 4
_COUNTED_BYTES = 4 << 20
_FILES_AHEAD = 16
_FILES_AT_ONCE = 8


def is_as_planned(store: Store, piece: Piece) -> bool:
    if not piece.file_size:  # it has no byte to ask for
        return (entry := store.stat(piece.url)) is not None and not entry.size
    try:
        with closing(store.stream(piece.url, 0, 1, piece.etag)) as chunks:
            next(chunks, None)
    except (Changed, NotFound):
        return False
    return True


class StoredFile(File):
    def __init__(self, store: Store, source: Source, piece: Piece) -> None:
        super().__init__(source, piece, piece.shown or shown_path(source, piece.url))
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
            read = overlapped(lambda _: next(chunks, b""), count(), threads=1, ahead=_CHUNKS_AHEAD)
            return takewhile(bool, read)
        return chunks

    def count_lines(self, prefix: Prefix) -> int | None:
        return lines_in(self._store, prefix)

    def fetch_if_small(self) -> Self:
        if self.piece.is_whole and self.piece.size <= _SMALL_BYTES:
            self._fetched = b"".join(self.stored(0, self.piece.size))
        return self

    def _stream(self, start: int, end: int) -> Iterator[bytes]:
        try:
            yield from self._store.stream(self.piece.url, start, end, self.piece.etag)
        except (Changed, NotFound) as error:
            fate = "changed" if isinstance(error, Changed) else "was removed"
            raise JobError("InputChanged", f"{self.path} {fate} after the job began") from None


@lru_cache(16)
def lines_in(store: Store, prefix: Prefix) -> int | None:
    """None if the file can no longer be read. The message that asks has another cause to tell."""

    def read(start: int) -> bytes:
        end = min(start + _COUNTED_BYTES, prefix.size)
        return b"".join(store.stream(prefix.url, start, end, prefix.etag))

    with suppress(JobError, StoreError):
        starts = range(0, prefix.size, _COUNTED_BYTES)
        return text.count_lines(overlapped(read, starts, _CHUNKS_AHEAD))
    return None


def open_pieces(store: Store, source: Source, pieces: Iterable[Piece]) -> Iterator[File]:
    """Small remote files are fetched several at a time: their cost is the round trip."""
    pieces = list(pieces)
    files = (StoredFile(store, source, piece) for piece in pieces)
    if source.limit or not any(is_remote(piece.url) for piece in pieces):
        return files
    return overlapped(StoredFile.fetch_if_small, files, _FILES_AT_ONCE, _FILES_AHEAD)


def whole_file(entry: Entry, shown: str = "") -> Piece:
    return Piece(entry.url, entry.etag, 0, entry.size, entry.size, shown, entry.has_ranges)
