"""What the plan hands to map tasks. It is stored in the manifest."""

from msgspec import Struct

from podreduce.io.formats.records import Piece, Source


class Shard(Struct, frozen=True):
    """What one map task reads. `input` is an index into the plan's sources."""

    input: int
    pieces: tuple[Piece, ...]
    key: str = ""  # with a cache: a digest of its content, if that can be told

    @property
    def size(self) -> int:
        """In bytes as stored."""
        return sum(piece.size for piece in self.pieces)


class InputPlan(Struct, frozen=True):
    """A job's inputs, divided into shards."""

    sources: list[Source]
    shards: list[Shard]
    size: int  # with compressed files at their likely size once decompressed
    left_out: list[str] = []  # hidden files, and those that describe the data
    notes: list[str] = []
