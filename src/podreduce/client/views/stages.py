"""A job's stages so far. The status holds only the latest, so attempts' records tell the rest."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from podreduce.spec.names import WORK_KINDS, WorkKind, function_name
from podreduce.spec.protocol import Details, PassedStage
from podreduce.spec.status import JobStatus
from podreduce.workdir.history import AttemptRecord
from podreduce.workdir.stages import stage_number


class StageView(NamedTuple):
    position: int
    kind: WorkKind
    label: str
    tasks: int
    reused: int = 0
    fused: Sequence[str] = ()  # the functions that its tasks run after their own
    round: int = 0

    @property
    def functions(self) -> list[str]:
        return [function_name(self.kind, self.label), *self.fused]


def stages_of(status: JobStatus, records: Sequence[AttemptRecord]) -> dict[int, StageView]:
    """By position. `records` are in order of start, so a stage that was chosen again is new."""
    work, stages = status.checkpoint.work, dict[int, StageView]()
    if work is None:
        return dict(sorted(_of_version_1(status, records).items()))
    for record in records:
        details = record.details or Details()
        own = [PassedStage(record.next, details.functions)] if record.next else []
        for each in (*details.passed, *own):
            chosen, fused = each.stage, each.functions[1:]
            number, tasks = chosen.number, chosen.tasks
            stages[number] = StageView(
                number, chosen.kind, chosen.label, tasks, chosen.reused, fused, chosen.round
            )
    fused = list(stages[work.number].fused) if work.number in stages else []
    latest = StageView(
        work.number, work.kind, work.label, work.tasks, work.reused, fused, work.round
    )
    if not work.steps:
        stages = {stage.position: stage for stage in _of_one_step(status, stages)}
    return dict(sorted((stages | {work.number: latest}).items()))


def _of_one_step(status: JobStatus, recorded: dict[int, StageView]) -> Iterator[StageView]:
    """The status tells them all, also when the store cannot be read."""
    for kind in WORK_KINDS:
        if count := status.tasks.get(kind):
            number = stage_number(0, kind)
            reused = recorded[number].reused if number in recorded else 0
            yield StageView(number, kind, "", count.total, reused)


def _of_version_1(status: JobStatus, records: Iterable[AttemptRecord]) -> dict[int, StageView]:
    """Those records do not say how many tasks a stage had."""
    stages: dict[int, StageView] = {}
    for task in sorted((record.assignment for record in records), key=lambda task: task.index):
        for kind in WORK_KINDS:
            if task.kind == kind:
                stages[task.stage] = StageView(task.stage, kind, task.step_label, task.index + 1)
    for name, count in status.tasks.items():
        if alike := [stage for stage in stages.values() if stage.kind == name]:
            last = max(alike)
            if status.phase == "Succeeded" or len(alike) == 1:
                missing = count.total - sum(stage.tasks for stage in alike)
                stages[last.position] = last._replace(tasks=last.tasks + max(0, missing))
    return stages
