"""Writing Parquet parts that share one schema and hold exactly the values that they were given.

Without a `schema`, a task infers one from its own rows and reports it. `settle_schema` merges the
schemas of all tasks. A task whose files differ from the result runs again, starting from that
settled schema, because an upload cannot be read back and rewritten before the commit.
"""

import io
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import IO, Any, NamedTuple

from podreduce.errors import JobError, LateBadPair
from podreduce.io.formats.arrow import schemas
from podreduce.io.formats.arrow.schemas import MISFITS, deserialized, serialized
from podreduce.io.formats.faults import Unwritable
from podreduce.io.formats.parquet.batches import RowBatches
from podreduce.io.formats.parquet.kept_types import beside_kept, misfits_among
from podreduce.io.formats.records import OpenFile

_ROW_GROUP_BYTES = 16 << 20
_ROW_GROUP_ROWS = 100_000  # the writer's dictionaries take many times the size of short values
_CELLS_AT_ONCE = 1 << 19  # rows that lack most fields grow when they get them as nulls


class PartTypes(NamedTuple):
    """The columns of one task's files, as serialized schemas."""

    own: bytes | None = None  # what its rows need. None if it has no rows, and was given no schema
    stored: bytes | None = None  # what it wrote, if the table's kept parts made that differ
    misfits: bytes | None = None  # the kept columns that could not hold its values


