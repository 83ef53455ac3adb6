"""From a job's options to its spec's fields. An option is a flag, and an argument of `job.run`."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic.alias_generators import to_camel

from podreduce.errors import JobError
from podreduce.spec.data import READING_OPTIONS
from podreduce.spec.job import STAND_IN, parse_spec
from podreduce.spec.pod import GPU, PodSettings

Fields = dict[str, Any]

_LISTS_OF_NAMES = ("columns", "column_names", "partition_output_by")
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_MEMORY = ("resources", "limits", "memory")
# The options that are not fields at the top of the spec.
_PLACES: dict[str, list[tuple[str, ...]]] = {
    "output_format": [("output", "format")],
    "compression": [("output", "compression")],
    "overwrite": [("output", "overwrite")],
    "partition_output_by": [("output", "partitionBy")],
    "overwrite_partitions": [("output", "overwritePartitions")],
    "max_file_size": [("output", "maxFileSize")],
    "rows_per_file": [("output", "rowsPerFile")],
    "formulas": [("output", "formulas")],
    "timeout": [("activeDeadlineSeconds",)],
    "refresh": [("cache", "refresh")],
    "scratch": [("storage", "scratch")],
    "memory": [("map", *_MEMORY), ("reduce", *_MEMORY)],
}
NESTED_OPTIONS = tuple(_PLACES)


def fields_of(options: Mapping[str, Any]) -> Fields:
    """The spec's fields that the options set, as YAML has them. None sets nothing."""
    fields: Fields = {}
    for name, value in options.items():
        for place in _PLACES.get(name, [(to_camel(name),)]):
            nested = _as_given(name, value)
            for key in reversed(place):
                nested = {key: nested}
            fields = merged(fields, nested)
    return fields


def reading_fields(options: Mapping[str, Any]) -> Fields:
    """The fields that the options give to every input."""
    return fields_of({name: options.get(name) for name in READING_OPTIONS})


def with_pod_options(
    fields: Fields, env: Mapping[str, str] | None, secrets: Sequence[str] | None, gpus: int | None
) -> Fields:
    """Adds to the lists that `pod` has already, where other options replace what was there."""
    if isinstance(secrets, str):
        secrets = [secrets]
    if not isinstance(env, Mapping | None) or not all(type(v) is str for v in (env or {}).values()):
        raise JobError("InvalidSpec", "env must be a dict of strings, such as {'DEBUG': '1'}")
    added = {
        # Kubernetes takes $(NAME) for another variable, and $$ for a dollar sign.
        "env": [{"name": k, "value": v.replace("$", "$$")} for k, v in (env or {}).items()],
        "envFrom": [{"secretRef": {"name": name}} for name in secrets or ()],
        "tolerations": [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}] if gpus else [],
    }
    if any(added.values()):
        own = parse_spec(STAND_IN | {"pod": fields.get("pod", {})}).pod
        fields = fields | {"pod": PodSettings.model_validate(added).over(own).to_fields()}
    # Kubernetes wants a request for GPUs to equal its limit.
    is_requested = gpus is not None and GPU in str(fields.get("map"))
    amounts = {"limits": {GPU: gpus}, "requests": {GPU: gpus if is_requested else None}}
    return merged(fields, {"map": {"resources": amounts}})


def _seconds(duration: object) -> int:
    """From a number of seconds, or a text such as `90s`, `30m` or `1h30m`."""
    text = f"{duration}s" if re.fullmatch(_NUMBER, str(duration)) else str(duration)
    if not re.fullmatch(f"({_NUMBER}[smhd])+", text):
        raise JobError("InvalidSpec", f"timeout: {text!r} is not a duration such as 90s, 30m or 2h")
    parts = re.findall(f"({_NUMBER})(.)", text)
    return math.ceil(sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts))


def _as_given(name: str, value: Any) -> Any:
    if name == "timeout" and value is not None:
        return _seconds(value)
    is_listed = name in _LISTS_OF_NAMES and isinstance(value, str)
    return [each.strip() for each in value.split(",")] if is_listed else value


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Fields:
    """Nested fields merge one by one. A change that holds only None changes nothing."""
    result = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict):
            old = base.get(key)
            inner = merged(old if isinstance(old, dict) else {}, value)
            if inner or not value:
                result[key] = inner
        elif value is not None:
            result[key] = value
    return result


def merge_patch(old: Mapping[str, Any], new: Mapping[str, Any]) -> Fields:
    """The JSON merge patch that turns `old` into `new`, and so removes what `new` lacks."""
    patch: Fields = dict.fromkeys(old) | dict(new)
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            patch[key] = merge_patch(old[key], value)
    return patch
