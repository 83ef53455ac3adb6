"""The stages of a job whose status and attempt records are of version 1.

Later releases record each stage when a plan or a seal chooses it. Version 1 recorded only the
attempts, and the total number of tasks of each kind, so its stages are inferred from those.
"""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from podreduce.spec.names import WORK_KINDS
from podreduce.spec.protocol import Assignment, NextStage


def infer_stages(
    assignments: Iterable[Assignment], totals: Mapping[str, int], has_succeeded: bool
) -> list[NextStage]:
    """`totals` has the number of the job's tasks of each kind."""
    stages: dict[int, NextStage] = {}
    for task in sorted(assignments, key=lambda task: task.index):
        for kind in WORK_KINDS:
            if task.kind == kind:
                stages[task.stage] = NextStage(task.stage, kind, task.index + 1, task.step_label)
    # Tasks that left no record are added to the last stage of their kind.
    for name, total in totals.items():
        alike = [stage for stage in stages.values() if stage.kind == name]
        if alike and (has_succeeded or len(alike) == 1):
            last = max(alike, key=lambda stage: stage.number)
            missing = total - sum(stage.tasks for stage in alike)
            stages[last.number] = replace(last, tasks=last.tasks + max(0, missing))
    return list(stages.values())
