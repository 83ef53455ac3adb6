"""The retry state of each task that has failed, packed so that thousands fit in a status.

`scheduler/failures.py` has the policy that changes it.
"""

from itertools import accumulate, pairwise
from typing import Annotated, Any, NamedTuple

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from podreduce.spec.packing import pack, unpack


class RetryState(NamedTuple):
    """What the next attempt of a task needs to know, after an attempt that did not succeed."""

    attempt: int = 0  # the next attempt's number; failures of lower numbers have been recorded
    counted_failures: int = 0  # failures that count against `maxAttempts`
    not_before: float = 0  # the end of its backoff, in seconds since 1970
    memory: int = 0  # bytes for the next attempt, once one was killed for memory


_Columns = tuple[list[int], list[int], list[int], list[float], list[int]]


def _pack(states: dict[int, RetryState]) -> str:
    """The first column has the step from each index to the next. The others are the fields."""
    if not states:
        return ""
    indexes = sorted(states)
    steps = [index - previous for previous, index in pairwise([0, *indexes])]
    columns = [steps, *zip(*(states[index] for index in indexes), strict=True)]
    return pack(columns)


def _unpack(packed: Any) -> dict[int, RetryState]:
    if not isinstance(packed, str):
        return dict(packed)
    if not packed:
        return {}
    steps, *fields = unpack(packed, _Columns)
    return dict(
        zip(accumulate(steps), map(RetryState._make, zip(*fields, strict=True)), strict=True)
    )


RetryStates = Annotated[
    dict[int, RetryState],
    PlainValidator(_unpack),
    PlainSerializer(_pack),
    WithJsonSchema({"type": "string"}),
]
