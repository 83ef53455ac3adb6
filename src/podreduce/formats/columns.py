"""Choosing a row's columns, and adding those that its file's folders stand for."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from podreduce.formats.arrow import buffers
from podreduce.formats.faults import BadInput
from podreduce.formats.file import File
from podreduce.formats.names import folder_columns
from podreduce.messages import shortened


def chosen_columns(file: File, names: Sequence[str]) -> list[str]:
    """Which of the file's own columns to read. The plan has seen that some file has each."""
    if not (wanted := file.source.columns):
        return list(names)
    return [name for name in wanted if name in names]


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
    """`rows` is a list or an Arrow table. A column that it has already is kept."""
    for name, value in added.items():
        if isinstance(rows, list):
            for row in rows:
                if isinstance(row, dict):
                    row.setdefault(name, value)
        elif name not in rows.schema.names:
            import pyarrow as pa

            mask = buffers.booleans([True]) if value is None else None
            rows = rows.append_column(
                name, pa.repeat(buffers.strings([value or ""], mask)[0], len(rows))
            )
    return rows
