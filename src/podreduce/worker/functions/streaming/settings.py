"""Hadoop's `-D` settings: those that we honour, those that change nothing, and the rest."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from podreduce.errors import JobError
from podreduce.spec.limits import MAX_TASKS
from podreduce.worker.functions.streaming.fields import KeyField, parse_key_fields

_OLD_NAMES = {
    "mapred.reduce.tasks": "mapreduce.job.reduces",
    "map.output.key.field.separator": "mapreduce.map.output.key.field.separator",
    "mapred.text.key.partitioner.options": "mapreduce.partition.keypartitioner.options",
    "mapred.text.key.comparator.options": "mapreduce.partition.keycomparator.options",
}
# These Java classes do only what their options say, and we honour those options.
_IMPLIED_CLASSES = (".KeyFieldBasedComparator", ".KeyFieldBasedPartitioner")
_HADOOPS = re.compile(r"(mapreduce|mapred|stream|textinputformat)\.|.*\.class$")
_TUNING_ONLY = re.compile(
    r"job\.(name|priority|maps|queue|ubertask|running|jvm)|map\.tasks|memory|java\.opts|vcores"
    r"|speculative|timeout|max\.?attempts|io\.sort|slowstart|shuffle|split\.(min|max)size"
    r"|(min|max)\.split|map\.output\.compress|compress\.map\.output|dir\.recursive"
)


class Cut(NamedTuple):
    """Where a program's output line is cut into key and value."""

    separator: bytes = b"\t"
    key_fields: int = 1


class HadoopSettings(NamedTuple):
    """The `-D` settings that a streaming job honours."""

    map_cut: Cut
    reduce_cut: Cut
    field_separator: bytes
    partition_fields: list[KeyField]
    sort_fields: list[KeyField]
    reducers: int | None
    fails_on_exit_status: bool


def parse_settings(options: Mapping[str, str]) -> HadoopSettings:
    left = {_OLD_NAMES.get(name, name): value for name, value in options.items()}

    def number(name: str, least: int) -> int | None:
        if (text := left.pop(name, None)) is None:
            return None
        if not (text.isascii() and text.isdigit() and least <= int(text) <= MAX_TASKS):
            raise _refusal(name, f"must be a number from {least} to {MAX_TASKS:,}, not {text!r}")
        return int(text)

    def separator(name: str) -> bytes:
        return left.pop(name, "").encode() or b"\t"

    def cut(phase: str) -> Cut:
        fields = number(f"stream.num.{phase}.output.key.fields", 1)
        return Cut(separator(f"stream.{phase}.output.field.separator"), fields or 1)

    def key_fields(name: str, default: str = "") -> list[KeyField]:
        try:
            return parse_key_fields(left.pop(name, default))
        except ValueError as error:
            raise _refusal(name, str(error)) from None

    leading = number("num.key.fields.for.partition", 0)
    settings = HadoopSettings(
        map_cut=cut("map"),
        reduce_cut=cut("reduce"),
        field_separator=separator("mapreduce.map.output.key.field.separator"),
        partition_fields=key_fields(
            "mapreduce.partition.keypartitioner.options", f"-k1,{leading}" if leading else ""
        ),
        sort_fields=key_fields("mapreduce.partition.keycomparator.options"),
        reducers=number("mapreduce.job.reduces", 0),
        fails_on_exit_status=left.pop("stream.non.zero.exit.is.failure", "").lower() != "false",
    )
    for name, value in left.items():
        is_harmless = _TUNING_ONLY.search(name) or value.endswith(_IMPLIED_CLASSES)
        is_off = name.endswith(".compress") and value.lower() == "false"
        if _HADOOPS.match(name) and not is_harmless and not is_off:
            raise _refusal(name, "could change the result, and podreduce does not honour it")
    return settings


def as_variables(options: Mapping[str, str]) -> dict[str, str]:
    return {re.sub("[^A-Za-z0-9]", "_", name): value for name, value in options.items()}


def _refusal(name: str, problem: str) -> JobError:
    return JobError("InvalidSpec", f"The setting {name} {problem}.")
