"""Mistakes in an input's options that the plan can find before any task runs."""

import posixpath
import re
from itertools import chain

from msgspec.structs import replace

from podreduce.formats import binary
from podreduce.formats.columns import require_columns
from podreduce.formats.csv.header import HEADER_ADVICE, read_header
from podreduce.formats.faults import BadInput, check_record_size
from podreduce.formats.lines import WHOLE_ADVICE
from podreduce.formats.names import compression_of
from podreduce.formats.readers import read_piece
from podreduce.formats.records import Piece, Source
from podreduce.formats.text import head_blocks
from podreduce.inputs.fetching import StoredFile
from podreduce.inputs.listing import shown_path
from podreduce.store import Store

_PART_OF_A_JOB = re.compile(r"/(part-(\w-)?\d{5}|\d{6}_\d)[^/]*$")  # as Spark and Hive name them
_JSON_ROWS_SEARCHED = 100_000


def check_input(store: Store, source: Source, files: list[Piece]) -> None:
    _check_options(source, files)
    if source.format == "csv" and not (source.header or source.column_names):
        _check_parts_have_headers(store, source, files)
    if source.columns and source.format in ("json", "jsonl"):
        _check_json_columns(store, source, files)
    elif source.columns:  # reading checks them against the file's own
        for file in files[:1]:
            next(read_piece(StoredFile(store, source, file), lambda bad: None), None)


def _check_json_columns(store: Store, source: Source, files: list[Piece]) -> None:
    """JSON has no header, so a column is unknown if none of many rows has it."""
    every_column, seen, rows = replace(source, columns=[], as_tables=False), set[str](), 0
    opened = (StoredFile(store, every_column, file) for file in files)
    for batch in chain.from_iterable(read_piece(file, lambda bad: None) for file in opened):
        seen.update(*(row for row in batch.values if isinstance(row, dict)))
        rows += len(batch.values)
        if seen.issuperset(source.columns) or rows >= _JSON_ROWS_SEARCHED:
            break
    if rows:
        where = f"the first {rows:,} rows of {shown_path(source, source.path)}"
        require_columns(source.columns, sorted(seen), where)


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
        if source.format == "records" and not compression_of(file.url):
            binary.check_whole_records(
                file.size, file.shown or shown_path(source, file.url), source
            )
        elif source.format == "whole":
            check_record_size(file.size, file.shown or shown_path(source, file.url), WHOLE_ADVICE)


def _check_parts_have_headers(store: Store, source: Source, files: list[Piece]) -> None:
    """One job's parts have the same columns. If their first rows differ, those rows are data."""
    folder = posixpath.dirname(files[0].url) if files else ""
    parts = [file for file in files if _PART_OF_A_JOB.match(file.url, len(folder))][:2]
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
