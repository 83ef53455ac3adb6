"""The order of a job's tasks: plan, map, seal, (merge, seal), reduce, ..., commit, cleanup."""

from collections.abc import Sequence
from typing import NamedTuple

from podreduce.spec.names import WORK_KINDS, TaskKind
from podreduce.spec.status import StepShape


class Stage(NamedTuple):
    """Its links are the positions of other stages."""

    position: int
    kind: TaskKind
    step: int
    tasks: int
    reads: int | None  # the plan or seal whose manifest its tasks read
    goes_back_to: int | None  # the stage that made its input, and runs again if that is lost

    @property
    def is_work(self) -> bool:
        return self.kind in WORK_KINDS

    @property
    def writes_manifest(self) -> bool:
        return self.kind in ("plan", "seal")


def stages_of(steps: Sequence[StepShape]) -> list[Stage]:
    stages: list[Stage] = []
    reads = goes_back_to = None
    for position, (kind, step, tasks) in enumerate(_in_order(steps)):
        stages.append(stage := Stage(position, kind, step, tasks, reads, goes_back_to))
        if stage.writes_manifest:
            reads = position
        elif stage.is_work:
            goes_back_to = position
    return stages


def manifests_before(stage: Stage, stages: Sequence[Stage]) -> int:
    """How many manifests have been written by the time that `stage` begins."""
    return 0 if stage.reads is None else 1 + manifests_before(stages[stage.reads], stages)


def _in_order(steps: Sequence[StepShape]) -> list[tuple[TaskKind, int, int]]:
    order: list[tuple[TaskKind, int, int]] = [("plan", 0, 1)]
    for step, shape in enumerate(steps):
        order += [("map", step, shape.maps), ("seal", step, 1)]
        if shape.reducers:
            order += [("merge", step, shape.merges), ("seal", step, 1)] if shape.merges else []
            order += [("reduce", step, shape.reducers), ("seal", step, 1)]
    if steps:
        order[-1] = ("commit", 0, 1)  # the commit seals the last tasks itself
    return [*order, ("cleanup", 0, 1)]
