"""A job as the command and the dashboard see it, wherever it runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from podreduce.errors import JobError
from podreduce.schedule.stages import Stage, stages_of
from podreduce.spec.ranges import IndexSet
from podreduce.spec.status import JobStatus
from podreduce.store import StoreError
from podreduce.views.attempts import AttemptView, Outcome
from podreduce.workdir.layout import FIRST_MAP_STAGE

# What a cluster or a store can do wrong. A view shows its message.
PROBLEMS = (JobError, StoreError)


class StageProgress(NamedTuple):
    stage: Stage
    done: int
    running: int
    reused: int = 0  # of those that are done


@dataclass(frozen=True, kw_only=True)
class JobView:
    name: str
    output: str
    status: JobStatus
    attempts: Sequence[AttemptView]  # by start time
    read_log: Callable[[AttemptView], str]
    named_outputs: Mapping[str, str] = field(default_factory=dict)
    note: str = ""  # why this picture may be incomplete

    @cached_property
    def work_stages(self) -> dict[int, Stage]:
        """The map, merge and reduce stages, by position."""
        stages = stages_of(self.status.checkpoint.steps)
        return {stage.position: stage for stage in stages if stage.is_work}

    def winners(self, position: int) -> list[AttemptView]:
        """One successful attempt for each finished task of a stage, so that none counts twice."""
        succeeded = (a for a in self.attempts if a.outcome is Outcome.SUCCEEDED)
        return list({a.index: a for a in succeeded if a.stage == position}.values())

    def progress(self) -> list[StageProgress]:
        return [self._progress(position, stage) for position, stage in self.work_stages.items()]

    def _progress(self, position: int, stage: Stage) -> StageProgress:
        checkpoint = self.status.checkpoint
        reached, reused = checkpoint.revising or checkpoint, 0
        if position == FIRST_MAP_STAGE and checkpoint.reused:
            ran = {attempt.index for attempt in self.winners(position)}  # their entries were lost
            reused = checkpoint.reused - sum(index < checkpoint.reused for index in ran)
        if position != reached.stage:
            return StageProgress(stage, stage.tasks if position < reached.stage else 0, 0, reused)
        done = IndexSet.parse(reached.done)
        running = {
            attempt.index
            for attempt in self.attempts
            if attempt.outcome is Outcome.RUNNING and attempt.stage == position
        }
        return StageProgress(
            stage, len(done), sum(index not in done for index in running), min(reused, len(done))
        )
