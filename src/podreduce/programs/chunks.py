"""Dividing a task's records among the calls of a map that takes several at once."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, repeat
from typing import Any, NamedTuple

from podreduce.formats.arrow.tables import is_table, table_of
from podreduce.formats.faults import BadInput
from podreduce.formats.parquet.batches import MISFITS
from podreduce.formats.records import Batch
from podreduce.formats.rows import as_row
from podreduce.progress import Place

_TABLE_ROWS = 8192
_TABLE_BYTES = 4 << 20

_Spot = tuple[Place, int]  # a record's offset in a place


class Chunk(NamedTuple):
    """The two arguments of one call: keys and values, or a path and a table."""

    keys: Any
    values: Any
    spots: list[_Spot] | _Spot  # each record's, or the first's if the others follow it
    first: int  # the number of its first record in the task, from 1

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + self.size)

    def part(self, start: int, end: int) -> "Chunk":
        keys = self.keys if is_table(self.values) else self.keys[start:end]
        spots = self.spots[start:end] if isinstance(self.spots, list) else self._spot(start)
        return Chunk(keys, self.values[start:end], spots, self.first + start)

    def describe(self) -> str:
        first, last = (place.describe(at) for place, at in map(self._spot, (0, self.size - 1)))
        return first if self.size == 1 else f"the batch from {first} to {last}"

    def _spot(self, index: int) -> _Spot:
        if isinstance(self.spots, list):
            return self.spots[index]
        return self.spots[0], self.spots[1] + index


def in_lists(batches: Iterable[Batch], size: int) -> Iterator[Chunk]:
    spots: list[_Spot] = []
    chunk = Chunk([], [], spots, 1)
    for keys, values, place in batches:
        for offset, (key, value) in enumerate(zip(keys, values, strict=False)):
            chunk.keys.append(key)
            chunk.values.append(value)
            spots.append((place, offset))
            if len(spots) == size:
                yield chunk
                chunk = Chunk([], [], spots := [], chunk.first + size)
    if spots:
        yield chunk


def in_tables(batches: Iterable[Batch], columns: Sequence[str]) -> Iterator[Chunk]:
    first = 1
    for (path, are_tables), alike in groupby(batches, lambda b: (b.place.path, is_table(b.values))):
        for table, spots in (_tables_as_read if are_tables else _tables_of_rows)(alike):
            yield Chunk(path, _completed(table, columns), spots, first)
            first += len(table)


def _tables_as_read(batches: Iterable[Batch]) -> Iterator[tuple[Any, Any]]:
    return ((batch.values, (batch.place, 0)) for batch in batches)


def _tables_of_rows(batches: Iterable[Batch]) -> Iterator[tuple[Any, Any]]:
    rows: list[dict[str, Any]] = []
    spots: list[_Spot] = []
    size = 0
    for keys, values, place in batches:
        # A key that is only the file's path is no column.
        pairs = zip(repeat(None) if isinstance(keys, repeat) else keys, values, strict=False)
        for offset, pair in enumerate(pairs):
            rows.append(row := as_row(*pair))
            spots.append((place, offset))
            size += sum(len(cell) for cell in row.values() if isinstance(cell, str | bytes | list))
            if len(rows) == _TABLE_ROWS or size > _TABLE_BYTES:
                yield _table(rows, spots), spots
                rows, spots, size = [], [], 0
    if rows:
        yield _table(rows, spots), spots


def _table(rows: list[dict[str, Any]], spots: list[_Spot]) -> Any:
    try:
        return table_of(rows)
    except MISFITS as error:
        where = Chunk(None, rows, spots, 0).describe()
        raise BadInput(
            f"{where} is no table: {error}; leave that column out with `columns`"
        ) from None


def _completed(rows: Any, columns: Sequence[str]) -> Any:
    """Has each chosen column, even if these rows of JSON all lack it."""
    import pyarrow as pa

    table = rows if isinstance(rows, pa.Table) else pa.Table.from_batches([rows])
    for name in set(columns) - set(table.schema.names):
        table = table.append_column(name, pa.nulls(len(table)))
    return table.select(columns) if columns else table
