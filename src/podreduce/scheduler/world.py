"""The scheduler's input (`World`) and its output (`Decision`). Times are seconds since 1970."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Self

from podreduce.errors import JobError
from podreduce.spec.names import TaskKind
from podreduce.spec.protocol import FIRST_SHARING_ATTEMPT, Assignment, Report
from podreduce.spec.status import JobStatus
from podreduce.spec.stops import AttemptId


class State(Enum):
    """How far an attempt's pod or process has got."""

    WAITING = auto()
    RUNNING = auto()
    ENDED = auto()  # its report says how; a lost pod has ended, as `Disrupted`


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Why an attempt cannot start, or cannot even be created."""

    message: str
    queued: bool = False  # it only waits its turn, behind a quota or other work
    needs_a_node: bool = False  # none fits it now, though an autoscaler may add one


@dataclass(frozen=True, slots=True, kw_only=True)
class Attempt:
    """One run of a task, as the master observes it.

    `index` is its task's position in the stage, and `number` tells the attempts of that task apart.
    """

    name: str
    uid: str
    kind: TaskKind
    stage: int
    epoch: int
    index: int
    number: int
    state: State
    node: str | None = None
    placed_at: float | None = None  # when it was given its node
    started_at: float | None = None
    ended_at: float | None = None
    report: Report = field(default_factory=Report)
    obstacle: Obstacle | None = None
    avoids_nodes: bool = False
    offered_at: float | None = None  # since when it has had calls to share
    leaving: bool = False  # already being removed, or gone

    @classmethod
    def of(cls, assignment: Assignment, uid: str, **fields: Any) -> Self:
        return cls(
            name=assignment.name,
            uid=uid,
            kind=assignment.kind,
            stage=assignment.stage,
            epoch=assignment.epoch,
            index=assignment.index,
            number=assignment.attempt,
            **fields,
        )

    @property
    def id(self) -> AttemptId:
        return AttemptId(self.epoch, self.stage, self.index, self.number)

    @property
    def is_sharing(self) -> bool:
        """Whether it is a backup that only takes some of its task's calls."""
        return self.number >= FIRST_SHARING_ATTEMPT and self.kind in ("map", "reduce")

    @property
    def live(self) -> bool:
        return self.state is not State.ENDED

    @property
    def succeeded(self) -> bool:
        return self.state is State.ENDED and self.report.failure is None


@dataclass(frozen=True, kw_only=True)
class Defaults:
    """The settings that come from where the job runs: the chart's values, or the local machine."""

    parallelism: int
    memory: int
    image: str | None = None
    backoff_seconds: float = 1  # after a task's first counted failure
    commit_seconds: float = 60  # for a deleted job's commit to end; then the purge finishes it
    wave_seconds: float = 5  # for new backups to run, before their task's offer counts again
    follow_ups: bool = True  # worth it where starting an attempt is slow
    # Before 1.34, Kubernetes says of a pod that is too large for any node that it waits for room.
    trusts_waits_for_room: bool = True


@dataclass(frozen=True, kw_only=True)
class World:
    """All that the master has observed about a job, apart from its spec and its status."""

    name: str
    uid: str
    defaults: Defaults
    attempts: Sequence[Attempt]
    namespace: str = ""  # empty for a local run
    outdated: frozenset[str] = frozenset()  # UIDs of unscheduled pods whose resources were edited
    refusal: Obstacle | None = None  # why the API server refused to create the last pod
    violation: JobError | None = None  # why this job may not run here at all
    deleted_at: float | None = None
    resume_token: str = ""  # a new value resumes a failed job


@dataclass(frozen=True)
class Launch:
    """An attempt to start, with hints on where to place it."""

    assignment: Assignment
    near: Mapping[str, str] = field(default_factory=dict)  # node labels to prefer
    avoid_nodes: Sequence[str] = ()
    disk: int = 0  # bytes to request


@dataclass(frozen=True, kw_only=True)
class Decision:
    """The result of one pass: the new status, and the attempts to start and to stop.

    The caller must store `status` before it acts on `stop`, and before it acts on `start` only if
    `store_first` is set. So it may delay a write that only shows progress, and decide again from
    the stored status: the attempts that made the progress are still there to be seen.
    """

    status: JobStatus
    store_first: bool
    start: Sequence[Launch]
    stop: Sequence[Attempt]  # end them if they live, and remove them
    wake_at: float | None  # decide again by then, even if nothing happens
    settled: bool  # ended and cleaned up; a deleted job may now go
    expired: bool  # its time to live is over: delete it
