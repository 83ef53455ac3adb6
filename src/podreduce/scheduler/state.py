"""The working copy of a job that the policies read and change during one pass."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any, Literal

from podreduce.common.messages import shortened
from podreduce.scheduler.stages import Stage, stage_after, stage_at
from podreduce.scheduler.world import Attempt, State, World
from podreduce.spec.job import JobSpec
from podreduce.spec.pod import Resources
from podreduce.spec.protocol import MESSAGE_BYTES
from podreduce.spec.quantity import to_bytes
from podreduce.spec.ranges import IndexSet
from podreduce.spec.retries import RetryState
from podreduce.spec.status import Condition, ConditionType, JobStatus, Work

ABANDONED = "The cleanup did not finish"

_MOST_WARNINGS = 3
_MOST_REPEATS = 3
_REPEAT_BYTES = 400


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)


class JobState:
    """A job's spec and attempts, with a copy of its status that becomes the pass's result.

    The copy is shallow, so lists in the status are replaced and never changed in place.
    """

    def __init__(self, spec: JobSpec, status: JobStatus, world: World, now: float) -> None:
        self.spec = spec
        self.world = world
        self.now = now
        self.checkpoint = status.checkpoint.model_copy(
            update={"retry_states": dict(status.checkpoint.retry_states)}
        )
        self.status = status.model_copy(update={"checkpoint": self.checkpoint})
        self.stage = stage_at(self.checkpoint.stage, self.checkpoint.kind, self.checkpoint.work)
        self.done = IndexSet.parse(self.checkpoint.done)
        self.scratch = spec.scratch_folder(world.uid)
        self.wake_at: float | None = None
        self._attempts: dict[tuple[int, int], list[Attempt]] = defaultdict(list)
        self._live: dict[tuple[int, int, int], list[Attempt]] = {}
        # Backups that share a task's calls never finish it, so only `sharing.py` looks at them.
        for attempt in (each for each in world.attempts if not each.is_sharing):
            self._attempts[attempt.epoch, attempt.stage].append(attempt)
            self.reserve_attempt_number(attempt.kind, attempt.number)

    @property
    def work(self) -> Work:
        """The latest stage of maps, merges or reduces. There is none until the plan has ended."""
        assert self.checkpoint.work
        return self.checkpoint.work

    @property
    def next_stage(self) -> Stage:
        """The seal or the commit that follows the current tasks."""
        return stage_after(self.work)

    @property
    def parallelism(self) -> int:
        return self.parallelism_of(self.stage)

    def parallelism_of(self, stage: Stage) -> int:
        return self.spec.parallelism_for(stage.kind, stage.label) or self.world.defaults.parallelism

    @property
    def is_cleaning(self) -> bool:
        return self.stage.kind == "cleanup"

    @property
    def wants_attempts(self) -> bool:
        if self.is_cleaning:
            return not self.done
        return self.status.phase not in ("Failed", "Suspended")

    @property
    def is_running(self) -> bool:
        return any(attempt.state is State.RUNNING for attempt in self.live_attempts())

    def attempts_of(self, stage: Stage) -> list[Attempt]:
        return self._attempts[self.checkpoint.epoch, stage.number]

    def current_attempts(self) -> list[Attempt]:
        return self.attempts_of(self.stage)

    def live_attempts(self) -> list[Attempt]:
        """The attempts that could still finish a task of the current stage."""
        # The policies ask often. Within one pass, the answer changes only when a task finishes.
        position = (self.checkpoint.epoch, self.checkpoint.stage, len(self.done))
        if position not in self._live:
            attempts = self.current_attempts()
            self._live[position] = [a for a in attempts if a.live and a.index not in self.done]
        return self._live[position]

    def retry_state(self, index: int) -> RetryState:
        return self.checkpoint.retry_states.get(index) or RetryState(self.first_attempt)

    @property
    def first_attempt(self) -> int:
        """The number of a task's first attempt in this epoch.

        Numbers continue from one epoch to the next, so that no two attempts of a task share one.
        """
        return self.checkpoint.first_attempts.get(self.stage.kind, 0)

    def reserve_attempt_number(self, kind: str, number: int) -> None:
        if number >= (unused := self.checkpoint.unused_attempts).get(kind, 0):
            self.checkpoint.unused_attempts = unused | {kind: number + 1}

    def update_retry_state(self, attempt: Attempt, **changes: Any) -> None:
        """Advances the task's next attempt number past `attempt`, and applies `changes`.

        The new number also marks `attempt` as recorded, so that its end is not counted twice.
        """
        earlier = self.retry_state(attempt.index)
        following = max(earlier.attempt, attempt.number + 1)
        self.checkpoint.retry_states[attempt.index] = earlier._replace(attempt=following, **changes)

    def base_memory(self) -> int:
        """This stage's memory limit, before any doubling."""
        resources = self.spec.resources_for(self.stage.kind, self.stage.label)
        return _memory_limit(resources, self.world.defaults.memory)

    def enter_stage(self, stage: Stage, done: IndexSet | None = None) -> None:
        self.done = done or IndexSet()
        self.stage, self.checkpoint.stage, self.checkpoint.kind = stage, stage.number, stage.kind
        self.checkpoint.retry_states = {}
        self.checkpoint.timed, self.checkpoint.busy_seconds = 0, 0
        self.checkpoint.blocked_since = None
        self.checkpoint.cleaning_since = self.now if self.is_cleaning else None

    def start_epoch_at(self, stage: Stage, done: IndexSet | None = None) -> None:
        """Enters `stage` in a new epoch, in which all attempts so far are ignored.

        `done` holds the tasks of that stage that need not run again.
        """
        self.checkpoint.epoch += 1
        self.checkpoint.first_attempts = self.checkpoint.unused_attempts
        self.enter_stage(stage, done)

    def stop_the_clock(self) -> None:
        self.checkpoint.earlier_seconds = round(self.status.seconds_run(self.now))
        self.status.start_time = None

    def set_pending(self) -> None:
        """Makes a new, failed or suspended job active, and starts its clock."""
        self.stop_the_clock()
        self.status.phase = "Pending"
        self.status.conditions = []
        self.status.start_time, self.status.completion_time = as_datetime(self.now), None

    def has_passed(self, moment: float) -> bool:
        return self.now >= moment

    def set_timer(self, moment: float) -> None:
        """Ask for another pass at `moment`, if that is still to come."""
        if not self.has_passed(moment):
            self.wake_at = moment if self.wake_at is None else min(self.wake_at, moment)

    def warn(self, message: str) -> None:
        message = shortened(message, MESSAGE_BYTES)
        if message not in self.status.warnings:
            self.status.warnings = [*self.status.warnings, message][-_MOST_WARNINGS:]

    def note_repeat(self, message: str) -> None:
        """Tells the user that tasks run again, since their calls may cost money."""
        message = shortened(message, _REPEAT_BYTES)
        if message not in self.status.repeats:
            self.status.repeats = [*self.status.repeats, message][-_MOST_REPEATS:]

    def abandon_cleanup(self) -> None:
        """Marks the cleanup as done, since leftover data is better than a job that never ends."""
        self.done.add(0)
        folders = " and ".join(filter(None, [self.scratch, self.spec.storage.staged]))
        self.warn(f"{ABANDONED}, so working data may be left in {folders}")

    def succeed(self) -> None:
        self._end("Succeeded", "Complete", "Succeeded", f"The output is in {self.spec.output.path}")

    def fail(self, reason: str, message: str) -> None:
        self._end("Failed", "Failed", reason, message)

    def _end(
        self,
        phase: Literal["Succeeded", "Failed"],
        condition: Literal["Complete", "Failed"],
        reason: str,
        message: str,
    ) -> None:
        self.status.phase = phase
        self.status.completion_time = as_datetime(self.now)
        self.set_condition(condition, reason, message)

    def set_condition(self, condition: ConditionType, reason: str, message: str) -> None:
        self.status.message, self.status.holdup = message, None
        self.status.conditions = [
            Condition(
                type=condition,
                status="True",
                reason=reason,
                message=message,
                last_transition_time=as_datetime(self.now),
            )
        ]


def _memory_limit(resources: Resources, default: int) -> int:
    if "memory" in resources.limits:
        return to_bytes(resources.limits["memory"])
    return max(default, to_bytes(resources.requests.get("memory", 0)))
