"""A MapReduceJob's `spec`."""

import hashlib
import json
import re
import secrets
from collections.abc import Mapping
from itertools import permutations
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from podreduce.errors import JobError
from podreduce.spec import limits
from podreduce.spec.base import Model, Size
from podreduce.spec.code import Code
from podreduce.spec.data import Cache, Input, NamedOutput, Output, Storage
from podreduce.spec.names import STEP_NAME, TaskKind, function_name, owner_name
from podreduce.spec.pod import PodSettings, Resources, StepSettings, TaskSettings, check_split_size
from podreduce.spec.protocol import StepSizing
from podreduce.spec.quantity import parse_quantity, to_bytes
from podreduce.spec.revision import Rerun, Revision

# Everything else is frozen once the job exists.
MUTABLE_FIELDS = (
    "parallelism",
    "suspend",
    "revision",
    "plan",
    "map",
    "reduce",
    "steps",
    "image",
    "maxAttempts",
    "maxMemory",
    "skipBadRecords",
    "stallSeconds",
    "startDeadlineSeconds",
    "activeDeadlineSeconds",
    "ttlSecondsAfterFinished",
)

# A minimal valid spec, for checking other fields on their own.
STAND_IN = {"code": {"python": ""}, "inputs": [{"text": ""}], "output": {"path": "s3://no/where"}}

_ORDINARY_RESOURCES = ("cpu", "memory", "ephemeral-storage")


