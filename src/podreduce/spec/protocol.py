"""What the master tells an attempt, and what the attempt reports back."""

from enum import StrEnum
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from podreduce.messages import encodable, shortened
from podreduce.spec import limits, ranges
from podreduce.spec.names import TaskKind, task_name
from podreduce.spec.stops import AttemptId

# An attempt's environment. The spec is in PODREDUCE_SPEC_0, _1...: one variable holds 128 KiB.
ASSIGNMENT_VARIABLE = "PODREDUCE_ASSIGNMENT"
SPEC_VARIABLE = "PODREDUCE_SPEC_{}"
UID_VARIABLE = "PODREDUCE_ATTEMPT_UID"
NODE_VARIABLE = "PODREDUCE_NODE"
# Or `hash()` and the order of a set would differ from one attempt to the next.
HASH_SEEDS = {"PYTHONHASHSEED": "0", "PERL_HASH_SEED": "0"}

# Rises when the spec gains a field that an older worker would silently pass over.
WORKER_VERSION = 2

WORK_FOLDER = "/work"
CONFIG_MAP_FOLDER = "/podreduce/code"  # where a plan pod finds `code.configMap`
TERMINATION_LOG = "/dev/termination-log"

# A termination message holds 4,096 bytes, and only 3,072 in a pod of four containers.
REPORT_BYTES = 3000
MESSAGE_BYTES = 1500
_LOST_BYTES = 600
_REUSE_BYTES = 400
_SPEC_VARIABLE_LENGTH = 100_000


class Reason(StrEnum):
    """Failures that have their own treatment. A `JobError` brings its own reason."""

    USER_ERROR = "UserError"
    CRASHED = "Crashed"
    STALLED = "Stalled"
    DISK_FULL = "DiskFull"
    STORE_UNAVAILABLE = "StoreUnavailable"
    OUT_OF_MEMORY = "OutOfMemory"
    DISRUPTED = "Disrupted"
    OUTPUT_LOST = "OutputLost"
    SCHEMA_WIDENED = "SchemaWidened"
    TOO_EARLY = "TooEarly"


class BegunStage(Struct, frozen=True):
    kind: TaskKind
    step: int
    manifest: str  # that its tasks read
    finished: int


class Revising(Struct, frozen=True):
    """For a plan that checks mended code: what the job has done so far."""

    stages: list[BegunStage]  # the maps and reduces, in order
    keep_finished: bool


class Assignment(Struct, frozen=True, kw_only=True):
    version: int = 1
    name: str  # of the attempt, and of its pod
    job: str
    job_uid: str
    scratch: str  # this job's own folder
    kind: TaskKind
    step: int
    stage: int
    epoch: int  # rises when tasks are run again: a later epoch's receipt outranks an earlier's
    index: int
    attempt: int
    manifests: tuple[str, ...]  # UIDs of the plan and of each seal that counts; read the last
    memory: int
    parallelism: int
    skip_bad_records: int
    stall_seconds: float
    backup: bool = False
    early: bool = False  # a seal that may have started before the last tasks ended
    purge: bool = False  # a cleanup for a deleted job
    staged: str | None = None  # what `submit` uploaded, for a purge to remove
    revision: str = ""  # the UID of the plan whose mended code replaces the first plan's
    revising: Revising | None = None

    @property
    def id(self) -> AttemptId:
        return AttemptId(self.epoch, self.stage, self.index, self.attempt)

    @property
    def task(self) -> str:
        return task_name(self.kind, self.step, self.index)


_Tasks = Annotated[int, Meta(ge=0, le=limits.MAX_TASKS)]
_Count = Annotated[int, Meta(ge=-limits.MAX_COUNT, le=limits.MAX_COUNT)]
_Text = Annotated[str, Meta(max_length=REPORT_BYTES)]


class Failure(Struct, frozen=True, omit_defaults=True):
    reason: Annotated[str, Meta(pattern="^[A-Za-z]{1,64}$")]
    message: _Text
    fatal: bool = False  # another attempt would fail the same way
    lost: Annotated[str, Meta(pattern=ranges.PATTERN)] = ""  # earlier tasks to run again
    stage: int | None = None  # of those tasks, if it is not the one that made this task's input

    def __str__(self) -> str:
        return f"{self.reason}: {shortened(self.message, MESSAGE_BYTES)}"


class Report(Struct, frozen=True, omit_defaults=True):
    failure: Failure | None = None
    counters: dict[Annotated[str, Meta(max_length=limits.MAX_COUNTER_NAME)], _Count] = {}
    warning: _Text = ""
    # From the plan: (M, R) for each step, how many shards each input has, and `WORKER_VERSION`.
    steps: Annotated[list[tuple[_Tasks, _Tasks]], Meta(max_length=limits.MAX_STEPS)] = []
    input_shards: Annotated[list[_Tasks], Meta(max_length=limits.MAX_INPUTS)] = []
    worker_version: int = 1
    reused: _Tasks = 0  # how many map tasks the cache has. They are numbered first.
    reuse: _Text = ""  # what is reused or kept, and why the rest is not
    # From a plan that is revising: how many of the stages it keeps. None if it planned afresh.
    kept_stages: _Tasks | None = None
    largest_input: _Count = 0  # from a plan or a seal: the most bytes that a next task reads
    merges: _Tasks = 0  # from the seal after the maps: how many merge tasks follow it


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
    bare = replace(report, counters={})
    if failure := report.failure:
        bare = Report(failure=replace(failure, lost=ranges.widened(failure.lost, _LOST_BYTES)))
    room = REPORT_BYTES - len(msgspec.json.encode(bare)) - len(',"counters":{}')
    counters = {}
    for name, count in report.counters.items():
        room -= len(msgspec.json.encode({name: count}))
        if room >= 0:
            counters[name] = count
    return msgspec.json.encode(_texts_last(msgspec.to_builtins(replace(bare, counters=counters))))


def _texts_last(fields: dict[str, Any]) -> dict[str, Any]:
    """With many containers in the pod, the kubelet cuts a report. Then only these are lost."""
    last = ("lost", "message", "input_shards", "reuse", "warning", "counters")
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
