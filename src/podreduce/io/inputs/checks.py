"""Mistakes in an input's options that the plan can find before any task runs."""

import posixpath
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain

from msgspec.structs import replace

from podreduce.common.concurrency import overlapped
from podreduce.io.formats import binary
from podreduce.io.formats.columns import no_columns_in, require_columns
from podreduce.io.formats.csv.header import HEADER_ADVICE, read_header
from podreduce.io.formats.faults import BadInput, check_record_size
from podreduce.io.formats.file import File
from podreduce.io.formats.names import folder_columns, is_part_of_a_job
from podreduce.io.formats.parquet.reader import column_names
from podreduce.io.formats.readers import READERS, read_piece, reader_of
from podreduce.io.formats.records import Piece, Source
from podreduce.io.formats.text import head_blocks
from podreduce.io.inputs.fetching import StoredFile, check_size
from podreduce.io.inputs.listing import shown_path
from podreduce.io.inputs.reading import limited
from podreduce.storage import Store
from podreduce.storage.versions import UNPROBED

_JSON_ROWS_AT_THE_START = 100_000
_JSON_ROWS_OF_EACH_FILE = 1000
_FILES_AT_ONCE = 4


def check_input(store: Store, source: Source, files: list[Piece]) -> None:
    _check_options(source, files)
    if source.format == "csv" and not (source.header or source.column_names):
        _check_parts_have_headers(store, source, files)
    if source.columns:
        _check_columns(store, source, files)


def _check_columns(store: Store, source: Source, pieces: list[Piece]) -> None:
    """A column is unknown if no file has it."""
    every_column = replace(source, columns=[], as_tables=False)
    seen: dict[str, None] = {}
    with closing(_found_columns(store, every_column, pieces)) as found:
        for names in found:
            seen |= dict.fromkeys(names)
            if seen.keys() >= set(source.columns):
                return
    if seen:
        require_columns(source.columns, list(seen), shown_path(source, source.path))


def _found_columns(
    store: Store, source: Source, pieces: list[Piece]
) -> Generator[list[str], None, None]:
    """Looks at the input's start, and then at each file from the last: newer files have more."""

    def at_top(piece: Piece) -> list[str]:
        file = StoredFile(store, source, piece)
        names = _column_names(file) if file.piece.size else []
        return [*names, *folder_columns(file.path)] if names else []

    yield from map(at_top, pieces[:1])
    if source.format in ("json", "jsonl"):
        files = (StoredFile(store, source, piece) for piece in pieces)
        yield from _fields_in(files, _JSON_ROWS_AT_THE_START)
    yield from overlapped(at_top, pieces[:0:-1], _FILES_AT_ONCE)


def _column_names(file: File) -> list[str]:
    reader = reader_of(file)
    if not reader.has_columns:
        raise no_columns_in(file)
    if reader is READERS["parquet"]:
        return column_names(file)
    if reader is READERS["csv"]:
        header = read_header(file, head_blocks(file))
        return header.names if header else []
    return list(chain.from_iterable(_fields_in([file], _JSON_ROWS_OF_EACH_FILE)))


def _fields_in(files: Iterable[File], rows: int) -> Iterator[list[str]]:
    """JSON has no header, so only its rows tell."""
    batches = chain.from_iterable(read_piece(file, lambda bad: None) for file in files)
    for batch in limited(batches, rows):
        yield sorted(set().union(*(row for row in batch.values if isinstance(row, dict))))


def _check_options(source: Source, files: list[Piece]) -> None:
    shown = shown_path(source, source.path)
    for option, is_set, formats in (
        ("delimiter", source.delimiter, ["csv"]),
        ("quoting", source.quoting, ["csv"]),
        ("header", source.header is not None, ["csv"]),
        ("columnNames", source.column_names, ["csv"]),
        (
            "columns",
            source.columns and not source.format_is_guessed,
            ["csv", "json", "jsonl", "parquet"],
        ),
        ("recordSize", source.record_size, ["records"]),
        ("skipRows", source.skip_rows, ["csv", "lines", "jsonl", "json", "bytelines"]),
    ):
        if is_set and files and source.format not in formats:
            raise BadInput(
                f"`{option}` does not apply to {shown}, which is read as `{source.format}`; "
                f"remove it, or set `format` to {formats[0]}"
            )
    if source.format == "records":
        check_record_size(binary.record_size(source), shown, "lower `recordSize`")
    for file in files:
        if file.etag != UNPROBED:
            check_size(source, file)


def _check_parts_have_headers(store: Store, source: Source, files: list[Piece]) -> None:
    """One job's parts have the same columns. If their first rows differ, those rows are data."""
    folder = posixpath.dirname(files[0].url) if files else ""
    beside = (file for file in files if posixpath.dirname(file.url) == folder)
    parts = [file for file in beside if is_part_of_a_job(file.url)][:2]
    opened = [StoredFile(store, source, part) for part in parts] if len(parts) == 2 else []
    headers = [
        read_header(file, head_blocks(file))
        for file in opened
        if not file.signature or file.compression
    ]
    match [header.names for header in headers if header]:
        case [one, other] if len(one) == len(other) and set(one) != set(other):
            raise BadInput(
                f"{opened[0].path} and {opened[1].path} begin with different rows, so they seem to "
                f"have no header; {HEADER_ADVICE}"
            )
