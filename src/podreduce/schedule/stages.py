"""The order of a job's tasks: plan, map, seal, reduce, (seal, map...), commit, cleanup."""

from collections.abc import Sequence
from typing import NamedTuple

from podreduce.spec.names import TaskKind
from podreduce.spec.status import StepShape


class Stage(NamedTuple):
    kind: TaskKind
    step: int = 0
    tasks: int = 1

    @property
    def is_work(self) -> bool:
        """Work stages have the odd positions. Each reads the manifest of the stage before it."""
        return self.kind in ("map", "reduce")


def stages_of(steps: Sequence[StepShape]) -> list[Stage]:
    stages = [Stage("plan")]
    for step, shape in enumerate(steps):
        stages += [Stage("map", step, shape.maps), Stage("seal", step)]
        if shape.reducers:
            stages += [Stage("reduce", step, shape.reducers), Stage("seal", step)]
    if steps:
        stages[-1] = Stage("commit")  # which seals the last tasks itself
    return [*stages, Stage("cleanup")]
