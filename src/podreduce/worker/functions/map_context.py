"""What a map task is told besides its own records, for our own maps such as those of a join."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from podreduce.io.formats.records import Batch
from podreduce.job.joins import KeyKinds


@dataclass(frozen=True)
class MapContext:
    """Where a task's pairs lie among all that its map reads, and the other side of its join."""

    before: int = 0  # how many pairs earlier tasks read
    total: int = 0  # how many all tasks read
    right: Iterable[Batch] | None = None  # in a broadcast join: the whole right side
    replies: Iterable[Batch] = ()  # in a shuffle join: the matches of each of the task's pairs
    kinds: KeyKinds = field(default_factory=KeyKinds)  # a join adds those of the keys that it meets
    memory: int = 0  # the bytes that the map may use, beside the sort buffer
