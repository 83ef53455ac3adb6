"""Dividing a job's inputs into shards of even size, one for each map task.

An input's files are laid end to end, each weighted by its likely size once decompressed, and that
line is divided evenly. So small files share a shard, and a large file is cut into pieces if its
format allows it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from msgspec.structs import replace

from podreduce.common.urls import is_web, shown_url
from podreduce.errors import JobError, LimitExceeded
from podreduce.io.formats.faults import BadInput
from podreduce.io.formats.names import compression_of, extension_of, format_of
from podreduce.io.formats.readers import can_cut
from podreduce.io.formats.records import Piece, Source
from podreduce.io.inputs.braces import expanded
from podreduce.io.inputs.checks import check_input
from podreduce.io.inputs.fetching import whole_file
from podreduce.io.inputs.hub import partial_conversions
from podreduce.io.inputs.listing import list_files, shown_path
from podreduce.io.inputs.lookups import look_up
from podreduce.io.inputs.metadata_files import without_metadata_files
from podreduce.io.inputs.paths_from import read_list
from podreduce.io.inputs.reading import cut
from podreduce.io.inputs.shards import InputPlan, Shard
from podreduce.storage import Store

_LIKELY_EXPANSION = 4
_LIKELY_RECORD_BYTES = 1000
_COST_OF_A_FILE = 4096  # as a record, however small it is
_SMALL_SHARE = 8  # a file under this share of a shard is not worth cutting

_NOT_TEXT = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a spreadsheet; export it to CSV"),
    **dict.fromkeys((".zip", ".7z"), "an archive; unpack it"),
    ".snappy": "compressed with Hadoop's Snappy; decompress it",
}


class Stretch(NamedTuple):
    """Consecutive pieces of one input."""

    pieces: list[Piece]
    is_shard: bool  # if not, they are still to be divided into shards


Listed = Sequence[tuple[Source, list[Piece]]]
Listings = dict[str, tuple[Source, list[Piece], list[str]]]  # of each source, by its `repr`


def plan_inputs(
    store: Store,
    sources: Sequence[Source],
    split_size: Callable[[int], int],
    max_shards: int,
    stretches: Callable[[Listed, int], list[list[Stretch]] | None] | None = None,
    listings: Listings | None = None,
) -> InputPlan:
    """Lists and checks the inputs, and divides them into shards.

    `split_size` is given the size of all inputs, and returns the size to aim at. `stretches` is
    given their files and that size, and may say which shards of an earlier job each input keeps.
    For that, every file's version must be known. Calls that are given the same `listings` see the
    same files, however they cut them.
    """
    listings = {} if listings is None else listings
    for source in sources:
        if repr(source) not in listings:
            listings[repr(source)] = _list_input(store, source, may_guess=not stretches)
    listed = [listings[repr(source)] for source in sources]
    inputs = _with_distinct_links([(source, files) for source, files, _ in listed])
    notes = [note for source, files in inputs for note in partial_conversions(source, files)]
    size = sum(_likely_size(source, files) for source, files in inputs)
    target = max(1, split_size(size))
    too_many = LimitExceeded(
        f"a `splitSize` of {target:,} bytes gives more than the limit of {max_shards:,} "
        "map tasks; raise `splitSize`"
    )
    divisible = sum(
        file.size
        for source, files in inputs
        for file in files
        if can_cut(source, file) and not source.limit
    )
    if divisible > target * max_shards:
        raise too_many
    kept = stretches(inputs, size) if stretches else None
    shards = [
        Shard(index, pieces)
        for index, of_input in enumerate(kept or [[Stretch(files, False)] for _, files in inputs])
        for stretch in of_input
        for pieces in _divided(store, inputs[index][0], stretch, target)
    ]
    if len(shards) > max_shards:
        raise too_many
    left_out = [name for *_, names in listed for name in names]
    return InputPlan(
        [source for source, _ in inputs], shards or [Shard(0, ())], size, left_out, notes
    )


def _divided(
    store: Store, source: Source, stretch: Stretch, target: int
) -> Iterator[tuple[Piece, ...]]:
    if stretch.is_shard:
        yield tuple(stretch.pieces)
        return
    for _, group in groupby(_placed(store, source, stretch.pieces, target), itemgetter(0)):
        yield tuple(piece for _, piece in group)


def _likely_size(source: Source, files: list[Piece]) -> int:
    size = sum(weight(source, file) for file in files)
    return min(size, source.limit * _LIKELY_RECORD_BYTES) if source.limit else size


def weight(source: Source, piece: Piece) -> int:
    """About how many bytes of records it holds."""
    if source.format == "bytes":
        return piece.size + _COST_OF_A_FILE
    is_compressed = source.format == "parquet" or compression_of(piece.url)
    return piece.size * (_LIKELY_EXPANSION if is_compressed else 1)


def _list_input(
    store: Store, source: Source, may_guess: bool
) -> tuple[Source, list[Piece], list[str]]:
    """The source with its format, its files that have records, and those that are no data."""
    hidden: list[str] = []
    try:
        files = _files(store, source, may_guess, hidden.append)
    except JobError as error:
        shown = shown_path(source, source.path)
        raise JobError(error.reason, error.message.replace(source.path, shown)) from None
    files, left_out = without_metadata_files(source, files)
    left_out += sorted(shown_path(source, url) for url in hidden)
    files = [file for file in files if file.size or source.format == "bytes"]
    if source.format is None:
        source = replace(source, format=_common_format(source, files), format_is_guessed=True)
    check_input(store, source, files)
    return source, files, left_out


def _with_distinct_links(inputs: Listed) -> Listed:
    """Links are shown without their query. Those that differ only there get a number instead."""
    links: dict[str, dict[str, int]] = defaultdict(dict)  # by how they are shown
    for file in (file for _, files in inputs for file in files if is_web(file.url)):
        alike = links[shown_url(file.url)]
        alike.setdefault(file.url, len(alike) + 1)

    def numbered(file: Piece) -> Piece:
        link = shown_url(file.url)
        if len(links.get(link, ())) < 2 or not link.endswith(file.shown):  # or a list renames it
            return file
        return replace(file, shown=f"{file.shown or link}#{links[link][file.url]}")

    return [(source, list(map(numbered, files))) for source, files in inputs] if links else inputs


def _files(
    store: Store, source: Source, may_guess: bool, on_left_out: Callable[[str], None]
) -> list[Piece]:
    if is_web(source.path) and not source.is_list:
        return list(map(whole_file, look_up(store, expanded(source.path), may_guess)))
    if not source.is_list:
        return list(map(whole_file, list_files(store, source.path, on_left_out=on_left_out)))
    if not (listed := read_list(store, source.path)):
        raise JobError("InputMissing", f"{shown_url(source.path)} lists no file")
    entries = look_up(store, [path.url for path in listed], may_guess)
    return [whole_file(entry, path.shown) for entry, path in zip(entries, listed, strict=True)]


def _common_format(source: Source, files: list[Piece]) -> str:
    for file in files:
        if advice := _NOT_TEXT.get(extension_of(file.url)):
            shown = file.shown or shown_path(source, file.url)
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


def _placed(
    store: Store, source: Source, files: list[Piece], target: int
) -> Iterator[tuple[int, Piece]]:
    """Lays the files end to end over even shards. A piece goes to the shard under its middle."""
    if source.limit:  # one task reads on from the start until it has enough
        yield from ((0, file) for file in files)
        return
    total = sum(weight(source, file) for file in files)
    count = -(-total // target)
    position = 0
    for file in files:
        size = weight(source, file)
        wanted = []
        if size * _SMALL_SHARE >= target and file.is_whole and can_cut(source, file):
            crossed = range(position * count // total + 1, -(-(position + size) * count // total))
            wanted = [(shard * total // count - position) * file.size // size for shard in crossed]
        for piece in cut(store, source, file, wanted):
            size = weight(source, piece)
            yield (2 * position + size) * count // (2 * total), piece
            position += size
