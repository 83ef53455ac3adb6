"""A MapReduceJob's `status`. With the pods, it is all that a new master needs to continue."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import ConfigDict, Field, model_validator

from podreduce.errors import JobError
from podreduce.spec.base import Model
from podreduce.spec.migrations.checkpoint import from_version_1
from podreduce.spec.names import TaskKind, WorkKind
from podreduce.spec.retries import RetryStates

Phase = Literal[
    "Pending",
    "Planning",
    "Mapping",
    "Merging",
    "Reducing",
    "Committing",
    "Succeeded",
    "Failed",
    "Suspended",
]
ConditionType = Literal["Complete", "Failed", "Suspended"]
Holdup = Literal["Queued", "CannotStart", "Retrying"]

CHECKPOINT_VERSION = 2


class NewerCheckpoint(JobError):
    """A later podreduce wrote this status, so this one must leave the job as it is."""

    def __init__(self, version: int) -> None:
        super().__init__(
            "NewerCheckpoint",
            f"This job's checkpoint has version {version}, and this podreduce reads only up to "
            f"version {CHECKPOINT_VERSION}; upgrade podreduce",
        )


class TaskCount(Model):
    """How many tasks of one kind have finished, out of how many."""

    done: int
    """How many have finished."""
    total: int
    """How many there are, in the stages that are known so far."""

    def __str__(self) -> str:
        return f"{self.done}/{self.total}"


class Work(Model):
    """The latest stage of maps, merges or reduces, as a plan or a seal has reported it."""

    number: int
    """The stage's number. Its seal, or the commit, has the next."""
    kind: WorkKind
    """The kind of its tasks."""
    tasks: int
    """How many tasks it has."""
    label: str = ""
    """The label of the step that it begins with."""
    steps: str = ""
    """The steps that its tasks run."""
    round: int = 0
    """The round of its loop, from 1."""
    is_last: bool = False
    """Whether the commit follows it."""
    reused: int = 0
    """How many of its tasks came from the cache. They are numbered first."""
    largest_input: int = 0
    """The most bytes that one of its tasks reads."""
    input_shards: list[int] = []
    """How many of its other tasks read each input."""
    earlier: list[int] = [0, 0, 0]
    """The finished maps, merges and reduces of other stages."""
    later: list[int] = [0, 0, 0]
    """The maps, merges and reduces that other stages are known to need still."""


class LostResults(Model):
    """Results that a task found to be gone or damaged."""

    stage: int
    """The number of the stage that made them."""
    tasks: str = ""
    """The tasks that made them, as ranges. With none, the whole stage."""


class Condition(Model):
    """A state of the job that `kubectl wait` can wait for."""

    type: ConditionType
    """The job's state, named as on a batch/v1 Job."""
    status: Literal["True", "False"]
    """Whether the job is in that state."""
    reason: str
    """The cause as one word, for programs."""
    message: str
    """The cause as a sentence, for people."""
    last_transition_time: datetime
    """When the job entered that state."""


class FailedAttempt(Model):
    """An attempt that failed or was lost."""

    task: str
    """The task's name, as `podreduce logs --task` takes it."""
    attempt: int
    """The attempt's number, from 0. After a resume, the numbers continue."""
    reason: str
    """The class of failure, such as `UserError`."""
    message: str
    """What went wrong."""
    pod: str
    """The pod's name."""
    node: str | None = None
    """The node that the attempt ran on."""
    time: datetime
    """When the attempt ended."""
    before_resume: bool = False
    """Whether the job has been resumed since."""


