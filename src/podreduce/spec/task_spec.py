"""The part of a job's spec that tasks need. The master has validated it and filled in defaults.

Reading it without the resource's models keeps pydantic out of a task's start, and lets a job's
pinned worker image ignore fields that a newer operator sends.
"""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

# A volume that each pod starts empty, one that each gets a copy of, or one that all share.
MountKind = Literal["empty", "copied", "shared"]


class _Part(Struct, frozen=True, rename="camel"):
    pass


class ConfigMapSpec(_Part, frozen=True):
    """A task's view of `spec.code.configMap`."""

    name: str
    key: str


class StreamingSpec(_Part, frozen=True):
    """A task's view of `spec.code.streaming`."""

    mapper: str | None
    combiner: str | None
    reducer: str | None
    options: dict[str, str]


class CodeSpec(_Part, frozen=True):
    """A task's view of `spec.code`."""

    python: str | None
    config_map: ConfigMapSpec | None
    module: str | None
    bundle: str | None
    streaming: StreamingSpec | None
    requirements: list[str]
    files: list[str]
    until: str | None = None


class InputSpec(_Part, frozen=True):
    """A task's view of one of `spec.inputs`."""

    path: str | None
    text: str | None
    alias: str | None
    name: str | None
    format: str | None
    encoding: str
    encoding_errors: str
    delimiter: str | None
    skip_rows: int
    record_size: int | None
    quoting: str | None = None
    column_names: list[str] = []
    header: bool | None = None
    paths_from: str | None = None
    columns: list[str] = []
    limit: int | None = None
    near: dict[str, str] = {}


class OutputSpec(_Part, frozen=True):
    """A task's view of the main output or of a named one."""

    path: str
    format: str
    compression: str | None
    overwrite: bool
    partition_by: list[str] = []
    overwrite_partitions: bool | None = None
    max_file_size: int | str | None = None
    rows_per_file: int | None = None
    formulas: str | None = None
    inherits_format: bool = False  # from the main output
    suffix: str = ""  # the plan sets it, and the format `custom`, for a step with `write`


class CacheSpec(_Part, frozen=True):
    """A task's view of `spec.cache`."""

    path: str
    refresh: bool
    keep_days: int
    keep_finished: bool = False


class TaskSpec(_Part, frozen=True):
    """A job's spec as the plan task gets it, from `JobSpec.to_json`."""

    code: CodeSpec
    inputs: list[InputSpec]
    output: OutputSpec
    params: dict[str, str]
    reducers: int | None
    split_size: int | str | None
    named_outputs: dict[str, OutputSpec] = {}
    cache: CacheSpec | None = None
    variables: dict[str, bool] = {}  # the names in `pod.env`, and whether all pods share the value
    has_env_from: bool = False
    mounts: dict[str, MountKind] = {}  # the pod's own volumes, by their paths

    @property
    def own_variables(self) -> list[str]:
        """The variables whose value differs from pod to pod, such as the pod's name."""
        return [name for name, is_shared in self.variables.items() if not is_shared]

    @property
    def outputs(self) -> dict[str, OutputSpec]:
        return {"": self.output, **self.named_outputs}


def keeps_partitions(spec: Mapping[str, Any]) -> bool:
    """Whether a spec, as YAML has it, writes some partitions of a table that other jobs share."""
    outputs = [spec.get("output", {}), *spec.get("namedOutputs", {}).values()]
    return any(output.get("overwritePartitions") for output in outputs)
