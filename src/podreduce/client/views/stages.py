"""The map, merge and reduce stages that a job has begun.

The status holds only the current stage, to stay small. The earlier ones are found in the records
of the plan and seal attempts that chose them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from podreduce.spec.migrations.attempt_history import infer_stages
from podreduce.spec.names import WORK_KINDS, WorkKind, function_name
from podreduce.spec.protocol import Details, NextStage, PassedStage
from podreduce.spec.status import JobStatus
from podreduce.workdir.history import AttemptRecord
from podreduce.workdir.stages import stage_number


class StageView(NamedTuple):
    """A stage of tasks and its progress, as the dashboard shows it."""

    number: int
    kind: WorkKind
    label: str
    tasks: int
    reused: int = 0  # tasks whose results came from the cache
    fused: Sequence[str] = ()  # its other functions: those that are fused, and those of branches
    round: int = 0
    done: int = 0  # including the reused tasks
    running: int = 0

    @property
    def functions(self) -> list[str]:
        return [function_name(self.kind, self.label), *self.fused]


def planned_stages(status: JobStatus, records: Sequence[AttemptRecord]) -> list[StageView]:
    """The stages in order, as they were planned. `JobView` adds their progress.

    `records` must be in order of start, so that a stage that was planned again replaces the old.
    """
    if (work := status.checkpoint.work) is None:
        assignments = (record.assignment for record in records)
        totals: dict[str, int] = {kind: count.total for kind, count in status.tasks.items()}
        return sorted(map(_view_of, infer_stages(assignments, totals, status.phase == "Succeeded")))
    stages: dict[int, StageView] = {}
    for record in records:
        details = record.details or Details()
        own = [PassedStage(record.next, details.functions)] if record.next else []
        for each in (*details.passed, *own):
            stages[each.stage.number] = _view_of(each.stage, fused=each.functions[1:])
    fused = list(stages[work.number].fused) if work.number in stages else []
    latest = StageView(
        work.number, work.kind, work.label, work.tasks, work.reused, fused, work.round
    )
    if not work.steps:
        stages = {stage.number: stage for stage in _of_one_step(status, stages)}
    stages[work.number] = latest
    return sorted(stages.values())


def _view_of(stage: NextStage, fused: Sequence[str] = ()) -> StageView:
    return StageView(
        stage.number, stage.kind, stage.label, stage.tasks, stage.reused, fused, stage.round
    )


def _of_one_step(status: JobStatus, recorded: dict[int, StageView]) -> Iterator[StageView]:
    """The status of a one-step job has all its stages, so they show even if the store is down."""
    for kind in WORK_KINDS:
        if count := status.tasks.get(kind):
            number = stage_number(0, kind)
            reused = recorded[number].reused if number in recorded else 0
            yield StageView(number, kind, "", count.total, reused)
