"""Dividing rows among folders such as `lang=en`, as Hive lays them out."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, time
from decimal import Decimal
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any
from uuid import UUID

from podreduce.common.messages import brief
from podreduce.common.numpy_values import is_numpy
from podreduce.errors import LimitExceeded
from podreduce.io.formats.faults import Unwritable, bad_pair
from podreduce.io.formats.names import HIVE_NULL, folder_columns
from podreduce.io.formats.rows import as_row
from podreduce.shuffle import ExternalSort
from podreduce.spec.limits import MAX_OUTPUT_PARTITIONS

# What Hive escapes, what Windows forbids in a name, and what a URL would take for a space.
_SPECIAL = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\{}\[\]^<>|+]""")
_LONGEST_NAME = 255

Pair = tuple[Any, Any]


def by_partition(
    pairs: Iterable[Pair], columns: Sequence[str], memory: int, spill_dir: str
) -> Iterator[tuple[str, Iterator[Pair]]]:
    """Each folder, with its rows in their order. Sorting them means one open file at a time."""
    sort = ExternalSort(memory, spill_dir)
    sort.extend(_placed(pairs, columns))
    for folder, rows in groupby(sort, itemgetter(0)):
        yield folder, ((None, row) for _, row in rows)


class WrittenPartitions:
    """The partitions that a job writes, in all the tables among its outputs.

    Each is replaced in every table that has its columns, even if the job has no rows for it there.
    So a rerun of a day that rejects no rows removes that day's earlier rejects.
    """

    def __init__(self, parts: Iterable[str]) -> None:
        self._values = defaultdict[tuple[str, ...], set[tuple[str | None, ...]]](set)
        for folder in set(map(posixpath.dirname, parts)) - {""}:
            values = folder_columns(f"{folder}/")
            self._values[tuple(values)].add(tuple(values.values()))

    def among(self, folders: Iterable[str]) -> set[str]:
        """Those of a table's folders that the job replaces."""
        return {folder for folder in folders if self._covers(folder_columns(f"{folder}/"))}

    def _covers(self, own: dict[str, str | None]) -> bool:
        return any(
            own.keys() >= set(columns) and tuple(map(own.get, columns)) in values
            for columns, values in self._values.items()
        )


def check_partition_count(count: int) -> None:
    if count > MAX_OUTPUT_PARTITIONS:
        raise LimitExceeded(
            f"A job writes at most {MAX_OUTPUT_PARTITIONS:,} partitions of one output. Partition "
            "it by columns that have fewer values."
        )


def _placed(pairs: Iterable[Pair], columns: Sequence[str]) -> Iterator[Pair]:
    folders = set()
    for key, value in pairs:
        try:
            row = dict(as_row(key, value))
            if missing := [name for name in columns if name not in row]:
                raise Unwritable(f"it has no column {missing[0]!r} to partition by; give it None")
            folder = "".join([_folder(name, _as_text(row.pop(name))) for name in columns])
            if not row:
                raise Unwritable("it has no column besides those that it is partitioned by")
        except ValueError as error:
            raise bad_pair(key, value, "a row", error) from None
        if folder not in folders:
            folders.add(folder)
            check_partition_count(len(folders))
        yield folder, row


def _as_text(value: Any) -> str | None:
    if value is None or type(value) is str:
        return value
    value = value.tolist() if is_numpy(value) else value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | int):  # an enum is written as its value
        return str.__str__(value) if isinstance(value, str) else str(int(value))
    if isinstance(value, float | Decimal | date | time | UUID):
        return str(value)
    raise Unwritable(f"{brief(value)} cannot name a partition; use a str, a number or a date")


@lru_cache(MAX_OUTPUT_PARTITIONS)
def _folder(column: str, value: str | None) -> str:
    if value is None:
        text = HIVE_NULL
    else:
        text = "%5F" + value[1:] if value == HIVE_NULL else _escaped(value)
    if len((name := f"{_escaped(column)}={text}").encode()) > _LONGEST_NAME:
        raise Unwritable(f"its {column!r} is too long for a folder's name")
    return f"{name}/"


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda special: f"%{ord(special[0]):02X}", text)
