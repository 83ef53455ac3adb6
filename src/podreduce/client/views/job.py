"""A job as the command and the dashboard see it, wherever it runs."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from podreduce.client.views import advice
from podreduce.client.views.attempts import AttemptView, Outcome
from podreduce.client.views.diagnostics import Diagnostics, diagnostics_of
from podreduce.client.views.stages import StageView, planned_stages
from podreduce.errors import JobError
from podreduce.io.summary import Summary
from podreduce.scheduler import format_duration
from podreduce.spec.limits import REMEMBERED_ROUNDS
from podreduce.spec.names import WORK_KINDS
from podreduce.spec.ranges import IndexSet
from podreduce.spec.status import JobStatus
from podreduce.storage import StoreError

# The errors of a cluster or a store. A view shows their message instead of failing.
PROBLEMS = (JobError, StoreError)
START_LEFT_OUT = "[earlier lines left out]\n"  # of a log that only its pod has


def for_display(status: JobStatus, now: float, is_deleted: bool = False) -> JobStatus:
    """The status with its duration brought up to date, or with the phase `Deleting`.

    The operator stores a status only when something happens, and has no phase for a deletion.
    """
    changes: dict[str, str] = {}
    if is_deleted:
        changes = {"phase": "Deleting", "message": ""}
    elif status.start_time and not status.ended:
        changes = {"duration": format_duration(status.seconds_run(now))}
    return status.model_copy(update=changes)


@dataclass(frozen=True, kw_only=True)
class JobView:
    """A read-only view of a job and its attempts, whether it runs locally or on a cluster."""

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
    def diagnostics(self) -> Diagnostics:
        return diagnostics_of(self.status, self.summary)

    def next_steps(self, attempt: AttemptView | None = None) -> dict[str, str]:
        """Commands by their purpose, for the job or for one of its attempts."""
        steps = advice.after_failure(self.status, self.address) if self.has_working_data else {}
        if attempt is None or attempt.failure is None:
            return {} if attempt else steps
        choice = shlex.join(["--task", attempt.task, "--attempt", str(attempt.number)])
        reason = attempt.failure.reason if steps else ""  # only a failed job is replayed
        own = advice.about_attempt(self.address, reason, choice, choice)
        return own | {
            why: step for why, step in steps.items() if step.startswith("podreduce resume")
        }

    def failure_groups(self, *, before_resume: bool = False) -> list[list[AttemptView]]:
        """The failed attempts, grouped by reason and message, with the latest first."""
        groups = defaultdict(list)
        for attempt in sorted(self.attempts, key=lambda attempt: attempt.until, reverse=True):
            if attempt.went_wrong and attempt.failure and attempt.before_resume == before_resume:
                groups[attempt.failure.reason, attempt.failure.message].append(attempt)
        return list(groups.values())

    def siblings(self, attempt: AttemptView) -> list[AttemptView]:
        """The attempts of the same task. Seals and rounds share names, but not a stage."""
        return [
            each
            for each in self.attempts
            if each.task == attempt.task
            if each.stage == attempt.stage or not (each.kind == "seal" or each.round)
        ]

    @cached_property
    def stages(self) -> list[StageView]:
        """The map, merge and reduce stages, in order."""
        records = [each.record for each in self.attempts if each.record]
        return [self._with_progress(stage) for stage in planned_stages(self.status, records)]

    @cached_property
    def own_attempts(self) -> list[AttemptView]:
        """The attempts that can finish a task, which leaves out the backups that share one."""
        return [attempt for attempt in self.attempts if not attempt.is_sharing]

    @cached_property
    def _succeeded(self) -> dict[int | None, dict[int, AttemptView]]:
        by_stage = defaultdict[int | None, dict[int, AttemptView]](dict)
        for attempt in self.own_attempts:
            if attempt.outcome is Outcome.SUCCEEDED:
                by_stage[attempt.stage][attempt.index] = attempt
        return by_stage

    def winners(self, number: int) -> list[AttemptView]:
        """One successful attempt for each finished task of a stage, so that none counts twice."""
        return list(self._succeeded.get(number, {}).values())

    @property
    def has_forgotten_rounds(self) -> bool:
        """Whether a loop has had more tasks than the history still has attempts for."""
        counters = self.diagnostics.counters
        reused = sum(count for name, count in counters.items() if name.endswith(".reused_tasks"))
        ran = sum(count.done for count in self.status.tasks.values()) - reused
        recorded = sum(
            a.kind in WORK_KINDS for each in self._succeeded.values() for a in each.values()
        )
        has_many = any(n.endswith(".rounds") and c > REMEMBERED_ROUNDS for n, c in counters.items())
        return has_many and recorded < ran

    @cached_property
    def latest_stages(self) -> list[StageView]:
        """The stages, with only the latest round of each one that a loop repeats."""
        work = self.status.checkpoint.work
        latest = {
            (stage.label, stage.kind) if stage.round else stage.number: stage
            for stage in self.stages
            if not (stage.round and work and stage.number > work.number)
        }
        return list(latest.values())

    def _with_progress(self, stage: StageView) -> StageView:
        checkpoint, number = self.status.checkpoint, stage.number
        ran = {attempt.index for attempt in self.winners(number)}
        reused = stage.reused - sum(index < stage.reused for index in ran)  # the others were lost
        reached, work = checkpoint.revising or checkpoint, checkpoint.work
        if number == reached.stage and work:
            done = IndexSet.parse(reached.done)
            running = {
                attempt.index
                for attempt in self.own_attempts
                if attempt.outcome is Outcome.RUNNING and attempt.stage == number
            }
            return stage._replace(
                done=len(done),
                running=sum(index not in done for index in running),
                reused=min(reused, len(done)),
            )
        if self.status.phase == "Succeeded" or (work and number < work.number):
            finished = stage.tasks
        elif work is None:  # the status is of version 1
            finished = len(ran)
        elif number == work.number:  # it is being sealed, planned again or deleted
            so_far = self.status.tasks[work.kind].done
            finished = so_far - work.earlier[WORK_KINDS.index(work.kind)]
        else:
            finished = 0
        return stage._replace(done=finished, reused=min(reused, finished))
