"""What a map knows of its task's place in the stage, for `numbered`, `shuffled` and `join`."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from podreduce.io.formats.records import Batch
from podreduce.job.joins import KeyKinds
from podreduce.job.step import Pair


@dataclass(frozen=True)
class MapPosition:
    """What a task is told besides its own pairs."""

    before: int = 0  # the pairs that earlier tasks have
    total: int = 0
    right: Iterable[Batch] | None = None  # a join's, if it is small
    replies: Iterable[Pair] = ()  # if not, one for each pair
    kinds: KeyKinds = field(default_factory=KeyKinds)  # a join notes its keys' here
    position: int = 0  # the task's own, among those of its stage
