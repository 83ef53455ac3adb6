"""Sampling an input's records, from which `total_order` takes its boundaries.

The sample reads small windows at even distances through the input, and whole pieces of files that
cannot be read from the middle. Each record is weighted by how many it represents. The choice does
not depend on the split size, so neither do the boundaries.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from random import Random

from msgspec.structs import replace

from podreduce.common.concurrency import overlapped
from podreduce.common.progress import Prefix
from podreduce.common.urls import is_remote
from podreduce.io.formats.faults import BadInput
from podreduce.io.formats.readers import can_cut, read_piece
from podreduce.io.formats.records import Batch, Piece, Source
from podreduce.io.inputs.fetching import StoredFile
from podreduce.io.inputs.reading import cut, limited, read_shard
from podreduce.io.inputs.shards import Shard
from podreduce.storage import Store

_RECORDS_PER_PROBE = 10
_MOST_PROBES = 1000
_PROBES_AT_ONCE = 4
_WINDOW_BYTES = 1 << 15
_PIECE_BYTES = 4 << 20
# Files that can only be read from their start are probed less, to read about this much.
_READ_THROUGH_BYTES = 1 << 29
_FEWEST_READ_THROUGH = 16
_WINDOW_FORMATS = ("lines", "bytelines", "jsonl", "json", "csv", "records")


class _Probed(StoredFile):
    def count_lines(self, prefix: Prefix) -> None:
        """A sample reports no bad record, so it needs no line's number."""


def sample_records(
    store: Store, source: Source, shards: Sequence[Shard], count: int
) -> Iterator[tuple[Batch, float]]:
    """About `count` records, each with how many of the input's records it represents."""
    source = replace(source, as_tables=False)
    if source.limit:
        batches = limited(read_shard(store, source, shards[0], lambda bad: None), source.limit)
        yield from ((batch, 1) for batch in batches)
        return
    pieces = _own_pieces(store, source, shards)
    total = sum(piece.size for piece in pieces)
    if not total or count < 1:
        return
    stride = total / _probe_count(source, pieces, count)

    files: dict[str, StoredFile] = {}

    def sample(probe: tuple[Piece, float]) -> Iterable[tuple[Batch, float]]:
        piece, represented = probe
        file = files.setdefault(piece.url, _Probed(store, source, piece))  # read its head once
        part = file.part(piece.start, file.piece.file_size if piece.is_whole else piece.end)
        batches = read_piece(part, on_bad=lambda bad: None)
        scale = represented / piece.size
        if source.format == "file":  # open only until the next is asked for
            return ((batch, scale) for batch in batches)
        quota = max(1, round(count * represented / total))
        chosen, seen = _subsample(batches, quota, Random(piece.start + piece.file_size))
        return [(batch, scale * seen / len(chosen)) for batch in chosen]

    probes = _probes(store, source, pieces, stride)
    if is_remote(source.path) and source.format in _WINDOW_FORMATS:
        yield from chain.from_iterable(overlapped(sample, probes, _PROBES_AT_ONCE))
    else:
        yield from chain.from_iterable(map(sample, probes))


def _own_pieces(store: Store, source: Source, shards: Sequence[Shard]) -> list[Piece]:
    """Cuts the files again at fixed sizes, since the sample must not depend on the split size."""
    pieces = []
    for first in (piece for shard in shards for piece in shard.pieces if not piece.start):
        file = replace(first, end=first.file_size)
        wanted = () if _has_windows(source, file) else range(_PIECE_BYTES, file.end, _PIECE_BYTES)
        pieces += cut(store, source, file, wanted)
    return pieces


def _has_windows(source: Source, piece: Piece) -> bool:
    return source.format in _WINDOW_FORMATS and can_cut(source, piece)


def _probe_count(source: Source, pieces: list[Piece], count: int) -> int:
    probes = min(max(count // _RECORDS_PER_PROBE, min(count, 100)), _MOST_PROBES)
    sizes = [piece.size for piece in pieces if not _has_windows(source, piece)]
    if sum(sizes) > _READ_THROUGH_BYTES:
        affordable = _READ_THROUGH_BYTES * len(sizes) // sum(sizes)
        return min(probes, max(affordable, _FEWEST_READ_THROUGH))
    return probes


def _probes(
    store: Store, source: Source, pieces: list[Piece], stride: float
) -> Iterator[tuple[Piece, float]]:
    """What to read, about one for each `stride` bytes, and how many bytes each represents."""
    unit = source.record_size or 1
    window_size = max(1, _WINDOW_BYTES // unit) * unit
    passed = 0
    for index, piece in enumerate(pieces, 1):
        if piece.size < stride:  # one small piece represents those just before it
            passed += piece.size
            if passed < stride and index < len(pieces) and pieces[index].size < stride:
                continue
        represented, passed = passed or piece.size, 0
        if not _has_windows(source, piece) or piece.size <= 2 * _WINDOW_BYTES:
            yield piece, represented
            continue
        step = int(max(stride, _WINDOW_BYTES))
        for stretch in cut(store, source, piece, range(piece.start + step, piece.end, step)):
            window = replace(stretch, end=min(stretch.end, stretch.start + window_size))
            yield window, represented * stretch.size / piece.size


def _subsample(batches: Iterable[Batch], quota: int, random: Random) -> tuple[list[Batch], int]:
    """Up to `quota` records spread evenly over all, and how many there were."""
    chosen: list[Batch] = []  # one from each run of `step` records
    seen = due = 0
    step = 1
    # A window may end inside a CSV row. Real damage is for the map task to report.
    with suppress(BadInput):
        for batch in batches:
            if not seen:  # spares choosing many that would be dropped at once
                step = max(1, len(batch.values) // (2 * quota))
                due = random.randrange(step)
            while due < seen + len(batch.values):
                chosen.append(_single(batch, due - seen))
                if len(chosen) == 4 * quota:
                    chosen = [chosen[i + random.randrange(2)] for i in range(0, len(chosen), 2)]
                    step *= 2
                due = len(chosen) * step + random.randrange(step)
            seen += len(batch.values)
    if len(chosen) > quota:
        chosen = [chosen[int((i + random.random()) * len(chosen) / quota)] for i in range(quota)]
    return chosen, seen


def _single(batch: Batch, index: int) -> Batch:
    keys = batch.keys
    key = keys[index] if isinstance(keys, list) else next(iter(keys))  # else all are the path
    place = batch.place.after(index)
    return Batch([key], [batch.values[index]], place)
