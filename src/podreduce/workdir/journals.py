"""How journals are stored: in the cache if the job has one, and else in its working folder.

    ROOT/index/FUNCTION/STEM.0   an empty file, whose name says what the journal is of
    ROOT/UID/STEM.N              its segments, in order

FUNCTION is a digest of the function's name and its loop's round. A stem is as in the cache, so that
a journal expires like a result.

A segment holds either calls or uses. Each names the latest segment of uses before it, so its calls
are trusted only if all that the attempt had read by then is known.
"""

import posixpath
from typing import NamedTuple, Self

import msgspec
import zstandard
from msgspec import Struct

from podreduce.storage import Store

_VERSION = 1


class Span(NamedTuple):
    """Where a task's input lies in all that its map reads, in bytes or pairs.

    For a reduce, it counts partitions.
    """

    start: int = 0
    end: int = 0
    total: int = 0

    def may_overlap(self, earlier: "Span") -> bool:
        """Records that were added or removed since may have moved the others by that much."""
        growth = self.total - earlier.total
        return earlier.start + min(0, growth) < self.end and self.start < earlier.end + max(
            0, growth
        )

    def distance_from(self, earlier: "Span") -> int:
        """It is 0 if both begin at the same record, counted from the start or from the end."""
        moved = self.start - earlier.start
        return min(abs(moved), abs(moved - (self.total - earlier.total)))


class JournalName(NamedTuple):
    """What a journal is of. All but `span` are digests."""

    function: str  # its fingerprint, with its side inputs
    job_file: str  # where the job is in its code, which tells an edited job from another one
    job: str
    plan: str  # that has taken the fingerprint
    span: Span

    @property
    def key(self) -> str:
        return "_".join(map(str, (*self[:-1], *self.span)))

    @classmethod
    def of(cls, key: str) -> Self:
        """Raises `ValueError` for any other name."""
        function, job_file, job, plan, start, end, total = key.split("_")
        return cls(function, job_file, job, plan, Span(int(start), int(end), int(total)))


class Earlier(NamedTuple):
    """A journal that a task may replay."""

    marker: str  # its file in the index
    is_checked: bool  # its uses must still hold. Those of this plan's own attempts need not.
    is_aligned: bool  # its task began at the same record as this one
    is_of_old_code: bool
    may_be_stale: bool  # `keepFinished` keeps its calls even if its uses have changed


class Found(NamedTuple):
    """The calls that an attempt has found in the journals of others."""

    calls: int = 0
    seconds: float = 0
    longest: float = 0

    def plus(self, seconds: float) -> "Found":
        return Found(self.calls + 1, self.seconds + seconds, max(self.longest, seconds))


class Entry(Struct, array_like=True):
    """What one call has given. Pairs and emits are pickles, one after another."""

    key: bytes  # a digest of its arguments, and of the job's state if that had changed
    seconds: float
    pairs: bytes
    emits: bytes
    counts: dict[str, str]  # as text, since a count may have any size


class Segment(Struct, frozen=True, kw_only=True):
    """One file of a journal."""

    version: int = _VERSION
    after: int | None  # the number of the latest segment of uses before it
    uses: bytes = b""
    entries: list[msgspec.Raw] = []

    def encoded(self) -> bytes:
        compressor = zstandard.ZstdCompressor(1, write_checksum=True)
        return compressor.compress(msgspec.msgpack.encode(self))

    @classmethod
    def decoded(cls, data: bytes) -> Self | None:
        """None if it is damaged, or of another version."""
        try:
            plain = zstandard.ZstdDecompressor().decompressobj().decompress(data)
            segment = msgspec.msgpack.decode(plain, type=cls)
        except (zstandard.ZstdError, msgspec.DecodeError):
            return None
        return segment if segment.version == _VERSION else None


def index_folder(root: str, function: str) -> str:
    return f"{root}/index/{function}"


def segments_of(marker: str) -> str:
    """What the URLs of a journal's segments begin with. `marker` is its file in the index."""
    root, _, _, name = marker.rsplit("/", 3)
    stem = name.removesuffix(".0")
    return f"{root}/{stem.rpartition('.')[2]}/{stem}"


def list_segments(store: Store, marker: str) -> dict[int, str]:
    """The URLs of a journal's segments, by number."""
    stem = segments_of(marker)
    ends = ((url[len(stem) + 1 :], url) for url, *_ in store.list(posixpath.dirname(stem)))
    return {int(end): url for end, url in ends if end.isdecimal()}
