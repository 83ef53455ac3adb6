"""A task's sample of its output, from which the seal chooses the next step's total order."""

from msgspec import Struct

from podreduce.storage.documents import Document


class RankedPair(Struct, array_like=True):
    """One key in a sample."""

    rank: int  # a hash of the pair
    key: bytes  # packed
    times: int = 1  # how often the pair came
    position: bytes = b""  # the encoded key, or what `partition_by` makes of it


class StoredSample(Document, frozen=True, kw_only=True):
    """One task's sample of its keys."""

    pairs: list[RankedPair] = []
    limit: int = 0  # the task has left out no pair of a lower rank
