"""The names that podreduce gives to things in Kubernetes, to tasks, and to an output's marker."""

import hashlib
from typing import Literal

from podreduce.spec.limits import MAX_STEP_NAME

GROUP = "podreduce.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND = "MapReduceJob"
PLURAL = "mapreducejobs"

SUCCESS = "_SUCCESS"  # the file that says that an output is complete

JOB_LABEL = f"{GROUP}/job"
JOB_UID_LABEL = f"{GROUP}/job-uid"
TASK_KIND_LABEL = f"{GROUP}/task-kind"
TASK_INDEX_LABEL = f"{GROUP}/task-index"
ATTEMPT_LABEL = f"{GROUP}/attempt"
STAGE_LABEL = f"{GROUP}/stage"
EPOCH_LABEL = f"{GROUP}/epoch"
MANIFEST_LABEL = f"{GROUP}/manifest"
TASK_LABEL = f"{GROUP}/task"
BACKUP_LABEL = f"{GROUP}/backup"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"

AVOIDS_ANNOTATION = f"{GROUP}/avoids"  # the nodes that a pod would rather not run on
RESUME_ANNOTATION = f"{GROUP}/resume"
FINALIZER = f"{GROUP}/cleanup"
STORAGE_SECRET = "podreduce-storage"
WORKER_CONTAINER = "worker"

TaskKind = Literal["plan", "map", "seal", "merge", "reduce", "commit", "cleanup"]
# The tasks that run in parallel, over the data. Every other stage has one task.
WorkKind = Literal["map", "merge", "reduce"]
WORK_KINDS: tuple[WorkKind, ...] = ("map", "merge", "reduce")

STEP_NAME = f"[A-Za-z][-A-Za-z0-9_]{{0,{MAX_STEP_NAME - 1}}}"

WRITER_ROLE = "write"  # for `rowsPerFile`
UNTIL_ROLE = "until"  # for `code.until`
HELPER_ROLES = ("copy", "keys", "back", WRITER_ROLE, UNTIL_ROLE)

_LABEL_LENGTH = 63


def default_label(step: int) -> str:
    """The label of a step without a name. The first has none, so one step's names are short."""
    return f"step{step + 1}" if step else ""


def step_name(label: str) -> str:
    return label or "step1"


def owner_name(label: str) -> str:
    """The name that users know a step by: `big.keys`, a helper of the join `big`, gives `big`."""
    name, _, role = step_name(label).partition(".")
    return name if role in HELPER_ROLES else step_name(label)


def task_name(kind: TaskKind, label: str, index: int) -> str:
    """What users call a task: `plan`, `map-3`, and with a step's label `embed-map-3`."""
    name = f"{kind}-{index}" if kind in WORK_KINDS else kind
    return f"{label}-{name}" if label else name


def function_name(kind: TaskKind, label: str) -> str:
    """`map` or `embed.reduce`, which is how the names of its counters begin."""
    return f"{label}.{kind}" if label else kind


def job_label(job: str) -> str:
    if len(job) <= _LABEL_LENGTH:
        return job
    return f"{_shortened(job, _LABEL_LENGTH - 9)}-{_digest(job)}"


def attempt_name(
    job: str, job_uid: str, kind: TaskKind, stage: int, epoch: int, index: int, attempt: int
) -> str:
    """The name of an attempt's pod. It is deterministic, so creating the pod twice is harmless."""
    suffix = f"-{_digest(f'{job_uid}/{stage}/{epoch}')}-{kind}-{index}-{attempt}"
    return _shortened(job, _LABEL_LENGTH - len(suffix)) + suffix


def _shortened(name: str, length: int) -> str:
    return name[:length].replace(".", "-").rstrip("-")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
