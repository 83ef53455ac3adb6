"""One pass's working copy of a job, and the moves that the policies make with it."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any, Literal

from podreduce.schedule.stages import Stage, stages_of
from podreduce.schedule.world import Attempt, World
from podreduce.spec.job import JobSpec
from podreduce.spec.pod import Resources
from podreduce.spec.protocol import clipped
from podreduce.spec.quantity import to_bytes
from podreduce.spec.ranges import IndexSet
from podreduce.spec.setbacks import Setback
from podreduce.spec.status import Condition, JobStatus

_NO_SETBACK = Setback()
_MOST_WARNINGS = 3


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)


class JobState:
    """Lists in the status are replaced, never changed in place: the caller's copy shares them."""

    def __init__(self, spec: JobSpec, status: JobStatus, world: World, now: float) -> None:
        self.spec = spec
        self.world = world
        self.now = now
        self.checkpoint = status.checkpoint.model_copy(
            update={"setbacks": dict(status.checkpoint.setbacks)}
        )
        self.status = status.model_copy(update={"checkpoint": self.checkpoint})
        self.stages = stages_of(self.checkpoint.steps)
        self.done = IndexSet.parse(self.checkpoint.done)
        self.scratch = spec.scratch_folder(world.uid)
        self.wake_at: float | None = None
        self._attempts: dict[tuple[int, int], list[Attempt]] = defaultdict(list)
        self._live: dict[tuple[int, int, int], list[Attempt]] = {}
        for attempt in world.attempts:
            self._attempts[attempt.epoch, attempt.stage].append(attempt)

    @property
    def stage(self) -> Stage:
        return self.stages[self.checkpoint.stage]

    @property
    def parallelism(self) -> int:
        return self.spec.parallelism or self.world.defaults.parallelism

    @property
    def is_cleaning(self) -> bool:
        return self.stage.kind == "cleanup"

    @property
    def wants_attempts(self) -> bool:
        if self.is_cleaning:
            return not self.done
        return self.status.phase not in ("Failed", "Suspended")

    def attempts_of(self, stage: int) -> list[Attempt]:
        return self._attempts[self.checkpoint.epoch, stage]

    def current_attempts(self) -> list[Attempt]:
        return self.attempts_of(self.checkpoint.stage)

    def live_attempts(self) -> list[Attempt]:
        """Those that could still finish a task."""
        # Worked out once: the policies ask often, and a pass moves on only by finishing tasks.
        position = (self.checkpoint.epoch, self.checkpoint.stage, len(self.done))
        if position not in self._live:
            attempts = self.current_attempts()
            self._live[position] = [a for a in attempts if a.live and a.index not in self.done]
        return self._live[position]

    def setback(self, index: int) -> Setback:
        return self.checkpoint.setbacks.get(index, _NO_SETBACK)

    def note_setback(self, attempt: Attempt, **changes: Any) -> None:
        earlier = self.setback(attempt.index)
        following = max(earlier.attempt, attempt.number + 1)
        self.checkpoint.setbacks[attempt.index] = earlier._replace(attempt=following, **changes)

    def base_memory(self) -> int:
        """This stage's memory limit, before any doubling."""
        resources = self.spec.resources_for(self.stage.kind)
        return _memory_limit(resources, self.world.defaults.memory)

    def enter_stage(self, stage: int, done: IndexSet | None = None) -> None:
        self.done = done or IndexSet()
        self.checkpoint.stage = stage
        self.checkpoint.setbacks = {}
        self.checkpoint.timed, self.checkpoint.busy_seconds = 0, 0
        self.checkpoint.blocked_since = None
        self.checkpoint.cleaning_since = self.now if self.is_cleaning else None

    def has_passed(self, moment: float) -> bool:
        """If not, the master is woken when it has."""
        if self.now >= moment:
            return True
        self.wake_at = moment if self.wake_at is None else min(self.wake_at, moment)
        return False

    def warn(self, message: str) -> None:
        message = clipped(message)
        if message not in self.status.warnings:
            self.status.warnings = [*self.status.warnings, message][-_MOST_WARNINGS:]

    def abandon_cleanup(self) -> None:
        """Leftovers are better than a job that never ends."""
        self.done.add(0)
        self.warn(f"The cleanup did not finish, so working data may be left in {self.scratch}")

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
        self.declare(condition, reason, message)

    def declare(
        self, condition: Literal["Complete", "Failed", "Suspended"], reason: str, message: str
    ) -> None:
        self.status.message = message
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
