"""Keeping an earlier job's shards, so that a new file moves no other shard's edges."""

import hashlib
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from msgspec.structs import replace

from podreduce.cache.digests import digest
from podreduce.cache.folder import CacheFolder
from podreduce.common.concurrency import overlapped
from podreduce.common.urls import is_remote, is_web
from podreduce.io.formats.records import Piece, Source
from podreduce.io.inputs import sizing
from podreduce.io.inputs.fetching import StoredFile
from podreduce.io.inputs.listing import shown_path
from podreduce.io.inputs.shards import InputPlan, Shard
from podreduce.io.inputs.splitting import Listed, Stretch
from podreduce.spec.limits import MAX_TASKS
from podreduce.spec.task_spec import CacheSpec
from podreduce.storage.documents import Document
from podreduce.storage.versions import lasting_version
from podreduce.workdir.access import Workdir

Span = tuple[str, int, int]  # a digest of a file's identity, and a range of its bytes

_CUTS_TRIED = 8
_HASHED_AT_ONCE = 4
_POOR_FIT = 8  # how many times too many shards, or too many or too few reducers
_FEW_SHARDS = 2000


class _Cut(Document, frozen=True, kw_only=True):
    shards: list[tuple[Span, ...]]
    reducers: int  # the default that a job of one step has chosen, or 0
    contents: dict[str, str]  # a digest of each local file, by its ETag


class SteadyShards:
    """Cuts one list of sources as an earlier job did, wherever the files are the same.

    `split_size` is what the step asks for, if anything. If steps cut the same sources in several
    ways, `variant` numbers those, so that each follows its own earlier cut.
    """

    def __init__(
        self,
        workdir: Workdir,
        spec: CacheSpec,
        sources: Sequence[Source],
        split_size: int | None,
        parallelism: int,
        variant: int,
    ) -> None:
        self._workdir = workdir
        self._cache = CacheFolder(workdir, spec)
        self._split_size = split_size
        self._parallelism = parallelism
        options = [*map(_options, sources), *([str(variant)] if variant else [])]
        paths = [source.alias or source.path for source in sources]
        # A job whose path changes from day to day finds its shards under the second.
        self._subjects = [digest(options, split_size, paths), digest(options, split_size)]
        found = (self._cache.notes(each, _Cut, _CUTS_TRIED) for each in self._subjects)
        self._earlier = next(filter(None, found), list[_Cut]()) if not spec.refresh else []
        self._followed: _Cut | None = None
        self._contents: dict[str, str] = {}

    def stretches(self, inputs: Listed, size: int) -> list[list[Stretch]] | None:
        """Follows the recent job whose shards still cover the most input."""
        self._read_contents(inputs)
        whole = [self._spans(source, pieces) for source, pieces in inputs]
        best, most = None, 0
        for cut in (each for each in self._earlier if not self._has_too_many(each, size)):
            earlier = _EarlierShards(cut.shards)
            fitted = [earlier.fit(*each, spans) for each, spans in zip(inputs, whole, strict=True)]
            kept = sum(p.size for each in fitted for s in each if s.is_shard for p in s.pieces)
            if kept > most:
                self._followed, best, most = cut, fitted, kept
        return best

    def _has_too_many(self, cut: _Cut, size: int) -> bool:
        fitting = size // (self._split_size or sizing.cached_split_size(size, self._parallelism))
        most = min(MAX_TASKS * 3 // 4, max(_FEW_SHARDS, _POOR_FIT * fitting))
        return len(cut.shards) > most > 2 * fitting

    def reducers(self, fitting: int) -> int:
        """The earlier job's default, for as long as it is near the one that fits now."""
        earlier = self._followed.reducers if self._followed else 0
        return earlier if max(fitting, earlier) <= _POOR_FIT * min(fitting, earlier) else fitting

    def keyed(self, inputs: InputPlan, reducers: int) -> list[Shard]:
        """Also leaves a note of them for later jobs."""
        spans = [self._spans(inputs.sources[each.input], each.pieces) for each in inputs.shards]
        for subject in self._subjects:
            cut = _Cut(shards=spans, reducers=reducers, contents=self._contents)
            self._cache.add_note(subject, cut)
        return [
            replace(shard, key=digest(each) if all(map(_has_a_version, shard.pieces)) else "")
            for shard, each in zip(inputs.shards, spans, strict=True)
        ]

    def _read_contents(self, inputs: Listed) -> None:
        """A local file counts by its bytes, so that writing it again unchanged costs nothing."""
        known = {etag: each for cut in self._earlier for etag, each in cut.contents.items()}

        def content(file: StoredFile) -> tuple[str, str]:
            total = hashlib.sha256()
            for chunk in file.stored(0, file.piece.file_size):
                total.update(chunk)
            return file.piece.etag, total.hexdigest()[:32]

        files = [
            StoredFile(self._workdir.store, source, piece)
            for source, pieces in inputs
            for piece in pieces
            if not (is_remote(piece.url) or source.limit)
        ]
        new = [file for file in files if file.piece.etag not in known]
        known |= overlapped(content, new, _HASHED_AT_ONCE)
        self._contents = {file.piece.etag: known[file.piece.etag] for file in files}

    def _spans(self, source: Source, pieces: Iterable[Piece]) -> tuple[Span, ...]:
        """Where a file is stored does not count, since `submit` uploads it anew each time."""
        options = _options(source)

        def identity(piece: Piece) -> str:
            shown = piece.shown or shown_path(source, piece.url)
            name = piece.url if is_web(piece.url) else posixpath.basename(piece.url)
            version = self._contents.get(piece.etag) or lasting_version(piece.url, piece.etag)
            return digest(options, shown, name, version, piece.file_size)

        return tuple((identity(piece), piece.start, piece.end) for piece in pieces)


def _options(source: Source) -> str:
    return digest(replace(source, path="", alias=None, is_list=False))


def _has_a_version(piece: Piece) -> bool:
    return lasting_version(piece.url, piece.etag) is not None


class _EarlierShards:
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
            for start, end in pairwise(sorted((size and self._edges.get(identity)) or (0, size))):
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
