"""A job as the command and the dashboard see it, wherever it runs."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from podreduce.errors import JobError
from podreduce.outputs.success import Summary
from podreduce.schedule import format_duration
from podreduce.schedule.stages import Stage, stages_of
from podreduce.spec.ranges import IndexSet
from podreduce.spec.status import JobStatus
from podreduce.store import StoreError
from podreduce.views import advice
from podreduce.views.attempts import AttemptView, Outcome
from podreduce.views.findings import Findings, findings_of
from podreduce.workdir.layout import FIRST_MAP_STAGE

# What a cluster or a store can do wrong. A view shows its message.
PROBLEMS = (JobError, StoreError)
START_LEFT_OUT = "[earlier lines left out]\n"  # of a log that only its pod has


def as_seen(status: JobStatus, now: float, is_deleted: bool = False) -> JobStatus:
    """The operator stores a status only when something happens, and has no phase for a deletion."""
    changes: dict[str, str] = {}
    if is_deleted:
        changes = {"phase": "Deleting", "message": ""}
    elif status.start_time and not status.ended:
        changes = {"duration": format_duration(status.seconds_run(now))}
    return status.model_copy(update=changes)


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
    address: str = ""  # what a command takes to find the job
    summary: Summary | None = None  # if it has more than the status
    has_working_data: bool = True

    @property
    def findings(self) -> Findings:
        return findings_of(self.status, self.summary)

    def next_steps(self, attempt: AttemptView | None = None) -> dict[str, str]:
        """Commands by their purpose, for the job or for one of its attempts."""
        steps = advice.after_failure(self.status, self.address) if self.has_working_data else {}
        if attempt is None or attempt.failure is None:
            return {} if attempt else steps
        choice = shlex.join(["--task", attempt.task, "--attempt", str(attempt.number)])
        reason = attempt.failure.reason if steps else ""  # only a failed job is replayed
        own = advice.about_attempt(self.address, reason, choice, choice)
        return own | dict(list(steps.items())[-1:])

    def failure_groups(self) -> list[list[AttemptView]]:
        """Attempts that failed in the same words, the latest first."""
        groups = defaultdict(list)
        for attempt in sorted(self.attempts, key=lambda attempt: attempt.until, reverse=True):
            if attempt.went_wrong and attempt.failure:
                groups[attempt.failure.reason, attempt.failure.message].append(attempt)
        return list(groups.values())

    def siblings(self, attempt: AttemptView) -> list[AttemptView]:
        """The attempts of the same task. A step's seals share a name, but not a stage."""
        return [
            each
            for each in self.attempts
            if each.task == attempt.task and (each.kind != "seal" or each.stage == attempt.stage)
        ]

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
        if checkpoint.purging:  # which has moved the checkpoint on to the cleanup
            done_then = self._done_before_deletion(position, stage)
            return StageProgress(stage, done_then, 0, min(reused, done_then))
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

    def _done_before_deletion(self, position: int, stage: Stage) -> int:
        status = self.status
        fraction = {"map": status.maps, "merge": status.merges}.get(stage.kind, status.reduces)
        earlier = (
            s for at, s in self.work_stages.items() if at < position and s.kind == stage.kind
        )
        left = int(fraction.partition("/")[0] or 0) - sum(each.tasks for each in earlier)
        return max(0, min(left, stage.tasks))
