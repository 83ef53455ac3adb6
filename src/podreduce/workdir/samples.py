"""A task's sample of its output, from which the seal chooses the next step's total order."""

from msgspec import Struct

from podreduce.store.documents import Document


class RankedPair(Struct, array_like=True):
    rank: int  # a hash of the pair
    size: int
    times: int  # how often the pair came
    keys: list[tuple[bytes, float]]  # what the next step's map makes of it: encoded, with weights


class StoredSample(Document, frozen=True, kw_only=True):
    pairs: list[RankedPair] = []
    limit: int = 0  # the task has left out no pair of a lower rank
    # In place of `pairs`, from a map that does not tell which record gave which key.
    weighted: list[tuple[bytes, float]] = []