class RevisionVerdict(Model):
    """Whether the code in `spec.revision` was accepted."""

    id: str
    """A digest of the `spec.revision` that this answers."""
    accepted: bool
    """Whether the job now has that code. If not, it is as it was."""
    message: str
    """What is kept and what runs again, or why the code was refused."""
    before_resume: bool = False
    """Whether the job has been resumed since."""

    @property
    def sentence(self) -> str:
        if self.accepted:
            return f"The new code was accepted: {self.message}"
        if self.before_resume:
            return f"Before the resume, new code was refused: {self.message}"
        return f"The new code was refused: {self.message}"

    def taken(self) -> str:
        """The message, or a `JobError` if the code was refused."""
        if not self.accepted:
            raise JobError(
                "CodeRefused", f"The change is refused, and the job is as it was. {self.message}"
            )
        return self.message


class SavedState(Model):
    """A job's state before a plan began to check its fixed code."""

    revision: str
    """A digest of the `spec.revision` that is being checked."""
    stage: int
    """The stage that the job had reached."""
    kind: TaskKind
    """The kind of that stage's tasks."""
    done: str
    """That stage's finished tasks."""
    condition: Condition
    """Why the job had stopped."""
    failures: list[FailedAttempt] = []
    """Its latest failed attempts."""
    retries: int = 0
    """How many attempts had failed."""
    start_time: datetime | None = None
    """When it had started."""
    earlier_seconds: float = 0
    """How long it had run before that."""


class Checkpoint(Model):
    """The scheduler's state. It holds only the current stage, however many steps the job has."""

    # The API server must not drop the fields of version 1 before they are migrated.
    model_config = ConfigDict(json_schema_extra={"x-kubernetes-preserve-unknown-fields": True})

    version: int
    """The version of the checkpoint's format."""
    image: str | None = None
    """The worker image, fixed by the plan so that an upgrade does not change it mid-job."""
    stage: int = 0
    """The current stage's number. The plan has 0, and within an epoch the numbers rise."""
    kind: TaskKind = "plan"
    """The kind of its tasks."""
    work: Work | None = None
    """The latest stage of maps, merges or reduces."""
    epoch: int = 0
    """A number that rises at each rewind or resume. Attempts of earlier epochs are ignored."""
    resumed_epoch: int = 0
    """The epoch in which the job was last resumed."""
    first_attempts: dict[str, int] = {}
    """By kind of task, the number of a task's first attempt in this epoch."""
    unused_attempts: dict[str, int] = {}
    """By kind of task, the lowest number above those of all attempts so far."""
    manifest: str = ""
    """The pod UID of the latest plan or seal that was accepted."""
    code: str = ""
    """The pod UID of the latest plan that was accepted, whose code the tasks run."""
    rerun: str = ""
    """The pod UID of the latest plan that accepted a `revision.rerun`, and has stored it."""
    loss: LostResults | None = None
    """Set while a plan finds out what must run again because results were lost."""
    revising: SavedState | None = None
    """Set while a plan checks `spec.revision`."""
    done: str = ""
    """This stage's finished tasks, as ranges."""
    retry_states: RetryStates = Field(default={}, alias="setbacks")
    """The attempts, backoff and memory of this stage's tasks that need a retry, packed."""
    stops: str = ""
    """The latest 5,000 attempts that the master stopped, each with the reason, packed."""
    timed: int = 0
    """How many of this stage's attempts `busySeconds` covers."""
    busy_seconds: float = 0
    """The time that this stage's successful attempts took. Stragglers are judged by it."""
    earlier_seconds: float = 0
    """How long the job ran before it was last resumed."""
    rewinds: int = 0
    """How often lost output has rewound the job since it last reached a new stage."""
    furthest: int = 0
    """The highest number of a stage that the job has reached."""
    blocked_since: float | None = None
    """The time since which no pod has been able to start, in seconds since 1970."""
    avoided_nodes: list[str] = []
    """The latest nodes on which a pod did not start or broke. New pods prefer other nodes."""
    is_resumed: bool = False
    """The job was resumed, and no plan has yet checked which finished tasks are valid."""
    resumed: str = ""
    """The last value of the annotation `podreduce.io/resume` that was seen."""
    purging: bool = False
    """The job is being deleted, and its cleanup removes everything but the output."""
    cleaning_since: float | None = None
    """When the cleanup became due. Its time limits count from then."""


