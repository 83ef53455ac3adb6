"""The stage that a checkpoint stands at. The plan and the seals choose them, one at a time."""

from typing import NamedTuple

from podreduce.spec.names import WORK_KINDS, TaskKind
from podreduce.spec.protocol import CLEANUP_STAGE, PLAN_STAGE
from podreduce.spec.status import Work


class Stage(NamedTuple):
    position: int
    kind: TaskKind
    label: str = ""
    tasks: int = 1
    round: int = 0

    @property
    def is_work(self) -> bool:
        return self.kind in WORK_KINDS


PLAN = Stage(PLAN_STAGE, "plan")
CLEANUP = Stage(CLEANUP_STAGE, "cleanup")


def stage_at(position: int, kind: TaskKind, work: Work | None) -> Stage:
    if work and kind in WORK_KINDS:
        return stage_of(work)
    if work and kind == "seal":
        return Stage(position, kind, work.label, round=work.round)
    return Stage(position, kind)


def stage_of(work: Work) -> Stage:
    return Stage(work.number, work.kind, work.label, work.tasks, work.round)


def stage_after(work: Work) -> Stage:
    """The commit seals the last tasks itself."""
    return stage_at(work.number + 1, "commit" if work.is_last else "seal", work)
