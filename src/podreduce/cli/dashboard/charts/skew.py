"""How evenly each step's records and bytes are spread over its reducers."""

import math
from statistics import median
from typing import Literal, NamedTuple

from podreduce.client.views.attempts import Outcome
from podreduce.client.views.job import JobView
from podreduce.client.views.stages import StageView
from podreduce.spec.names import task_name

_MOST_COLUMNS = 128
_SKEWED_FROM = 2  # times the median

Unit = Literal["records", "bytes"]


class Column(NamedTuple):
    """One column of the skew chart: the size of a reduce task's input."""

    task: str
    size: int | None  # None until its task has reported a size
    is_skewed: bool
    is_growing: bool


class Partitions(NamedTuple):
    """The skew chart of one reduce stage, in records or in bytes."""

    stage: StageView
    unit: Unit
    columns: list[Column]  # each shows the largest of `per_column` neighbours
    per_column: int
    finished: int
    median: float
    largest: Column


def partitions(job: JobView) -> list[Partitions]:
    """The charts of each reduce stage.

    That of records comes first, since compression hides a hot key whose values are alike.
    """
    found = []
    for stage in job.latest_stages:
        if stage.kind != "reduce":
            continue
        number = stage.number
        winners = job.winners(number)
        running = [
            a for a in job.own_attempts if a.stage == number and a.outcome is Outcome.RUNNING
        ]
        so_far = {a.index: a.records_read for a in sorted(running, key=lambda a: a.records_read)}
        records = {a.index: a.records_read for a in winners}
        if any((so_far | records).values()):
            found.append(_of_stage(stage, "records", records, so_far))
        if winners:
            found.append(
                _of_stage(stage, "bytes", {a.index: a.count("input_bytes") for a in winners}, {})
            )
    return found


def _of_stage(
    stage: StageView, unit: Unit, final: dict[int, int], so_far: dict[int, int]
) -> Partitions:
    sizes = so_far | final
    middle = median((final or sizes).values())
    per_column = math.ceil(stage.tasks / _MOST_COLUMNS)

    def largest_of(indexes: range) -> Column:
        index = max(indexes, key=lambda index: sizes.get(index, -1))
        is_skewed = sizes.get(index, 0) > _SKEWED_FROM * middle
        is_growing = index in sizes and index not in final
        return Column(
            task_name("reduce", stage.label, index), sizes.get(index), is_skewed, is_growing
        )

    every = range(stage.tasks)
    columns = [largest_of(every[start : start + per_column]) for start in every[::per_column]]
    return Partitions(stage, unit, columns, per_column, len(final), middle, largest_of(every))
