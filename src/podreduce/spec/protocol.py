"""What the master tells an attempt, and what the attempt reports back.

The two never talk directly. An attempt finds its `Assignment` in its environment, and leaves its
`Report` in its pod's termination message. That message is small, so a report is clipped to fit. It
comes from a pod that ran users' code, so every field that the master reads has bounds.
"""

import hashlib
from enum import StrEnum
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from podreduce.common.messages import encodable, shortened
from podreduce.spec import limits, ranges
from podreduce.spec.metrics import Metrics
from podreduce.spec.names import TaskKind, WorkKind, default_label, function_name, task_name
from podreduce.spec.stops import AttemptId

# An attempt's environment. The spec is in PODREDUCE_SPEC_0, _1...: one variable holds 128 KiB.
ASSIGNMENT_VARIABLE = "PODREDUCE_ASSIGNMENT"
SPEC_VARIABLE = "PODREDUCE_SPEC_{}"
UID_VARIABLE = "PODREDUCE_ATTEMPT_UID"
NODE_VARIABLE = "PODREDUCE_NODE"
# Holds the image of a pod that has no cache and no volume, and so runs without the file tracer.
UNTRACED_VARIABLE = "PODREDUCE_UNTRACED_IMAGE"
# Without these, `hash()` and the order of a set would differ from one attempt to the next.
HASH_SEEDS = {"PYTHONHASHSEED": "0", "PERL_HASH_SEED": "0"}

# The stages between these get their numbers from the plan and the seals, in rising order.
PLAN_STAGE = 0
CLEANUP_STAGE = 100_000_000_000

# Backups that share a task's calls never finish it, and so are numbered apart from its attempts.
FIRST_SHARING_ATTEMPT = 1000

WORK_FOLDER = "/work"
CONFIG_MAP_FOLDER = "/podreduce/code"  # where a plan pod finds `code.configMap`
READINESS_PORT = 47811  # open unless the task has calls to share
READINESS_DELAY_SECONDS = 2  # before the first probe, so that short tasks get none
TERMINATION_LOG = "/dev/termination-log"

# A termination message holds 4,096 bytes, and only 3,072 in a pod of four containers.
REPORT_BYTES = 3000
MESSAGE_BYTES = 1500
LONGEST_STEPS = 63
RANGES_BYTES = 600
_REUSE_BYTES = 400
_LEAST_WARNING_BYTES = 100
_SPEC_VARIABLE_LENGTH = 100_000


class Reason(StrEnum):
    """The classes of failure. `scheduler/failures.py` says how each is retried.

    A fatal failure has the reason of its `JobError` instead.
    """

    USER_ERROR = "UserError"
    CRASHED = "Crashed"
    STALLED = "Stalled"
    DISK_FULL = "DiskFull"
    STORE_UNAVAILABLE = "StoreUnavailable"
    OUT_OF_MEMORY = "OutOfMemory"
    DISRUPTED = "Disrupted"
    OUTPUT_LOST = "OutputLost"
    SCHEMA_WIDENED = "SchemaWidened"
    TOO_EARLY = "TooEarly"  # only in the pods and the records of release 0.2


class Loss(Struct, frozen=True):
    """Tells a plan which results a task found to be gone or unusable."""

    stage: int
    tasks: str  # as ranges; with none, the whole stage
    is_repeated: bool = False  # so often that the cache is no longer trusted


class Revising(Struct, frozen=True):
    """Tells a plan to check the fixed code in `spec.revision`."""

    keep_finished: bool
    is_rerun: bool = False  # its inputs, outputs and params are new too


class StepSizing(Struct, frozen=True, omit_defaults=True):
    """A step's own `parallelism` and `splitSize`. Where it has none, the job's applies."""

    parallelism: int | None = None
    split_size: int | None = None


