"""Why the master stopped attempts. From the inside, being stopped looks like being lost."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from podreduce.spec.packing import pack, unpack

_MOST_REMEMBERED = 5000  # one suspension of a job at the greatest parallelism


class StopReason(StrEnum):
    BEATEN = "Beaten"
    MADE_WAY = "MadeWay"
    STUCK = "Stuck"
    NO_NODE = "NoNode"
    PARALLELISM = "Parallelism"
    RESIZED = "Resized"
    SUSPENDED = "Suspended"
    WENT_BACK = "WentBack"
    JOB_FAILED = "JobFailed"
    DELETED = "Deleted"


class AttemptId(NamedTuple):
    epoch: int
    stage: int
    task: int
    number: int


Stops = dict[AttemptId, str]  # a later podreduce may know more reasons
_Columns = tuple[list[int], list[int], list[int], list[int], list[str]]


def unpack_stops(packed: str) -> Stops:
    if not packed:
        return {}
    return {AttemptId(*row[:4]): row[4] for row in zip(*unpack(packed, _Columns), strict=True)}


def with_stops(packed: str, stops: Mapping[AttemptId, StopReason]) -> str:
    """An attempt keeps the reason for which it was first stopped."""
    known = unpack_stops(packed)
    rows = [(*attempt, reason) for attempt, reason in (known | {**stops} | known).items()]
    return pack(list(zip(*rows[-_MOST_REMEMBERED:], strict=True)))
