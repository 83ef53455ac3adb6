"""The sizes of each step's partitions."""

import math
from statistics import median
from typing import NamedTuple

from podreduce.schedule.stages import Stage
from podreduce.spec.names import task_name
from podreduce.views.job import JobView

_MOST_COLUMNS = 128
_SKEWED_FROM = 2  # times the median


class Column(NamedTuple):
    task: str
    size: int | None  # None until its task has finished
    is_skewed: bool


class Partitions(NamedTuple):
    stage: Stage
    columns: list[Column]  # each shows the largest of `per_column` neighbours
    per_column: int
    known: int
    median: float
    largest: Column


def partitions(job: JobView) -> list[Partitions]:
    found = []
    for position, stage in job.work_stages.items():
        if stage.kind == "reduce" and (winners := job.winners(position)):
            found.append(_of_stage(stage, {a.index: a.count("input_bytes") for a in winners}))
    return found


def _of_stage(stage: Stage, sizes: dict[int, int]) -> Partitions:
    middle = median(sizes.values())
    per_column = math.ceil(stage.tasks / _MOST_COLUMNS)

    def largest_of(indexes: range) -> Column:
        index = max(indexes, key=lambda index: sizes.get(index, -1))
        task = task_name("reduce", stage.step, index)
        return Column(task, sizes.get(index), sizes.get(index, 0) > _SKEWED_FROM * middle)

    every = range(stage.tasks)
    columns = [largest_of(every[start : start + per_column]) for start in every[::per_column]]
    return Partitions(stage, columns, per_column, len(sizes), middle, largest_of(every))
