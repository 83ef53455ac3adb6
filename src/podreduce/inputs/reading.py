"""Reading a shard and cutting a piece, whatever the format."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from podreduce.errors import BadRecord
from podreduce.formats import lines
from podreduce.formats.readers import READERS, can_cut, read_piece, reader_of
from podreduce.formats.records import Batch, Piece, Source
from podreduce.inputs.fetching import StoredFile, open_pieces
from podreduce.inputs.shards import Shard
from podreduce.store import Store


def read_shard(
    store: Store,
    source: Source,
    shard: Shard,
    on_bad: Callable[[BadRecord], None],
    on_blank: Callable[[str], None] = lambda path: None,
    on_bytes: Callable[[int], None] = lambda size: None,
) -> Iterator[Batch]:
    """`on_bad` raises, or returns to have the record skipped.

    `on_blank` hears of blank rows, and `on_bytes` of each piece's size.
    """
    for file in open_pieces(store, source, shard.pieces):
        if not source.limit:  # or most of those bytes are never read
            on_bytes(file.piece.size)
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
