"""From a job's options to its spec's fields. An option is a flag, and an argument of `job.run`."""

from collections.abc import Mapping
from typing import Any

from pydantic.alias_generators import to_camel

from podreduce.spec.data import READING_OPTIONS

Fields = dict[str, Any]

_LISTS_OF_NAMES = ("columns", "column_names", "partition_output_by")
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


def _as_given(name: str, value: Any) -> Any:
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
