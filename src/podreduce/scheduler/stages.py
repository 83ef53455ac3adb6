"""The stages of a job, as the master sees them.

The plan comes first and the cleanup last. Between them, each stage of maps, merges or reduces is
followed by its seal, and the last one by the commit. The master knows only the current stage: the
plan and each seal report the next.
"""

from typing import NamedTuple

from podreduce.spec.names import WORK_KINDS, TaskKind
from podreduce.spec.protocol import CLEANUP_STAGE, PLAN_STAGE
from podreduce.spec.status import Work


class Stage(NamedTuple):
    """A set of tasks that run together, as the master sees it. Numbers rise within an epoch.

    `workdir/stages.py` has the planner's fuller description, under the same number.
    """

    number: int
    kind: TaskKind
    label: str = ""
    tasks: int = 1
    round: int = 0

    @property
    def is_work(self) -> bool:
        """Whether its tasks are maps, merges or reduces. Any other stage has one task."""
        return self.kind in WORK_KINDS


PLAN = Stage(PLAN_STAGE, "plan")
CLEANUP = Stage(CLEANUP_STAGE, "cleanup")


def stage_at(number: int, kind: TaskKind, work: Work | None) -> Stage:
    if work and kind in WORK_KINDS:
        return stage_of(work)
    if work and kind == "seal":
        return Stage(number, kind, work.label, round=work.round)
    return Stage(number, kind)


def stage_of(work: Work) -> Stage:
    return Stage(work.number, work.kind, work.label, work.tasks, work.round)


def stage_after(work: Work) -> Stage:
    """The seal of that stage. The last stage has none, since the commit does that work too."""
    return stage_at(work.number + 1, "commit" if work.is_last else "seal", work)