class Assignment(Struct, frozen=True, kw_only=True):
    """The master's instructions to one attempt: which task it runs, and within what limits."""

    version: int = 2
    name: str  # of the attempt, and of its pod
    job: str
    job_uid: str
    namespace: str = ""  # empty for a local run
    scratch: str  # this job's own folder
    kind: TaskKind
    label: str = ""  # of its step
    stage: int
    round: int = 0  # of its loop, from 1
    epoch: int  # rises when tasks are run again: a later epoch's receipt outranks an earlier's
    index: int
    attempt: int
    tasks: int = 0  # in its stage
    manifest: str = ""  # the UID of the latest plan or seal that the master accepted
    memory: int
    parallelism: int  # for a map or a reduce, that of its step
    skip_bad_records: int
    stall_seconds: float
    backup: bool = False
    # A backup that takes some of a running attempt's calls, and only writes them to a journal.
    is_sharing: bool = False
    may_offer: bool = False  # whether the master would start such backups for this attempt
    # The seal or the commit of a small stage, for the task that ends last to run.
    follow_up: "Assignment | None" = None
    purge: bool = False  # a cleanup for a deleted job
    staged: str | None = None  # what `submit` uploaded, for a purge to remove
    # For a plan or a seal: a digest of each kind of pod, as `JobSpec.placements` gives them.
    placements: dict[str, str] = {}
    step_sizings: dict[str, StepSizing] = {}  # for a plan, a seal or a commit: by step name
    code: str = ""  # for a plan: the UID of the plan before it, which has frozen the code
    rerun: str = ""  # for a plan: the UID of the plan whose stored spec has replaced the job's
    resumed: bool = False  # for a plan: the job had failed or was suspended, and is resumed
    loss: Loss | None = None
    revising: Revising | None = None
    step: int = 0  # records of version 1 have this in place of `label`

    @property
    def id(self) -> AttemptId:
        return AttemptId(self.epoch, self.stage, self.index, self.attempt)

    @property
    def digest(self) -> str:
        """The same for the master and for an attempt, to which 600 seconds are 600.0."""
        as_read = msgspec.json.decode(msgspec.json.encode(self), type=Assignment)
        return hashlib.sha256(msgspec.json.encode(as_read)).hexdigest()[:16]

    @property
    def step_label(self) -> str:
        return self.label or default_label(self.step)

    @property
    def task(self) -> str:
        return task_name(self.kind, self.step_label, self.index)

    @property
    def function(self) -> str:
        return function_name(self.kind, self.step_label)


def follow_up_uid(uid: str) -> str:
    """The UID of the seal or the commit that the attempt with this UID runs."""
    return f"{uid}-then"


_Tasks = Annotated[int, Meta(ge=0, le=limits.MAX_TASKS)]
_Count = Annotated[int, Meta(ge=-limits.MAX_COUNT, le=limits.MAX_COUNT)]
_Text = Annotated[str, Meta(max_length=REPORT_BYTES)]
_Ranges = Annotated[str, Meta(pattern=ranges.PATTERN)]


class Failure(Struct, frozen=True, omit_defaults=True):
    """Why an attempt failed. `reason` is a `Reason`, or that of a `JobError`."""

    reason: Annotated[str, Meta(pattern="^[A-Za-z]{1,64}$")]
    message: _Text
    fatal: bool = False  # another attempt would fail the same way
    lost: _Ranges = ""  # earlier tasks to run again; with none, their whole stage
    stage: Annotated[int, Meta(ge=0, le=CLEANUP_STAGE)] | None = None  # by default the latest

    def __str__(self) -> str:
        return f"{self.reason}: {shortened(self.message, MESSAGE_BYTES)}"


class NextStage(Struct, frozen=True, omit_defaults=True):
    """All that the master knows of the job's graph: the stage that a plan or a seal has chosen."""

    number: Annotated[int, Meta(gt=PLAN_STAGE, lt=CLEANUP_STAGE - 1)]
    kind: WorkKind
    tasks: Annotated[int, Meta(ge=1, le=limits.MAX_TASKS)]
    label: Annotated[str, Meta(pattern=r"^([A-Za-z][-.A-Za-z0-9_]{0,39})?$")] = ""
    steps: Annotated[str, Meta(max_length=LONGEST_STEPS)] = ""  # that its tasks run, for people
    is_last: bool = False
    reused: _Tasks = 0  # how many of its tasks the cache has. They are numbered first.
    largest_input: _Count = 0  # the most bytes that one of its tasks reads
    # The maps, merges and reduces of other stages: those that are done, and those known to come.
    earlier: tuple[_Count, _Count, _Count] = (0, 0, 0)
    later: tuple[_Count, _Count, _Count] = (0, 0, 0)
    round: _Count = 0  # of its loop, from 1


class StepOutline(Struct, frozen=True, omit_defaults=True):
    """A step as the dashboard draws it. Other steps are given by their labels."""

    label: str
    reads: list[str] = []
    inputs: list[str] = []  # their names, with "" for all
    side: list[str] = []
    outputs: list[str] = []
    shuffles: bool = False
    joins: list[str] = []  # its right side
    repeats: str = ""  # for a loop: how often, for people
    rounds_of: str | None = None  # the loop whose body it is in
    part_of: str | None = None  # for the insides of `mr.components`, its last step
    writer: str = ""  # the function that writes its outputs, if that is none of its own


class PassedStage(Struct, frozen=True):
    """A stage that came entirely from the cache, so that the master never ran it."""

    stage: NextStage
    functions: list[str]


class Details(Struct, frozen=True, omit_defaults=True):
    """The part of a report that is only stored in the attempt's record, for the status pages."""

    graph: list[StepOutline] = []  # from a plan
    functions: list[str] = []  # from a plan or a seal: those that the next stage runs
    passed: list[PassedStage] = []  # from a plan or a seal
    seconds: dict[str, float] = {}  # from a map or a reduce: by function
    # From a plan or a seal: the metrics of all sealed stages by function, old rounds included, and
    # the current round of each loop that has finished one.
    totals: dict[str, Metrics] | None = None
    rounds: dict[str, int] = {}


