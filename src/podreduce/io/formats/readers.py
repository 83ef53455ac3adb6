"""The reader of each input format."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from podreduce.errors import BadRecord
from podreduce.io.formats import binary, json_files, lines, pairs, tar, text
from podreduce.io.formats.columns import added_columns, no_columns_in, with_columns
from podreduce.io.formats.csv import boundaries as csv_boundaries
from podreduce.io.formats.csv import rows as csv_rows
from podreduce.io.formats.file import File
from podreduce.io.formats.names import compression_of
from podreduce.io.formats.parquet import reader as parquet_reader
from podreduce.io.formats.records import Batch, BlankRow, Piece, Source
from podreduce.io.formats.stand_ins import require_data


class Reader(NamedTuple):
    """An input format: how to read a piece of a file, and where the file may be split."""

    read: Callable[[File], Iterator[Batch | BadRecord | BlankRow]]
    # Given ascending offsets, the offsets near them at which a piece can begin.
    cuts: Callable[[File, Sequence[int]], Sequence[int]] | None = None
    is_text: bool = False
    has_columns: bool = False


READERS: dict[str | None, Reader] = {
    "lines": Reader(lines.read_lines, lines.cuts, is_text=True),
    "jsonl": Reader(lines.read_jsonl, lines.cuts, is_text=True, has_columns=True),
    "json": Reader(json_files.read_json, json_files.cuts, is_text=True, has_columns=True),
    "bytelines": Reader(lines.read_bytelines, lines.cuts, is_text=True),
    "csv": Reader(csv_rows.read_csv, csv_boundaries.cuts, is_text=True, has_columns=True),
    "whole": Reader(lines.read_whole),
    "records": Reader(binary.read_records, binary.cuts),
    "bytes": Reader(binary.read_bytes),
    "tar": Reader(tar.read_tar),
    "file": Reader(binary.read_file),
    "parquet": Reader(parquet_reader.read_parquet, parquet_reader.cuts, has_columns=True),
    "pairs": Reader(pairs.read_pairs, pairs.cuts),
}


def read_piece(
    file: File,
    on_bad: Callable[[BadRecord], None],
    on_blank: Callable[[str], None] = lambda path: None,
) -> Iterator[Batch]:
    if not file.piece.file_size and file.source.format != "bytes":
        return
    reader = reader_of(file)
    if file.compression and not file.piece.is_whole:
        # The plan cut it, since its name did not say that it is compressed.
        if file.piece.start:
            return
        file = file.part(0, file.piece.file_size)
    if file.source.columns and not reader.has_columns:
        raise no_columns_in(file)
    added = added_columns(file) if reader.has_columns else {}
    for item in reader.read(file):
        if isinstance(item, BadRecord):
            on_bad(item)
        elif isinstance(item, BlankRow):
            on_blank(file.path)
        else:
            yield item._replace(values=with_columns(item.values, added)) if added else item


def reader_of(file: File) -> Reader:
    require_data(file)
    is_parquet = file.signature and file.signature.format == "parquet"
    return READERS[
        "parquet" if is_parquet and file.source.format_is_guessed else file.source.format
    ]


def can_cut(source: Source, piece: Piece) -> bool:
    format = READERS[source.format]
    if format.cuts is None or compression_of(piece.url) or not piece.has_ranges:
        return False
    return not format.is_text or text.has_ascii_line_ends(source)
