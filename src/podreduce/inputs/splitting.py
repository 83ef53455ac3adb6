"""Dividing a job's inputs into shards of even size."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from msgspec.structs import replace

from podreduce.errors import JobError, LimitExceeded
from podreduce.formats import binary
from podreduce.formats.csv.header import HEADER_ADVICE, read_header
from podreduce.formats.faults import BadInput, check_record_size
from podreduce.formats.lines import WHOLE_ADVICE
from podreduce.formats.names import compression_of, extension_of, format_of
from podreduce.formats.readers import can_cut
from podreduce.formats.records import Piece, Source
from podreduce.formats.text import head_blocks
from podreduce.inputs.fetching import StoredFile
from podreduce.inputs.listing import list_files, shown_path
from podreduce.inputs.reading import cut
from podreduce.inputs.shards import InputPlan, Shard
from podreduce.store import Entry, Store

_LIKELY_EXPANSION = 4
_SMALL_SHARE = 8  # a file under this share of a shard is not worth cutting
_PART_OF_A_JOB = re.compile(r"/(part-(\w-)?\d{5}|\d{6}_\d)[^/]*$")  # as Spark and Hive name them

_NOT_TEXT = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a spreadsheet; export it to CSV"),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z"), "an archive; unpack it"),
    ".snappy": "compressed with Hadoop's Snappy; decompress it",
}


def plan_inputs(
    store: Store, sources: Sequence[Source], split_size: Callable[[int], int], max_shards: int
) -> InputPlan:
    """`split_size` is given the size of all inputs, and returns the size to aim at."""
    inputs = [_settled(store, source) for source in sources]
    size = sum(weight(source, file) for source, files in inputs for file in files)
    target = max(1, split_size(size))
    too_many = LimitExceeded(
        f"a `splitSize` of {target:,} bytes gives more than the limit of {max_shards:,} "
        "map tasks; raise `splitSize`"
    )
    divisible = sum(
        file.size for source, files in inputs for file in files if can_cut(source, file.url)
    )
    if divisible > target * max_shards:
        raise too_many
    shards = [
        Shard(index, tuple(piece for _, piece in group))
        for index, (source, files) in enumerate(inputs)
        for _, group in groupby(_placed(store, source, files, target), itemgetter(0))
    ]
    if len(shards) > max_shards:
        raise too_many
    return InputPlan([source for source, _ in inputs], shards or [Shard(0, ())], size)


def weight(source: Source, piece: Piece) -> int:
    """About how many bytes of records it holds."""
    is_compressed = source.format == "parquet" or compression_of(piece.url)
    return piece.size * (_LIKELY_EXPANSION if is_compressed else 1)


def whole_file(entry: Entry) -> Piece:
    return Piece(entry.url, entry.etag, 0, entry.size, entry.size)


def _settled(store: Store, source: Source) -> tuple[Source, list[Piece]]:
    """The source with its format, and its files that are not empty."""
    try:
        entries = list_files(store, source.path)
    except JobError as error:
        shown = shown_path(source, source.path)
        raise JobError(error.reason, error.message.replace(source.path, shown)) from None
    files = [whole_file(entry) for entry in entries if entry.size]
    if source.format is None:
        source = replace(source, format=_common_format(source, files), format_is_guessed=True)
    _check_options(source, files)
    if source.format == "csv" and not (source.header or source.column_names):
        _check_parts_have_headers(store, source, files)
    return source, files


def _common_format(source: Source, files: list[Piece]) -> str:
    for file in files:
        if advice := _NOT_TEXT.get(extension_of(file.url)):
            shown = shown_path(source, file.url)
            raise BadInput(f"{shown} is {advice}, or give the job a `read` function")
    examples = {format_of(file.url): file.url for file in reversed(files)}
    if "json" in examples and "jsonl" in examples:
        del examples["jsonl"]
    if len(examples) > 1:
        found = ", ".join(
            f"{shown_path(source, url)} is {format}" for format, url in sorted(examples.items())
        )
        raise BadInput(
            f"the files of one input have different formats ({found}); "
            "set `format`, or choose the files with a glob"
        )
    return next(iter(examples), "lines")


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


def _check_options(source: Source, files: list[Piece]) -> None:
    shown = shown_path(source, source.path)
    for option, is_set, formats in (
        ("delimiter", source.delimiter, ["csv"]),
        ("quoting", source.quoting, ["csv"]),
        ("header", source.header is not None, ["csv"]),
        ("columnNames", source.column_names, ["csv"]),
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
            binary.check_whole_records(file.size, shown_path(source, file.url), source)
        elif source.format == "whole":
            check_record_size(file.size, shown_path(source, file.url), WHOLE_ADVICE)


def _placed(
    store: Store, source: Source, files: list[Piece], target: int
) -> Iterator[tuple[int, Piece]]:
    """Lays the files end to end over even shards. A piece goes to the shard under its middle."""
    total = sum(weight(source, file) for file in files)
    count = -(-total // target)
    position = 0
    for file in files:
        size = weight(source, file)
        wanted = []
        if size * _SMALL_SHARE >= target and can_cut(source, file.url):
            crossed = range(position * count // total + 1, -(-(position + size) * count // total))
            wanted = [(shard * total // count - position) * file.size // size for shard in crossed]
        for piece in cut(store, source, file, wanted):
            size = weight(source, piece)
            yield (2 * position + size) * count // (2 * total), piece
            position += size
