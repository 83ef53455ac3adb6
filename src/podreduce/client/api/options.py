"""The options of `job.run`, `job.submit` and `job.preview`, for type checkers and editors.

Each is a field of the spec in snake case, or a flag. None leaves it at its default.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from podreduce.spec.data import InputFormat, OutputFormat

PathLike = str | os.PathLike[str]
# A path, or a dict of the fields that the spec has for it.
Location = PathLike | Mapping[str, Any]
# One location, several, or a dict of input name to location.
Inputs = Location | Sequence[Location] | None
Size = int | str  # bytes, or such as "64Mi"
Names = Sequence[str]  # a list, or one string with commas


class PreviewOptions(TypedDict, total=False):
    """The keyword options of `job.preview`."""

    # How every input is read
    inputs_from: PathLike | None
    format: InputFormat | None
    encoding: str | None
    encoding_errors: str | None
    delimiter: str | None
    quoting: Literal["double", "backslash", "none"] | None
    column_names: Names | None
    header: bool | None
    skip_rows: int | None
    record_size: int | None
    columns: Names | None

    # The outputs
    named_outputs: Mapping[str, Location] | None
    output_format: OutputFormat | None
    compression: Literal["gzip", "zstd"] | None
    overwrite: bool | None
    partition_output_by: Names | None
    overwrite_partitions: bool | None
    max_file_size: Size | None
    rows_per_file: int | None
    formulas: Literal["refuse", "escape", "keep"] | None

    # What tasks are given
    params: Mapping[str, str] | None
    env: Mapping[str, str] | None
    secrets: Sequence[str] | None
    files: Sequence[PathLike] | None
    requirements: Sequence[PathLike] | None
    requirements_from: PathLike | None
    find_links: PathLike | None
    until: str | None
    code: Mapping[str, Any] | None

    # Working data
    cache: Location | None
    refresh: bool | None
    scratch: PathLike | None
    storage: Mapping[str, Any] | None

    # Tasks and their faults
    reducers: int | None
    split_size: Size | None
    parallelism: int | None
    max_attempts: int | None
    backup_tasks: bool | None
    skip_bad_records: int | None
    stall_seconds: int | None
    start_deadline_seconds: int | None
    active_deadline_seconds: int | None
    timeout: float | str | None  # the same, in seconds or such as "2h"

    # Pods
    memory: Size | None
    gpus: int | None
    max_memory: Size | None
    plan: Mapping[str, Any] | None
    map: Mapping[str, Any] | None
    reduce: Mapping[str, Any] | None
    steps: Mapping[str, Mapping[str, Any]] | None
    pod: Mapping[str, Any] | None
    image: str | None
    queue: str | None
    suspend: bool | None
    ttl_seconds_after_finished: int | None


class Options(PreviewOptions, total=False):
    """The keyword options of `job.run` and `job.submit`."""

    limit: int | None
