"""From the arguments of `job.run` and `job.submit` to a spec."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from podreduce.errors import JobError, JobFailed
from podreduce.model.context import in_task
from podreduce.model.graph import JobDefinition
from podreduce.programs.bundle import bundle_job
from podreduce.programs.wheels import with_wheels
from podreduce.spec.data import READING_OPTIONS, Input
from podreduce.spec.job import JobSpec, parse_spec

# A path, or a dict of the fields that the spec has for it.
Location = str | os.PathLike[str] | Mapping[str, Any]
# One location, several, or a dict of input name to location.
Inputs = Location | Sequence[Location] | None

# Fields below the top of the spec that are options too, as they are flags of the command.
_OUTPUT_OPTIONS = {
    "output_format": "format",
    "compression": "compression",
    "overwrite": "overwrite",
    "partition_output_by": "partition_by",
    "overwrite_partitions": "overwrite_partitions",
    "max_file_size": "max_file_size",
}
_CODE_OPTIONS = ("requirements", "files")


@contextmanager
def spec_for(
    job: JobDefinition, inputs: Inputs, output: Location, options: Mapping[str, Any]
) -> Iterator[JobSpec]:
    """The spec's bundle exists only inside the block. A refusal there becomes a `JobFailed`."""
    if in_task():
        raise JobError(
            "CodeError",
            "The job's file starts a job whenever it is loaded, and each task loads it. Put that "
            "call under `if __name__ == '__main__':`.",
        )
    with tempfile.TemporaryDirectory(prefix="podreduce-") as folder:
        bundle = Path(folder, "bundle.zip")
        try:
            bundle.write_bytes(bundle_job(job))
            yield parse_spec(_fields(bundle, _plain(inputs), _plain(output), _plain(options)))
        except JobError as error:
            raise JobFailed(error.reason, error.message) from None


def _fields(bundle: Path, inputs: Any, output: Any, options: dict[str, Any]) -> dict[str, Any]:
    def taken(names: Mapping[str, str]) -> dict[str, Any]:
        return {field: options.pop(name) for name, field in names.items() if name in options}

    shared = taken({name: name for name in READING_OPTIONS})
    code = {**options.pop("code", {}), **taken({name: name for name in _CODE_OPTIONS})}
    output = {**_as_fields(output), **taken(_OUTPUT_OPTIONS)}
    if isinstance(code.get("requirements"), list):
        code["requirements"] = with_wheels(code["requirements"], bundle.parent)
    if named := options.pop("named_outputs", None):
        options["named_outputs"] = {name: _as_fields(each) for name, each in named.items()}
    for fields, name in ((shared, "columns"), (shared, "column_names"), (output, "partition_by")):
        if isinstance(fields.get(name), str):
            fields[name] = fields[name].split(",")
    inputs = _each_input(inputs) if inputs is not None else []
    if listing := options.pop("inputs_from", None):
        inputs.append({"paths_from": listing})
    if cache := options.pop("cache", None):
        options["cache"] = _as_fields(cache) | taken({"refresh": "refresh"})
    if (memory := options.pop("memory", None)) is not None:
        for kind in ("map", "reduce"):
            options.setdefault(kind, {"resources": {"limits": {"memory": memory}}})
    return {
        **options,
        "code": {**code, "bundle": str(bundle)},
        "inputs": [{**shared, **given} for given in inputs],
        "output": output,
    }


def _each_input(inputs: Any) -> list[dict[str, Any]]:
    if isinstance(inputs, list):
        return [_as_fields(given) for given in inputs]
    if isinstance(inputs, dict) and not _is_one_input(inputs):
        return [
            {**_as_fields(each), "name": name}
            for name, given in inputs.items()
            for each in (given if isinstance(given, list) else [given])
        ]
    return [_as_fields(inputs)]


def _is_one_input(fields: dict[str, Any]) -> bool:
    return bool({"path", "paths_from", "text"} & set(fields)) and set(fields) <= set(
        Input.model_fields
    )


def _as_fields(location: Any) -> dict[str, Any]:
    return location if isinstance(location, dict) else {"path": location}


def _plain(value: Any) -> Any:
    """A copy in which paths are strings."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | Iterator):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
