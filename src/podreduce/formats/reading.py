"""Reading a shard, whatever its format."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from podreduce.errors import BadRecord
from podreduce.formats import binary, csv_rows, lines, pairs, parquet_reader, text
from podreduce.formats.fetching import File, open_pieces
from podreduce.formats.names import compression_of
from podreduce.formats.shards import Batch, Piece, Shard, Source
from podreduce.store import Store


class _Format(NamedTuple):
    read: Callable[[File], Iterator[Batch | BadRecord]]
    # Given ascending offsets, the offsets near them at which a piece can begin.
    cuts: Callable[[File, Sequence[int]], Sequence[int]] | None = None
    is_text: bool = False


_FORMATS: dict[str | None, _Format] = {
    "lines": _Format(lines.read_lines, lines.cuts, is_text=True),
    "jsonl": _Format(lines.read_jsonl, lines.cuts, is_text=True),
    "bytelines": _Format(lines.read_bytelines, lines.cuts, is_text=True),
    "csv": _Format(csv_rows.read_csv, csv_rows.cuts, is_text=True),
    "whole": _Format(lines.read_whole),
    "records": _Format(binary.read_records, binary.cuts),
    "file": _Format(binary.read_file),
    "parquet": _Format(parquet_reader.read_parquet, parquet_reader.cuts),
    "pairs": _Format(pairs.read_pairs, pairs.cuts),
}


def read_shard(
    store: Store, source: Source, shard: Shard, on_bad: Callable[[BadRecord], None]
) -> Iterator[Batch]:
    """`on_bad` raises, or returns to have the record skipped."""
    for file in open_pieces(store, source, shard.pieces):
        yield from read_piece(file, on_bad)


def read_piece(file: File, on_bad: Callable[[BadRecord], None]) -> Iterator[Batch]:
    for item in _FORMATS[file.source.format].read(file):
        if isinstance(item, BadRecord):
            on_bad(item)
        else:
            yield item


def can_cut(source: Source, url: str) -> bool:
    format = _FORMATS[source.format]
    if format.cuts is None or compression_of(url):
        return False
    return not format.is_text or text.can_cut(source)


def cut(store: Store, source: Source, piece: Piece, wanted: Sequence[int]) -> list[Piece]:
    """Smaller pieces with the same records, which begin near the wanted offsets."""
    cuts = _FORMATS[source.format].cuts
    if not (wanted and cuts and can_cut(source, piece.url)):
        return [piece]
    inside = {at for at in cuts(File(store, source, piece), wanted) if piece.start < at < piece.end}
    bounds = pairwise([piece.start, *sorted(inside), piece.end])
    return [replace(piece, start=start, end=end) for start, end in bounds]
