"""From pairs to batches of rows, each an Arrow array of structs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from types import NoneType
from typing import Any

from podreduce.common.messages import brief
from podreduce.errors import BadPair, LateBadPair
from podreduce.io.formats import fast_paths
from podreduce.io.formats.arrow import schemas
from podreduce.io.formats.arrow.arrays import checked_array, to_array
from podreduce.io.formats.arrow.buffers import array_of
from podreduce.io.formats.arrow.schemas import MISFITS
from podreduce.io.formats.arrow.tables import PairsAndTables, is_table, stretches_of
from podreduce.io.formats.faults import Unwritable, bad_pair
from podreduce.io.formats.rows import as_row
from podreduce.shuffle import packed_blocks, unpack_pairs


class RowBatches:
    """A converter from pairs and tables to Arrow batches, which tracks the rows' schema.

    `kind` is the job's `schema` as a struct. Without one, it widens to hold all rows so far.
    """

    def __init__(self, schema: Any, settled: Any = None) -> None:
        import pyarrow as pa

        self._is_given = schema is not None
        self.kind = pa.struct(schema if self._is_given else settled or [])

    def of(self, pairs: Iterable[tuple[Any, Any]]) -> Iterator[Any]:
        for stretch in stretches_of(pairs):
            if is_table(stretch) and (batches := self._of_table(stretch)) is not None:
                yield from batches
                continue
            given = PairsAndTables([stretch]) if is_table(stretch) else stretch
            for count, block in packed_blocks(given):
                batch = self._of_block(count, block)
                yield from self._converted(*unpack_pairs(block)) if batch is None else [batch]

    def _of_block(self, count: int, block: bytes) -> Any:
        """Converts a block by the fast path in C. Returns None if that cannot take its rows."""
        import pyarrow as pa

        with suppress(*MISFITS):
            if columns := fast_paths.columns_of(block):
                arrays = [
                    array_of(count, kind, content) if kind else to_array(content)
                    for _, kind, content in columns
                ]
                batch = pa.StructArray.from_arrays(arrays, [name for name, *_ in columns])
                return self._fitted(batch)
        return None

    def _fitted(self, batch: Any) -> Any:
        if not self._is_given:
            self.kind = schemas.widened(self.kind, batch.type)
        elif not schemas.holds(self.kind, batch.type):
            raise Unwritable("the rows do not fit the schema as they are")
        return schemas.conformed(batch, self.kind) if self._is_given else batch

    def _of_table(self, table: Any) -> list[Any] | None:
        """Converts a table to batches. Returns None if its rows must be converted as pairs."""
        import pyarrow as pa

        names = sorted(table.schema.names, key=lambda name: name != "key")
        if not names or len(set(names)) < len(names):
            raise BadPair(f"a table needs columns with distinct names, not {brief(names)}.")
        table = table.select(names)
        parts = table.to_batches() if isinstance(table, pa.Table) else [table]
        batches = [part.to_struct_array() for part in parts if len(part)]
        with suppress(*MISFITS):
            return list(map(self._fitted, batches))
        return None

    def _converted(self, keys: Sequence[Any], values: Sequence[Any]) -> Iterator[Any]:
        """Converts pairs in Python. A batch that fails is halved until the bad pair is found."""
        try:
            batch = self._given(keys, values) if self._is_given else self._inferred(keys, values)
        except MISFITS as error:
            if len(keys) == 1:
                raise LateBadPair(_misfit(keys[0], values[0], error).message) from None
        else:
            yield batch
            return
        half = len(keys) // 2
        yield from self._converted(keys[:half], values[:half])
        yield from self._converted(keys[half:], values[half:])

    def _inferred(self, keys: Sequence[Any], values: Sequence[Any]) -> Any:
        import pyarrow as pa

        batch = _rows(keys, values)
        if not pa.types.is_struct(batch.type):
            raise Unwritable("the name of a column must be a str")
        self.kind = schemas.widened(self.kind, batch.type)
        return batch

    def _given(self, keys: Sequence[Any], values: Sequence[Any]) -> Any:
        import pyarrow as pa

        rows = list(map(as_row, keys, values))
        if unknown := set().union(*rows) - {field.name for field in self.kind}:
            raise Unwritable(f"the field {brief(min(unknown, key=str))} is not in the schema")
        columns = [_column([row.get(field.name) for row in rows], field) for field in self.kind]
        return pa.StructArray.from_arrays(columns, fields=list(self.kind))


def _rows(keys: Sequence[Any], values: Sequence[Any]) -> Any:
    """Makes an array of structs, without a dict for each pair if all pairs have one shape."""
    import pyarrow as pa

    key_kinds, value_kinds = set(map(type, keys)), set(map(type, values))
    if NoneType not in key_kinds and not any(issubclass(kind, dict) for kind in value_kinds):
        return pa.StructArray.from_arrays([to_array(keys), to_array(values)], ["key", "value"])
    if key_kinds != {NoneType} or value_kinds != {dict}:
        values = [dict(row) if type(row) is not dict else row for row in map(as_row, keys, values)]
    if not all(values):
        raise Unwritable("the row has no column")
    return to_array(values)


def _column(values: list[Any], field: Any) -> Any:
    with suppress(*MISFITS):
        found = to_array(values)
        if schemas.holds(field.type, found.type) and (field.nullable or not found.null_count):
            return schemas.conformed(found, field.type)
    return checked_array(values, field)


def _misfit(key: Any, value: Any, error: Exception) -> BadPair:
    if isinstance(error, RecursionError) or str(error) == schemas.TOO_MANY_FIELDS:
        return bad_pair(key, value, "parquet", error)
    why = f"{error}; a column has one type, which `schema` can set (`jsonl` takes mixed types)"
    return bad_pair(key, value, "parquet", why)
