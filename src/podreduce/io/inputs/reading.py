"""Reading a shard and cutting a piece, whatever the format."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from typing import Any

from msgspec.structs import replace

from podreduce.common.progress import Place
from podreduce.errors import BadRecord, JobError, StoreError
from podreduce.io.formats import lines
from podreduce.io.formats.file import File
from podreduce.io.formats.readers import READERS, can_cut, read_piece, reader_of
from podreduce.io.formats.records import Batch, Piece, Source
from podreduce.io.inputs.fetching import StoredFile, open_pieces
from podreduce.io.inputs.listing import shown_path
from podreduce.io.inputs.shards import Shard
from podreduce.storage import Store


def read_shard(
    store: Store,
    source: Source,
    shard: Shard,
    on_bad: Callable[[BadRecord], None],
    on_blank: Callable[[str], None] = lambda path: None,
    on_file: Callable[[File], None] = lambda file: None,
) -> Iterator[Batch]:
    """The shard's records, in batches.

    `on_bad` raises, or returns to have the record skipped. `on_blank` is called for blank rows, and
    `on_file` as each piece is opened.
    """
    for file in open_pieces(store, source, shard.pieces):
        on_file(file)
        yield from read_piece(file, on_bad, on_blank)


def cut(store: Store, source: Source, piece: Piece, wanted: Sequence[int]) -> list[Piece]:
    """Smaller pieces with the same records, which begin near the wanted offsets."""
    cuts = READERS[source.format].cuts
    if not (wanted and cuts and can_cut(source, piece)):
        return [piece]
    file = StoredFile(store, source, piece)
    # Lines are cut unread, which spares a request. A task copes if its file is not what it seemed.
    if cuts is not lines.cuts or source.skip_rows:
        if file.compression:
            return [piece]
        cuts = reader_of(file).cuts or cuts
    inside = {at for at in cuts(file, wanted) if piece.start < at < piece.end}
    bounds = pairwise([piece.start, *sorted(inside), piece.end])
    return [replace(piece, start=start, end=end) for start, end in bounds]


def limited(batches: Iterable[Batch], limit: int | None) -> Iterator[Batch]:
    """The first `limit` records. Nothing after them is read."""
    if limit is None:
        yield from batches
        return
    for batch in batches:
        yield batch._replace(values=batch.values[:limit])
        if (limit := limit - len(batch.values)) <= 0:
            return


class WholeRows:
    """Reads a shard again with all its columns, as far as messages need to show a record."""

    def __init__(self, store: Store, source: Source, shard: Shard) -> None:
        self._store, self._source, self._shard = store, source, shard
        self._batches: Iterator[Batch] = iter(())
        self._batch: Batch | None = None

    def at(self, place: Place) -> Any:
        """The record at `place`, or None if it can no longer be read."""
        latest = self._batch.place if self._batch else None
        if not (latest and _in_one_piece(latest, place) and latest.first <= place.first):
            self._batch, self._batches = None, self._read(place.path)
        with suppress(JobError, StoreError):
            for batch in chain(filter(None, [self._batch]), self._batches):
                self._batch = _, values, start = batch
                if _in_one_piece(start, place) and 0 <= place.first - start.first < len(values):
                    return values[place.first - start.first]
        return None

    def _read(self, path: str) -> Iterator[Batch]:
        for piece in self._shard.pieces:
            if path == (piece.shown or shown_path(self._source, piece.url)):
                yield from read_piece(
                    StoredFile(self._store, self._source, piece), lambda bad: None
                )


def _in_one_piece(one: Place, other: Place) -> bool:
    return (one.path, one.above) == (other.path, other.above)
