"""A MapReduceJob's `status`. With the pods, it is all that a new master needs to go on."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field, model_validator

from podreduce.errors import JobError
from podreduce.spec.base import Model
from podreduce.spec.setbacks import Setbacks

Phase = Literal[
    "Pending", "Planning", "Mapping", "Reducing", "Committing", "Succeeded", "Failed", "Suspended"
]

CHECKPOINT_VERSION = 1


class NewerCheckpoint(JobError):
    """A later podreduce wrote this status. Whoever meets this leaves the job as it is."""

    def __init__(self, version: int) -> None:
        super().__init__(
            "NewerCheckpoint",
            f"This job's checkpoint has version {version}, and this podreduce reads only up to "
            f"version {CHECKPOINT_VERSION}; upgrade podreduce",
        )


class StepShape(Model):
    maps: int
    """M."""
    reducers: int
    """R, or 0 for a map-only step."""


class Checkpoint(Model):
    version: int
    """Of this format."""
    image: str | None = None
    """The worker image, fixed at the start so that an upgrade does not change it mid-job."""
    steps: list[StepShape] = []
    """From the plan."""
    input_shards: list[int] = []
    """How many of the first step's map tasks read each input."""
    stage: int = 0
    """The position in: plan, map, seal, reduce, (seal, map...), commit, cleanup."""
    epoch: int = 0
    """Rises when the job goes back or is resumed. Attempts of earlier epochs are ignored."""
    manifests: list[str] = []
    """The pod UIDs of the plan and of each seal whose manifest counts."""
    done: str = ""
    """This stage's finished tasks, as ranges."""
    setbacks: Setbacks = {}
    """Attempts, back-off and memory of this stage's unfinished tasks that had trouble, packed."""
    timed: int = 0
    """How many of this stage's attempts `busySeconds` covers."""
    busy_seconds: float = 0
    """The time that this stage's successful attempts took, to tell stragglers by."""
    rewinds: int = 0
    """How often lost output has sent the job back."""
    blocked_since: float | None = None
    """Since when no pod has been able to start."""
    resumed: str = ""
    """The last value of the annotation `podreduce.io/resume` that was seen."""
    purging: bool = False
    """The job is being deleted, and its cleanup removes everything but the output."""
    cleaning_since: float | None = None
    """When the cleanup became due. Its time limits count from then."""


class Condition(Model):
    type: Literal["Complete", "Failed", "Suspended"]
    """As on a batch/v1 Job."""
    status: Literal["True", "False"]
    """Whether it holds."""
    reason: str
    """One word for programs."""
    message: str
    """A sentence for people."""
    last_transition_time: datetime
    """When it began."""


class FailedAttempt(Model):
    task: str
    """As `podreduce logs --task` takes it."""
    attempt: int
    """Counted from 0."""
    reason: str
    """The class of failure."""
    message: str
    """Its cause."""
    pod: str
    """The pod's name."""
    node: str | None = None
    """Where it ran."""
    time: datetime
    """When it ended."""


class JobStatus(Model):
    """How far the job is."""

    phase: Phase | None = None
    """What the job is doing."""
    message: str = ""
    """Why it failed, or why it waits."""
    conditions: list[Condition] = []
    """`Complete`, `Failed` or `Suspended`, for `kubectl wait`."""
    maps: str = ""
    """Finished and total map tasks, over all steps."""
    reduces: str = ""
    """Finished and total reduce tasks, over all steps."""
    retries: int | None = None
    """Attempts that failed or were lost."""
    duration: str = ""
    """How long it has run."""
    counters: dict[str, int] = {}
    """Provisional until their phase is sealed. About 70 fit here; `_SUCCESS` has them all."""
    warnings: list[str] = []
    """What looks like a mistake, though the job can go on."""
    failures: list[FailedAttempt] = []
    """The latest failed attempts, oldest first."""
    observed_generation: int | None = None
    """The version of the spec that this status answers."""
    start_time: datetime | None = None
    """When it started, or last went on after being suspended or failing."""
    completion_time: datetime | None = None
    """When it succeeded or failed."""
    checkpoint: Checkpoint = Field(default_factory=lambda: Checkpoint(version=CHECKPOINT_VERSION))
    """The master's own state."""

    @model_validator(mode="before")
    @classmethod
    def _is_of_a_known_version(cls, fields: Any) -> Any:
        match fields:
            case {"checkpoint": {"version": int(version)}} if version > CHECKPOINT_VERSION:
                raise NewerCheckpoint(version)
        return fields

    @property
    def ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def reason(self) -> str:
        """Of the current condition, such as `OutputExists`."""
        return self.conditions[0].reason if self.conditions else ""
