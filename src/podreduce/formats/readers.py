"""The reader of each input format."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from podreduce.errors import BadRecord
from podreduce.formats import binary, lines, pairs, text
from podreduce.formats.csv import rows as csv_rows
from podreduce.formats.file import File
from podreduce.formats.names import compression_of
from podreduce.formats.parquet import reader as parquet_reader
from podreduce.formats.records import Batch, Source


class Reader(NamedTuple):
    read: Callable[[File], Iterator[Batch | BadRecord]]
    # Given ascending offsets, the offsets near them at which a piece can begin.
    cuts: Callable[[File, Sequence[int]], Sequence[int]] | None = None
    is_text: bool = False


READERS: dict[str | None, Reader] = {
    "lines": Reader(lines.read_lines, lines.cuts, is_text=True),
    "jsonl": Reader(lines.read_jsonl, lines.cuts, is_text=True),
    "bytelines": Reader(lines.read_bytelines, lines.cuts, is_text=True),
    "csv": Reader(csv_rows.read_csv, csv_rows.cuts, is_text=True),
    "whole": Reader(lines.read_whole),
    "records": Reader(binary.read_records, binary.cuts),
    "file": Reader(binary.read_file),
    "parquet": Reader(parquet_reader.read_parquet, parquet_reader.cuts),
    "pairs": Reader(pairs.read_pairs, pairs.cuts),
}


def read_piece(file: File, on_bad: Callable[[BadRecord], None]) -> Iterator[Batch]:
    for item in READERS[file.source.format].read(file):
        if isinstance(item, BadRecord):
            on_bad(item)
        else:
            yield item


def can_cut(source: Source, url: str) -> bool:
    format = READERS[source.format]
    if format.cuts is None or compression_of(url):
        return False
    return not format.is_text or text.has_ascii_line_ends(source)
