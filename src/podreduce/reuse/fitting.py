"""Keeping an earlier job's shards, so that a new file moves no other shard's edges."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from msgspec.structs import replace

from podreduce.cache.plans import Span
from podreduce.formats.records import Piece, Source
from podreduce.inputs.listing import shown_path
from podreduce.inputs.splitting import Stretch
from podreduce.reuse.digests import digest
from podreduce.urls import is_web


def spans_of(source: Source, pieces: Iterable[Piece]) -> tuple[Span, ...]:
    """Where a file is stored does not count, since `submit` uploads it to a new place each time."""
    options = digest(replace(source, path="", alias=None, is_list=False))
    return tuple((_identity(source, piece, options), piece.start, piece.end) for piece in pieces)


def _identity(source: Source, piece: Piece, options: str) -> str:
    shown = piece.shown or shown_path(source, piece.url)
    name = piece.url if is_web(piece.url) else posixpath.basename(piece.url)
    return digest(options, shown, name, piece.etag, piece.file_size)


class EarlierShards:
    def __init__(self, shards: Iterable[tuple[Span, ...]]) -> None:
        self._starting_with: dict[Span, tuple[Span, ...]] = {}
        self._edges: dict[str, set[int]] = defaultdict(set)  # by file
        for shard in filter(None, shards):
            self._starting_with[shard[0]] = shard
            for file, start, end in shard:
                self._edges[file].update((start, end))

    def fit(self, source: Source, files: Sequence[Piece], whole: Sequence[Span]) -> list[Stretch]:
        """The input as the shards that still hold, and the runs of pieces between them."""
        if source.limit:  # its one task must have all the files
            return [Stretch(list(files), is_shard=False)]
        pieces, spans = [], []
        for file, (identity, _, size) in zip(files, whole, strict=True):
            for start, end in pairwise(sorted(self._edges.get(identity) or (0, size))):
                pieces.append(replace(file, start=start, end=end))
                spans.append((identity, start, end))
        stretches: list[Stretch] = []
        at = 0
        while at < len(pieces):
            shard = self._starting_with.get(spans[at], ())
            if shard and tuple(spans[at : at + len(shard)]) == shard:
                stretches.append(Stretch(pieces[at : at + len(shard)], is_shard=True))
                at += len(shard)
                continue
            if not stretches or stretches[-1].is_shard:
                stretches.append(Stretch([], is_shard=False))
            stretches[-1].pieces.append(pieces[at])
            at += 1
        return stretches
