"""Fetching an input file's bytes, as they were when the job was planned.

Every read names the ETag that the plan saw. So a file that has changed since fails the job with
`InputChanged`, and no result mixes two versions of it.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import lru_cache
from itertools import count, takewhile
from typing import Self

from podreduce.common.concurrency import overlapped
from podreduce.common.progress import Prefix
from podreduce.common.urls import is_hub, is_remote
from podreduce.errors import JobError
from podreduce.io.formats import binary, text
from podreduce.io.formats.faults import check_record_size
from podreduce.io.formats.file import File
from podreduce.io.formats.lines import WHOLE_ADVICE
from podreduce.io.formats.names import compression_of
from podreduce.io.formats.records import Piece, Source
from podreduce.io.inputs.listing import require_file, shown_path
from podreduce.storage import Changed, Entry, NotFound, Store, StoreError
from podreduce.storage.versions import UNPROBED

_SMALL_BYTES = 1 << 20
_CHUNKS_AHEAD = 4
_COUNTED_BYTES = 4 << 20
_FILES_AHEAD = 16
_FILES_AT_ONCE = 8


def is_as_planned(store: Store, piece: Piece) -> bool:
    """Whether the file still has the version that the plan saw."""
    if is_hub(piece.url) or piece.etag == UNPROBED:  # pinned by a commit, or not pinned at all
        return True
    if not piece.file_size:  # it has no byte to ask for
        return (entry := store.stat(piece.url)) is not None and not entry.size
    try:
        with closing(store.stream(piece.url, 0, 1, piece.etag)) as chunks:
            next(chunks, None)
    except (Changed, NotFound):
        return False
    return True


class StoredFile(File):
    """A piece of an input file in a store, for a format's reader to read."""

    def __init__(self, store: Store, source: Source, piece: Piece) -> None:
        if piece.etag == UNPROBED:
            store.expect(piece.url)
            piece = whole_file(require_file(store, piece.url), piece.shown)
            check_size(source, piece)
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
    """Counts the lines before a piece, for an error message. None if the file cannot be read."""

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
    if source.limit or not any(is_remote(piece.url) for piece in pieces):
        return (StoredFile(store, source, piece) for piece in pieces)

    def fetch(piece: Piece) -> File:
        return StoredFile(store, source, piece).fetch_if_small()

    return overlapped(fetch, pieces, _FILES_AT_ONCE, _FILES_AHEAD)


def check_size(source: Source, file: Piece) -> None:
    """Some formats cannot have a file of every size."""
    if source.format == "records" and not compression_of(file.url):
        binary.check_whole_records(file.size, file.shown or shown_path(source, file.url), source)
    elif source.format in ("whole", "bytes"):
        advice = WHOLE_ADVICE if source.format == "whole" else binary.BYTES_ADVICE
        check_record_size(file.size, file.shown or shown_path(source, file.url), advice)


def whole_file(entry: Entry, shown: str = "") -> Piece:
    return Piece(entry.url, entry.etag, 0, entry.size, entry.size, shown, entry.has_ranges)
