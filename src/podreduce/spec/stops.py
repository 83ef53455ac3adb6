"""The record of why the master stopped attempts, which cannot tell that from losing their pods."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from podreduce.spec.packing import pack, unpack

_MOST_REMEMBERED = 5000  # one suspension of a job at the greatest parallelism


class StopReason(StrEnum):
    """Why the master stopped a live attempt."""

    BEATEN = "Beaten"  # another attempt finished the task first
    MADE_WAY = "MadeWay"  # only in the checkpoints of release 0.2
    STUCK = "Stuck"  # its pod did not start on its node
    NO_NODE = "NoNode"  # its pod could not be scheduled while it avoided some nodes
    PARALLELISM = "Parallelism"  # `parallelism` was lowered
    RESIZED = "Resized"  # its resources were edited while it waited for a node
    SUSPENDED = "Suspended"
    WENT_BACK = "WentBack"  # a new epoch began
    JOB_FAILED = "JobFailed"
    DELETED = "Deleted"


class AttemptId(NamedTuple):
    """What identifies an attempt within its job."""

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
    """Adds `stops` to the packed record. An attempt keeps the first reason that it was given."""
    known = unpack_stops(packed)
    rows = [(*attempt, reason) for attempt, reason in (known | {**stops} | known).items()]
    return pack(list(zip(*rows[-_MOST_REMEMBERED:], strict=True)))
