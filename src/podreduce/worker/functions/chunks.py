"""Dividing a task's records among the calls of a map that takes several at once."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, repeat
from typing import Any, NamedTuple

from podreduce.common.messages import brief
from podreduce.common.progress import Place, Progress, ShowRecord
from podreduce.io.formats.arrow import schemas
from podreduce.io.formats.arrow.schemas import MISFITS
from podreduce.io.formats.arrow.tables import is_table, table_of
from podreduce.io.formats.arrow.values import to_rows
from podreduce.io.formats.faults import BadInput
from podreduce.io.formats.records import Batch
from podreduce.io.formats.rows import as_row

_TABLE_ROWS = 8192
_TABLE_BYTES = 4 << 20

_Spot = tuple[Place, int]  # a record's offset in a place


class Position(NamedTuple):
    """Where the records of a chunk are, for a message about them."""

    first: Place
    last: Place
    numbers: range
    show: ShowRecord | None  # if it has only one

    def enter(self, progress: Progress, others: int = 0) -> None:
        """`others` is 1 if other calls run beside it, so that a crash is not blamed on it."""
        span = len(self.numbers) + others
        progress.enter_call(self.first, self.last, self.numbers[-1], span, self.show)

    def without_records(self) -> "Position":
        """Keeps only the text that a message would show."""
        with suppress(ValueError):  # an int may be too long to show
            return self._replace(show=self.show and partial(str, self.show()))
        return self._replace(show=None)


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

    @property
    def ends(self) -> tuple[Place, Place]:
        """Where its first record and its last are."""
        first, last = (place.after(at) for place, at in map(self._spot, (0, self.size - 1)))
        return first, last

    def position(self) -> Position:
        return Position(*self.ends, self.numbers, self._only_record if self.size == 1 else None)

    def _only_record(self) -> str:
        if is_table(self.values):
            return brief(to_rows(self.values)[0])
        return shown_record(self.keys[0], self.values[0], self.ends[0])

    def _spot(self, index: int) -> _Spot:
        if isinstance(self.spots, list):
            return self.spots[index]
        return self.spots[0], self.spots[1] + index


def shown_record(key: Any, value: Any, place: Place) -> str:
    """The position names the file already, so a key that is only its path is left out."""
    return brief(value if isinstance(key, str) and key == place.path else (key, value))


def in_lists(batches: Iterable[Batch], size: int, progress: Progress) -> Iterator[Chunk]:
    spots: list[_Spot] = []
    chunk = Chunk([], [], spots, progress.records + 1)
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


def in_tables(
    batches: Iterable[Batch], columns: Sequence[str], progress: Progress, row_type: bytes | None
) -> Iterator[Chunk]:
    """`row_type` is from `RowType`, if the rows are the pairs of an earlier step."""
    first, kind = progress.records + 1, schemas.deserialized(row_type) if row_type else None
    for (path, _, are_tables), alike in groupby(batches, _table_key):
        for rows, spots in (_tables_as_read if are_tables else _lists_of_rows)(alike):
            chunk = Chunk(path, rows, spots, first)
            try:
                table = rows if are_tables else table_of(rows, kind)
            except MISFITS as error:
                raise BadInput(
                    f"{progress.describe(*chunk.ends)} is no table: {error}; leave that column "
                    "out with `columns`"
                ) from None
            yield chunk._replace(values=_completed(table, columns))
            first += len(table)


def _table_key(batch: Batch) -> tuple[str, int, bool]:
    return batch.place.path, batch.place.block, is_table(batch.values)


def _tables_as_read(batches: Iterable[Batch]) -> Iterator[tuple[Any, Any]]:
    return ((batch.values, (batch.place, 0)) for batch in batches)


def _lists_of_rows(batches: Iterable[Batch]) -> Iterator[tuple[Any, Any]]:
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
                yield rows, spots
                rows, spots, size = [], [], 0
    if rows:
        yield rows, spots


def _completed(rows: Any, columns: Sequence[str]) -> Any:
    """Has each chosen column, even if these rows of JSON all lack it."""
    import pyarrow as pa

    table = rows if isinstance(rows, pa.Table) else pa.Table.from_batches([rows])
    for name in set(columns) - set(table.schema.names):
        table = table.append_column(name, pa.nulls(len(table)))
    return table.select(columns) if columns else table