class JobSpec(Model):
    """What to run, on what, and how."""

    code: Code
    """The job's functions."""
    inputs: list[Input] = Field(min_length=1, max_length=limits.MAX_INPUTS)
    """What to read. A key's values reach `reduce` in this order."""
    output: Output
    """Where the result goes."""
    named_outputs: dict[str, NamedOutput] = Field(default={}, max_length=limits.MAX_NAMED_OUTPUTS)
    """The further outputs that `job.also` and `mr.emit` write to, by name."""
    cache: Cache | None = None
    """Reuse the map results of earlier jobs whose input and code were the same."""
    revision: Revision | None = None
    """Fixed code for a failed or suspended job. `status.revision` says if it was accepted."""
    params: dict[str, str] = {}
    """Strings that tasks find in `mr.params`."""
    reducers: int | None = Field(default=None, ge=0, le=limits.MAX_TASKS)
    """The number of reduce tasks, and so of parts. The default follows the input's size."""
    split_size: Size | None = None
    """Bytes of input per map task. The default follows the input's size and `parallelism`."""
    parallelism: int | None = Field(default=None, ge=1, le=limits.MAX_PARALLELISM)
    """The most map or reduce pods that run at once. The default comes from the chart."""
    plan: TaskSettings = Field(default_factory=TaskSettings)
    """Settings for the plan, seal, merge, commit and cleanup pods. Only the plan gets a GPU."""
    map: TaskSettings = Field(default_factory=TaskSettings)
    """Settings for map pods."""
    reduce: TaskSettings = Field(default_factory=TaskSettings)
    """Settings for reduce pods."""
    steps: dict[str, StepSettings] = Field(default={}, max_length=limits.MAX_STEPS)
    """The pod settings, `parallelism` and `splitSize` of single steps, by the step's name."""
    max_attempts: int = Field(default=4, ge=1)
    """How often one task may fail before the job does. Lost pods and nodes do not count."""
    max_memory: Size | None = None
    """A task killed for memory gets twice as much, up to this. The default is 4 × its limit."""
    backup_tasks: bool = True
    """Start backups in idle slots: for a straggler, and to take some of a slow task's calls."""
    skip_bad_records: int = Field(default=0, ge=0)
    """How many records (or keys in reduce) that always fail the job may skip."""
    stall_seconds: int = Field(default=600, ge=1)
    """An attempt that makes no progress for this long fails."""
    start_deadline_seconds: int = Field(default=600, ge=1)
    """The job fails if no pod can start for this long. Waiting for quota or room does not count."""
    suspend: bool = False
    """Stop the running attempts and start no more. Finished tasks are kept."""
    active_deadline_seconds: int | None = Field(default=None, ge=1)
    """The job fails if it has run for this long."""
    ttl_seconds_after_finished: int | None = Field(default=None, ge=0)
    """Delete the job this long after it ends. Its output stays."""
    image: str | None = Field(default=None, min_length=1)
    """The worker image. The default comes from the chart. It is fixed once the job is planned."""
    queue: str | None = Field(default=None, pattern=r"^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$")
    """A LocalQueue of Kueue, which then decides when each pod starts."""
    pod: PodSettings = Field(default_factory=PodSettings)
    """Settings for every pod of the job."""
    storage: Storage = Field(default_factory=Storage)
    """Credentials, and the place for working data."""

    @model_validator(mode="after")
    def _until_writes_no_named_output(self) -> Self:
        """A part of the job must not replace what the whole job has written there."""
        if self.code.until:
            self.named_outputs = {}
        return self

    @model_validator(mode="after")
    def _sizes_are_usable(self) -> Self:
        check_split_size(self.split_size)
        for resources in self._all_resources():
            limit = resources.limits.get("memory")
            if limit is not None and to_bytes(limit) < to_bytes(least := limits.LEAST_MEMORY):
                raise ValueError(f"a memory limit of {limit} is too small; the least is {least}")
        return self

    def _all_resources(self) -> list[Resources]:
        by_kind = [each.resources for each in (self.plan, self.map, self.reduce)]
        return by_kind + [each.resources for each in self.steps.values()]

    @model_validator(mode="after")
    def _steps_have_names(self) -> Self:
        for name in self.steps:
            if not re.fullmatch(STEP_NAME, name):
                raise ValueError(f"{name!r} in steps cannot be the name of a step")
        return self

    @model_validator(mode="after")
    def _scratch_is_apart(self) -> Self:
        root = self.storage.scratch_root(self.output.path)
        if any(f"{root}/".startswith(f"{output.path}/") for output in self.outputs.values()):
            raise ValueError(f"the scratch folder {root} must not be inside the output folder")
        staged = self.storage.staged  # is deleted with the job
        if staged and (not staged.startswith(f"{root}/staged/") or ".." in staged.split("/")):
            raise ValueError(f"storage.staged must be below {root}/staged/")
        return self

    @model_validator(mode="after")
    def _outputs_are_apart(self) -> Self:
        for name in self.named_outputs:
            if not re.fullmatch(r"[\w-]{1,63}", name, re.ASCII):
                raise ValueError(f"{name!r} cannot name an output: use letters, digits, _ and -")
        for output in self.outputs.values():
            output.check_shape(output.format)
        for one, other in permutations(self.outputs.values(), 2):
            if f"{one.path}/".startswith(f"{other.path}/"):
                raise ValueError(
                    f"the output {one.path} must not be inside the output {other.path}"
                )
        return self

    @model_validator(mode="after")
    def _cache_is_apart(self) -> Self:
        if self.cache:
            cache = f"{self.cache.path}/"
            for folder in (f"{output.path}/" for output in self.outputs.values()):
                if cache.startswith(folder) or folder.startswith(cache):
                    raise ValueError(f"the cache {cache} must be apart from the output {folder}")
        return self

    @model_validator(mode="after")
    def _rerun_is_valid(self) -> Self:
        if self.revision and (rerun := self.revision.rerun):
            if rerun.output.path != self.output.path:  # the working data is beside it
                raise ValueError(f"revision.rerun.output.path must be {self.output.path}")
            try:
                parse_spec(self.revised().to_fields() | {"revision": None})
            except JobError as error:
                raise ValueError(f"with revision.rerun, {error.message}") from None
        return self

    @property
    def outputs(self) -> dict[str, Output]:
        """Every output with its defaults filled in, by name. The main one's name is empty."""
        named = {name: each.beside(self.output) for name, each in self.named_outputs.items()}
        return {"": self.output, **named}

    def revised(self) -> Self:
        """The spec as a plan that checks its revision sees it."""
        if not (revision := self.revision):
            return self
        return self.model_copy(update={"code": revision.code, **dict(revision.rerun or ())})

    def as_revision(self, keep_finished: bool) -> Revision:
        """The revision that makes an unfinished job end as a fresh run of this spec would."""
        rerun = Rerun(**{name: getattr(self, name) for name in Rerun.model_fields})
        token = secrets.token_hex(6)  # the files that it names may have changed
        return Revision(code=self.code, rerun=rerun, keep_finished=keep_finished, token=token)

    def scratch_folder(self, job_uid: str) -> str:
        return f"{self.storage.scratch_root(self.output.path)}/{job_uid}"

    def resources_for(self, kind: TaskKind, label: str = "") -> Resources:
        """The plan loads the job's code, so by default it has the CPU and memory of `map`."""
        if kind not in ("map", "reduce"):
            own, maps = self.plan.resources, self.map.resources
            if kind == "plan":
                return own.over(maps.only(*_ORDINARY_RESOURCES))
            # A quota on `limits.cpu` refuses every pod that has none.
            cpu_limit = Resources(limits=own.over(maps).only("cpu").limits)
            return own.only(*_ORDINARY_RESOURCES).over(cpu_limit)
        shared = (self.map if kind == "map" else self.reduce).resources
        own_step = self._step_settings(kind, label)
        return own_step.resources.over(shared) if own_step else shared

    def pod_for(self, kind: TaskKind, label: str = "") -> PodSettings:
        if not (step := self._step_settings(kind, label)):
            return self.pod
        selector = self.pod.node_selector | step.node_selector
        tolerations = self.pod.tolerations + step.tolerations
        return self.pod.model_copy(update={"node_selector": selector, "tolerations": tolerations})

    def parallelism_for(self, kind: TaskKind, label: str = "") -> int | None:
        step = self._step_settings(kind, label)
        return (step and step.parallelism) or self.parallelism

    def _step_settings(self, kind: TaskKind, label: str) -> StepSettings | None:
        """Only the tasks that run a step's functions get its settings."""
        return self.steps.get(owner_name(label)) if kind in ("map", "reduce") else None

    def placements(self) -> dict[str, str]:
        """A digest of the pod settings for `map`, for `reduce`, and for each step in `steps`.

        The keys are `map`, `reduce`, `NAME.map` and `NAME.reduce`. Functions with equal digests can
        share a pod, and so can be fused.
        """

        def digest(kind: TaskKind, name: str) -> str:
            pod, resources = self.pod_for(kind, name), self.resources_for(kind, name)
            amounts = [
                sorted((each, str(parse_quantity(amount))) for each, amount in amounts.items())
                for amounts in (resources.requests, resources.limits)
            ]
            text = json.dumps([amounts, pod.node_selector, pod.tolerations], sort_keys=True)
            return hashlib.sha256(text.encode()).hexdigest()[:8]

        kinds: tuple[TaskKind, ...] = ("map", "reduce")
        return {kind: digest(kind, "-") for kind in kinds} | {
            function_name(kind, name): digest(kind, name) for name in self.steps for kind in kinds
        }

    def step_sizings(self) -> dict[str, StepSizing]:
        """The steps that have a `parallelism` or a `splitSize` of their own, by name."""
        return {
            name: StepSizing(step.parallelism, to_bytes(step.split_size or 0) or None)
            for name, step in self.steps.items()
            if step.parallelism or step.split_size
        }

    def to_json(self) -> str:
        """What the plan task needs of the spec, with every default spelled out."""
        needed = {"code", "inputs", "output", "params", "reducers", "split_size", "cache"}
        named = {
            name: each.beside(self.output).model_dump(mode="json")
            | {"inheritsFormat": each.format is None}
            for name, each in self.named_outputs.items()
        }
        # A variable such as the pod's own name says nothing about the job.
        variables = {
            str(each.get("name")): {"fieldRef", "resourceFieldRef"}.isdisjoint(
                each.get("valueFrom") or ()
            )
            for each in self.pod.env
        }
        derived = {
            "namedOutputs": named,
            "variables": variables,
            "hasEnvFrom": bool(self.pod.env_from),
            "mounts": self.pod.mount_kinds(),
        }
        return json.dumps(self.model_dump(mode="json", include=needed) | derived)


def parse_spec(fields: Mapping[str, Any]) -> JobSpec:
    """Raises one `JobError` that names each wrong field."""
    try:
        return JobSpec.model_validate(fields)
    except ValidationError as error:
        problems = [
            f"{_field_path(problem['loc'])}: {_explanation(problem['type'], problem['msg'])}"
            for problem in error.errors()
        ]
        raise JobError("InvalidSpec", "; ".join(problems)) from None


def _field_path(location: tuple[int | str, ...]) -> str:
    return "spec" + "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in location)


def _explanation(kind: str, message: str) -> str:
    if kind == "extra_forbidden":
        return "no such field"
    return message.removeprefix("Value error, ").replace("Input should", "should")


def check_changes(changes: Mapping[str, Any]) -> None:
    """Checks new values for an existing job's mutable fields."""
    parse_spec({**STAND_IN, **changes})
