"""What a job's functions have done and where their time went, for people to look at."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal, get_args

from msgspec import Struct

Activity = Literal["loading", "reading", "function", "shuffle", "writing", "waiting"]
ACTIVITIES: tuple[Activity, ...] = get_args(Activity)

_MOST_LINES = 8


class Metrics(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Of one function or step, in one attempt or summed over many."""

    tasks: int = 0  # that have finished
    reused_tasks: int = 0
    records_in: int = 0
    records_out: int = 0
    seconds: float = 0
    activities: dict[str, float] = {}  # those seconds, by `Activity`
    lines: dict[str, float] = {}  # and by the slowest of the user's lines, as `job.py:6 in words`
    peak_memory: int = 0  # of any one task

    @classmethod
    def total(cls, parts: Iterable["Metrics"]) -> "Metrics":
        parts = list(parts)
        return cls(
            tasks=sum(each.tasks for each in parts),
            reused_tasks=sum(each.reused_tasks for each in parts),
            records_in=sum(each.records_in for each in parts),
            records_out=sum(each.records_out for each in parts),
            seconds=round(sum(each.seconds for each in parts), 3),
            activities=_largest(each.activities for each in parts),
            lines=_largest(each.lines for each in parts),
            peak_memory=max((each.peak_memory for each in parts), default=0),
        )


def by_function(parts: Iterable[Mapping[str, Metrics]]) -> dict[str, Metrics]:
    """Adds up the metrics of each function."""
    lists: dict[str, list[Metrics]] = {}
    for part in parts:
        for function, metrics in part.items():
            lists.setdefault(function, []).append(metrics)
    return {function: Metrics.total(each) for function, each in lists.items()}


def _largest(parts: Iterable[Mapping[str, float]]) -> dict[str, float]:
    sums = Counter[str]()
    for part in parts:
        sums.update(part)
    return {name: round(seconds, 3) for name, seconds in sums.most_common(_MOST_LINES)}


class Position(Struct, frozen=True, omit_defaults=True):
    """How far a running attempt has got with the function that it is at."""

    function: str
    done: int  # records
    total: int = 0  # an estimate, or 0 if there is none
    replayed: int = 0  # those of `done` that came from a journal
    per_second: float = 0  # lately, without those


class StepTotals(Struct, frozen=True, omit_defaults=True):
    """One row of the table of a job's steps. A loop's row comes before those of its body."""

    name: str
    records_in: int = 0
    records_out: int | None = None  # None for a loop
    seconds: float = 0  # summed over its tasks
    tasks: int = 0
    reused_tasks: int = 0
    rounds: int = 0  # that a loop has finished
    depth: int = 0  # how many loops are around it
