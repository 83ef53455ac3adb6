"""Building a job's spec from the arguments of `job.run` and `job.submit`."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from podreduce.client.api.options import Inputs, Location
from podreduce.errors import JobError, JobFailed
from podreduce.job.graph import JobDefinition
from podreduce.job.packaging.bundle import bundle_job
from podreduce.job.packaging.requirements import further_lines, with_wheels
from podreduce.job.runtime import in_task
from podreduce.spec.data import READING_OPTIONS, Input
from podreduce.spec.job import JobSpec, parse_spec
from podreduce.spec.options import Fields, fields_of, merged, reading_fields, with_pod_options

_CODE_OPTIONS = ("requirements", "files", "until")


@contextmanager
def spec_for(
    job: JobDefinition, inputs: Inputs, output: Location, options: Mapping[str, Any]
) -> Iterator[JobSpec]:
    """Yields the spec, whose code bundle is a temporary file that lasts as long as the block.

    A `JobError` inside the block is raised as `JobFailed`.
    """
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


def _fields(bundle: Path, inputs: Any, output: Any, options: dict[str, Any]) -> Fields:
    reading = reading_fields(options)
    options = {name: value for name, value in options.items() if name not in READING_OPTIONS}
    code = merged(options.pop("code", None) or {}, {n: options.pop(n, None) for n in _CODE_OPTIONS})
    further = further_lines(options.pop("requirements_from", None), options.pop("find_links", None))
    if further and isinstance(named_first := code.get("requirements", []), list):
        code["requirements"] = named_first + further
    if isinstance(code.get("requirements"), list):
        code["requirements"] = with_wheels(code["requirements"], bundle.parent)
    inputs = _each_input(inputs) if inputs is not None else []
    if listing := options.pop("inputs_from", None):
        inputs.append({"pathsFrom": listing})
    if named := options.pop("named_outputs", None):
        options["named_outputs"] = {name: _as_fields(each) for name, each in named.items()}
    if cache := options.pop("cache", None):
        options = {"cache": _as_fields(cache), **options}
    # `map` and `reduce` are more specific than `memory`, so they come later and override it.
    options = {"output": _as_fields(output), "memory": None, **options}
    env, secrets, gpus = (options.pop(name, None) for name in ("env", "secrets", "gpus"))
    return with_pod_options(fields_of(options), env, secrets, gpus) | {
        "code": {**code, "bundle": str(bundle)},
        "inputs": [reading | given for given in inputs],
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
    if isinstance(location, dict):
        return {to_camel(name): value for name, value in location.items()}
    return {"path": location}


def _plain(value: Any) -> Any:
    """A copy in which paths are strings."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | Iterator):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
