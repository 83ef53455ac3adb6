"""Selecting a row's columns, and adding the partition columns from its file's folder names."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from podreduce.common.messages import shortened
from podreduce.io.formats import fast_paths
from podreduce.io.formats.arrow import buffers
from podreduce.io.formats.arrow.values import rows_of
from podreduce.io.formats.faults import BadInput
from podreduce.io.formats.file import File
from podreduce.io.formats.names import folder_columns
from podreduce.io.formats.records import Source


def chosen_columns(file: File, names: Sequence[str]) -> list[str]:
    """Returns which of the file's own columns to read.

    A file may lack some. The plan has checked that each is in at least one file.
    """
    return [name for name in wanted_columns(file.source, names) if name in names]


def wanted_columns(source: Source, names: Sequence[str]) -> list[str]:
    """Returns the job's `columns`, or else `names`, without those that the map never uses."""
    return [name for name in source.columns or names if source.used is None or name in source.used]


class UsedColumns(Sequence[Any]):
    """Rows stored as columns, for a map that only looks up fields by name.

    Such a map does not change its row, so iteration can reuse one dict for all rows.
    """

    def __init__(self, columns: dict[str, list[Any]], count: int) -> None:
        self.columns = columns
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[dict[str, Any]]:
        names = tuple(map(sys.intern, self.columns))  # as the names in the map's code are
        return fast_paths.refilled_rows(names, tuple(self.columns.values()), self._count)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[at] for at in range(self._count)[index]]
        at = range(self._count)[index]  # a row without columns must still be in range
        return {name: column[at] for name, column in self.columns.items()}


def as_records(source: Source, columns: dict[str, list[Any]], count: int) -> Sequence[Any]:
    return rows_of(columns, count) if source.used is None else UsedColumns(columns, count)


def require_columns(wanted: Sequence[str], real: Collection[str], where: str) -> None:
    if unknown := [name for name in wanted if name not in real]:
        listed = shortened(", ".join(real), 900)
        raise BadInput(f"`columns` names {unknown[0]!r}, but the columns of {where} are: {listed}")


def no_columns_in(file: File) -> BadInput:
    return BadInput(f"`columns` does not apply to {file.path}, which is not CSV, JSON or Parquet")


def added_columns(file: File) -> dict[str, str | None]:
    wanted = file.source.columns
    return {n: value for n, value in folder_columns(file.path).items() if n in wanted or not wanted}


def with_columns(rows: Any, added: Mapping[str, str | None]) -> Any:
    """Adds constant columns to records or to an Arrow table. Existing columns are kept."""
    for name, value in added.items():
        if isinstance(rows, list):
            for row in rows:
                if isinstance(row, dict):
                    row.setdefault(name, value)
        elif isinstance(rows, UsedColumns):
            rows.columns.setdefault(name, [value] * len(rows))
        elif name not in rows.schema.names:
            import pyarrow as pa

            mask = buffers.booleans([True]) if value is None else None
            rows = rows.append_column(
                name, pa.repeat(buffers.strings([value or ""], mask)[0], len(rows))
            )
    return rows