class Report(Struct, frozen=True, omit_defaults=True):
    """An attempt's result. It has succeeded unless `failure` is set."""

    failure: Failure | None = None
    counters: dict[Annotated[str, Meta(max_length=limits.MAX_COUNTER_NAME)], _Count] = {}
    warning: _Text = ""
    # If set, the report is that of the attempt's follow-up, whose assignment has this digest.
    follow_up: Annotated[str, Meta(max_length=16)] = ""
    # From a plan or a seal:
    next: NextStage | None = None
    done: _Ranges = ""  # the tasks of that stage which need not run
    input_shards: Annotated[list[_Tasks], Meta(max_length=limits.MAX_INPUTS)] = []  # by input
    reuse: _Text = ""  # what comes from the cache, and why the rest does not
    verdict: _Text = ""  # on fixed code: what is kept, and what runs again
    took_rerun: bool = False  # a worker of an earlier release would see only the code
    details: Details | None = None

    @property
    def exit_status(self) -> int:
        """A pod shows as `Error` only for a fault. A healthy job may stop a backup, for example."""
        is_no_fault = (Reason.DISRUPTED, Reason.SCHEMA_WIDENED)
        return int(self.failure is not None and self.failure.reason not in is_no_fault)


def clipped(report: Report) -> Report:
    """The report with every text and counter inside the bounds that `Report` sets."""
    failure = report.failure
    if failure:
        failure = replace(failure, message=shortened(failure.message, MESSAGE_BYTES))
    return replace(
        report,
        failure=failure,
        warning=shortened(report.warning, MESSAGE_BYTES),
        reuse=shortened(report.reuse, _REUSE_BYTES),
        verdict=shortened(report.verdict, _REUSE_BYTES),
        counters={
            name: count
            for given, count in report.counters.items()
            if len(name := encodable(given)) <= limits.MAX_COUNTER_NAME
            and abs(count) <= limits.MAX_COUNT
        },
    )


def encode_report(report: Report) -> bytes:
    """Fits a termination message, by clipping text and leaving out the last counters."""
    report = clipped(report)
    bare = replace(report, counters={}, details=None)
    if failure := report.failure:
        bare = Report(failure=replace(failure, lost=ranges.widened(failure.lost, RANGES_BYTES)))
    elif (excess := len(msgspec.json.encode(bare)) - REPORT_BYTES) > 0:
        room = max(_LEAST_WARNING_BYTES, len(msgspec.json.encode(bare.warning)) - excess - 2)
        bare = replace(bare, warning=shortened(bare.warning, room))
    room = REPORT_BYTES - len(msgspec.json.encode(bare)) - len(',"counters":{}')
    counters = {}
    for name, count in report.counters.items():
        room -= len(msgspec.json.encode({name: count}))
        if room >= 0:
            counters[name] = count
    return msgspec.json.encode(_texts_last(msgspec.to_builtins(replace(bare, counters=counters))))


def _texts_last(fields: dict[str, Any]) -> dict[str, Any]:
    """Puts long fields last, since the kubelet truncates the report of a pod of many containers."""
    last = ("lost", "message", "done", "input_shards", "verdict", "reuse", "warning", "counters")
    fields = fields | {"failure": _texts_last(fields["failure"])} if "failure" in fields else fields
    return {name: fields[name] for name in fields if name not in last} | {
        name: fields[name] for name in last if name in fields
    }


def decode_report(message: str | bytes) -> Report | None:
    """None for anything that is not a valid report: it comes from a pod that ran users' code."""
    try:
        return msgspec.json.decode(message[: 2 * REPORT_BYTES], type=Report)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def assignment_environment(assignment: Assignment, spec_json: str) -> dict[str, str]:
    """The variables that carry an assignment, and for a plan the spec (as ASCII JSON).

    No value holds a `$`, so the kubelet finds no `$(VAR)` to expand in users' text.
    """
    variables = {
        **HASH_SEEDS,
        ASSIGNMENT_VARIABLE: _undollared(msgspec.json.encode(assignment).decode()),
    }
    if assignment.kind == "plan":
        text = _undollared(spec_json)
        # The empty last one ends the series, whatever else the environment holds.
        starts = [*range(0, len(text), _SPEC_VARIABLE_LENGTH), len(text)]
        for number, start in enumerate(starts):
            variables[SPEC_VARIABLE.format(number)] = text[start : start + _SPEC_VARIABLE_LENGTH]
    return variables


def _undollared(json_text: str) -> str:
    return json_text.replace("$", "\\u0024")