class JobStatus(Model):
    """How far the job is."""

    phase: Phase | None = None
    """What the job is doing."""
    message: str = ""
    """Why the job failed, or why it waits."""
    holdup: Holdup | None = None
    """What holds up a running job, if anything does. `message` has the details."""
    conditions: list[Condition] = []
    """`Complete`, `Failed` or `Suspended`, for `kubectl wait`."""
    step: str = ""
    """The step that runs, with those that are fused to it. Empty for one step without a name."""
    round: int | None = None
    """The round that a loop is in, from 1. Of loops within loops, it is the outermost's."""
    tasks: dict[str, TaskCount] = {}
    """The numbers of `map`, `merge` and `reduce` tasks. Later stages add to the totals."""
    maps: str = ""
    """Finished and total map tasks, as text."""
    merges: str = ""
    """Finished and total merge tasks, if the job has any."""
    reduces: str = ""
    """Finished and total reduce tasks, as text."""
    retries: int | None = None
    """How many attempts failed or were lost."""
    duration: str = ""
    """How long the job has run, without the time that it was suspended or had failed."""
    counters: dict[str, int] = {}
    """The counters so far. About 70 fit here; `_SUCCESS` has them all, with their final values."""
    reuse: str = ""
    """How many of the latest stage's tasks came from the cache, and why the others did not."""
    repeats: list[str] = []
    """The latest reasons why tasks ran again through no fault of the job's code."""
    revision: RevisionVerdict | None = None
    """What became of `spec.revision`."""
    warnings: list[str] = []
    """What looks like a mistake, though the job can continue."""
    failures: list[FailedAttempt] = []
    """The latest failed attempts, oldest first."""
    operator_version: str = ""
    """The version of the operator that took the job."""
    observed_generation: int | None = None
    """The version of the spec that this status answers."""
    start_time: datetime | None = None
    """When the job started, or was last resumed."""
    completion_time: datetime | None = None
    """When the job succeeded or failed."""
    checkpoint: Checkpoint = Field(default_factory=lambda: Checkpoint(version=CHECKPOINT_VERSION))
    """What the operator needs to continue the job after a restart."""

    @model_validator(mode="before")
    @classmethod
    def _is_of_a_known_version(cls, fields: Any) -> Any:
        match fields:
            case {"checkpoint": {"version": int(version)}} if version > CHECKPOINT_VERSION:
                raise NewerCheckpoint(version)
            case {"checkpoint": {"version": 1}}:
                return from_version_1(fields)
        return fields

    @property
    def ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def current_failures(self) -> list[FailedAttempt]:
        return [failure for failure in self.failures if not failure.before_resume]

    def seconds_run(self, now: float) -> float:
        end = self.completion_time.timestamp() if self.completion_time else now
        since_start = max(0, end - self.start_time.timestamp()) if self.start_time else 0
        return self.checkpoint.earlier_seconds + since_start

    @property
    def reason(self) -> str:
        """The reason of the current condition, such as `OutputExists`."""
        return self.conditions[0].reason if self.conditions else ""


def read_status(fields: Mapping[str, Any]) -> JobStatus:
    """Reads a status for display, ignoring the fields that a later podreduce has added."""
    known = dict(fields)
    checkpoint = known.get("checkpoint", {})
    if checkpoint.get("version", 0) > CHECKPOINT_VERSION:
        known["checkpoint"] = {
            "version": CHECKPOINT_VERSION,
            "resumed": checkpoint.get("resumed", ""),
        }
    known["conditions"] = [
        c for c in known.get("conditions", []) if c.get("type") in get_args(ConditionType)
    ]
    words: dict[str, Any] = {name: known.pop(name) for name in ("phase", "holdup") if name in known}
    return JobStatus.model_validate(known, extra="ignore").model_copy(update=words)