class ParquetFiles:
    """A writer of one task's Parquet files, which starts a new file near `most_bytes`."""

    def __init__(
        self, open_file: OpenFile, compression: str | None, most_bytes: int | None
    ) -> None:
        self._open_file = open_file
        self._compression = compression
        self._most_bytes = most_bytes

    def write(
        self,
        groups: Iterable[tuple[str, Any]],
        schema: Any,
        settled: bytes | None,
        kept: bytes | None,
        spill_dir: str,
    ) -> tuple[int, PartTypes]:
        """Writes each group's pairs to its folder. Returns the number of rows and their types.

        `schema` is the user's, `settled` is that of the job's other parts, and `kept` is that of
        the table's existing parts. A column is written in its `kept` type if that holds its values.
        """
        import pyarrow as pa

        rows = RowBatches(schema, deserialized(settled) if settled else None)
        kept_kind = deserialized(kept) if kept else pa.struct([])
        # None comes first, so that a group with no rows gets its file too.
        batches = (
            (folder, batch) for folder, pairs in groups for batch in chain([None], rows.of(pairs))
        )
        if schema is not None and beside_kept(rows.kind, kept_kind) == rows.kind:
            return self._write_all(batches, schema), PartTypes(serialized(schema))
        # The last row may add a column or widen one, so all rows wait on disk for the schema.
        with tempfile.TemporaryFile(dir=spill_dir) as spill:
            for batch in batches:
                pickle.dump(batch, spill, 5)
            arrays = (batch for _, batch in _spilled(spill) if batch is not None)
            misfits = misfits_among(arrays, rows.kind, kept_kind)
            kind = beside_kept(rows.kind, kept_kind, {field.name for field in misfits})
            written = self._write_all(
                _spilled(spill), stored_schema(kind, schema.metadata if schema else None)
            )
        if not written and schema is None:
            return 0, PartTypes()
        return written, PartTypes(
            serialized(rows.kind),
            None if kind == rows.kind else serialized(kind),
            serialized(misfits) if misfits else None,
        )

    def _write_all(self, batches: Iterable[tuple[str, Any]], schema: Any) -> int:
        rows, most = 0, self._most_bytes
        for folder, of_folder in groupby(batches, itemgetter(0)):
            arrays = (batch for _, batch in of_folder if batch is not None)
            group_bytes = min(_ROW_GROUP_BYTES, most // 2) if most else _ROW_GROUP_BYTES
            remaining = _row_groups(_conformed(arrays, schema, group_bytes), group_bytes)
            first: list[Any] = []
            while True:
                with self._open_file(folder) as out:
                    rows += _write(
                        chain(first, remaining), out.write, self._compression, schema, most
                    )
                if not (first := list(islice(remaining, 1))):
                    break
        return rows


def _spilled(spill: IO[bytes]) -> Iterator[tuple[str, Any]]:
    end = spill.seek(0, io.SEEK_END)
    spill.seek(0)
    while spill.tell() < end:
        yield pickle.load(spill)


def settle_schema(found: Iterable[bytes | None]) -> bytes | None:
    """Returns the schema that one part with all the rows would have. None means an empty part."""
    try:
        return schemas.merge_serialized(found)
    except Unwritable as why:
        raise JobError(
            "BadPair",
            f"cannot write the output as parquet: {why}; a column has one type, which `schema` "
            "can set (`jsonl` takes mixed types).",
        ) from None


def is_same_schema(one: bytes, other: bytes) -> bool:
    return one == other or bool(deserialized(one) == deserialized(other))


def empty_parquet(schema: bytes | None, compression: str | None) -> bytes:
    """Returns a file with no rows. DuckDB needs a column, so the default is key and value."""
    import pyarrow as pa

    kind = deserialized(schema) if schema else pa.struct({"key": pa.null(), "value": pa.null()})
    part = io.BytesIO()
    write_batches([], stored_schema(kind), part.write, compression)
    return part.getvalue()


def stored_schema(kind: Any, metadata: Any = None) -> Any:
    import pyarrow as pa

    return pa.schema((field.with_type(schemas.storable(field.type)) for field in kind), metadata)


def write_batches(
    batches: Iterable[Any], schema: Any, write: Callable[[bytes], object], compression: str | None
) -> None:
    """Writes arrays of structs as one file."""
    rows = _conformed(batches, schema, _ROW_GROUP_BYTES)
    _write(_row_groups(rows, _ROW_GROUP_BYTES), write, compression, schema)


def _write(
    row_groups: Iterable[list[Any]],
    write: Callable[[bytes], object],
    compression: str | None,
    schema: Any,
    most_bytes: int | None = None,
) -> int:
    """Writes row groups until there are no more or the file is full. Returns the number of rows."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    sink = _Sink()
    try:
        writer = pq.ParquetWriter(
            sink, schema, compression=compression or "snappy", write_page_checksum=True
        )
    except MISFITS as error:
        raise LateBadPair(f"Parquet cannot hold these columns: {error}") from None
    rows = size = 0
    with writer:
        for group in row_groups:
            table = pa.Table.from_batches(group)
            writer.write_table(table, row_group_size=len(table))
            rows += len(table)
            del table, group[:]
            write(data := sink.take())
            size += len(data)
            if most_bytes and size + len(data) // 2 >= most_bytes:
                break
    write(sink.take())
    return rows


def _conformed(batches: Iterable[Any], schema: Any, group_bytes: int) -> Iterator[Any]:
    import pyarrow as pa

    kind = pa.struct(schema)
    most_rows = min(_ROW_GROUP_ROWS, _CELLS_AT_ONCE // schemas.count_fields(kind))
    for batch in batches:
        step = max(1, min(most_rows, len(batch) * group_bytes // (2 * batch.nbytes + 1)))
        for start in range(0, len(batch), step):
            try:
                rows = schemas.conformed(batch[start : start + step], kind)
            except MISFITS as error:
                raise LateBadPair(
                    f"cannot write the output as parquet: a value does not fit the type that its "
                    f"column needs for other rows: {error}."
                ) from None
            yield pa.RecordBatch.from_arrays(rows.flatten(), schema=schema)


def _row_groups(batches: Iterable[Any], group_bytes: int) -> Iterator[list[Any]]:
    group, size, rows = [], 0, 0
    for batch in batches:
        group.append(batch)
        size, rows = size + batch.nbytes, rows + len(batch)
        if size >= group_bytes or rows >= _ROW_GROUP_ROWS:
            yield group
            group, size, rows = [], 0, 0
    if group:
        yield group


class _Sink(io.BytesIO):
    """A buffer for pyarrow's output. It can be emptied, as pyarrow tracks its own position."""

    def take(self) -> bytes:
        data = self.getvalue()
        self.seek(0)
        self.truncate()
        return data
