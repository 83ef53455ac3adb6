"""Writing Parquet parts that share one schema and hold exactly what they were given."""

import io
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any

from podreduce.errors import JobError, LateBadPair
from podreduce.formats.arrow import schemas
from podreduce.formats.faults import Unwritable
from podreduce.formats.parquet.batches import MISFITS, RowBatches
from podreduce.formats.records import OpenFile

_ROW_GROUP_BYTES = 16 << 20
_ROW_GROUP_ROWS = 100_000  # the writer's dictionaries take many times the size of short values
_CELLS_AT_ONCE = 1 << 19  # rows that lack most fields grow when they get them as nulls


class ParquetFiles:
    def __init__(
        self, open_file: OpenFile, compression: str | None, most_bytes: int | None
    ) -> None:
        self._open_file = open_file
        self._compression = compression
        self._most_bytes = most_bytes

    def write(
        self, groups: Iterable[tuple[str, Any]], schema: Any, settled: bytes | None, spill_dir: str
    ) -> tuple[int, bytes | None]:
        """Returns the number of rows and their schema."""
        import pyarrow as pa

        rows = RowBatches(schema, _deserialized(settled) if settled else None)
        # None comes first, so that a group with no rows gets its file too.
        batches = (
            (folder, batch) for folder, pairs in groups for batch in chain([None], rows.of(pairs))
        )
        if schema is not None:
            return self._write_all(batches, schema), _serialized(schema)
        # The last row may add a column or widen one, so all rows wait on disk for the schema.
        with tempfile.TemporaryFile(dir=spill_dir) as spill:
            count = 0
            for batch in batches:
                pickle.dump(batch, spill, 5)
                count += 1
            spill.seek(0)
            stored = (pickle.load(spill) for _ in range(count))
            written = self._write_all(stored, _stored_schema(rows.kind))
        return written, _serialized(pa.schema(rows.kind)) if written else None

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


def settle_schema(found: Iterable[bytes | None]) -> bytes | None:
    """The schema that one part with all the rows would have. None stands for an empty part."""
    distinct = list(dict.fromkeys(filter(None, found)))
    if len(distinct) < 2:
        return next(iter(distinct), None)
    import pyarrow as pa

    try:
        kind = reduce(schemas.merged, map(_deserialized, distinct))
        if schemas.count_fields(kind) > schemas.MOST_FIELDS:
            raise Unwritable(schemas.TOO_MANY_FIELDS)
    except Unwritable as why:
        raise JobError(
            "BadPair",
            f"cannot write the output as parquet: {why}; a column has one type, which `schema` "
            "can set (`jsonl` takes mixed types).",
        ) from None
    return _serialized(pa.schema(kind))


def is_same_schema(one: bytes, other: bytes) -> bool:
    return one == other or bool(_deserialized(one) == _deserialized(other))


def empty_part(schema: bytes, compression: str | None) -> bytes:
    part = io.BytesIO()
    _write([], part.write, compression, _stored_schema(_deserialized(schema)))
    return part.getvalue()


def _stored_schema(kind: Any) -> Any:
    import pyarrow as pa

    return pa.schema(field.with_type(schemas.storable(field.type)) for field in kind)


def _serialized(schema: Any) -> bytes:
    return bytes(schema.serialize())


def _deserialized(schema: bytes) -> Any:
    import pyarrow as pa

    return pa.struct(pa.ipc.read_schema(pa.py_buffer(schema)))


def _write(
    row_groups: Iterable[list[Any]],
    write: Callable[[bytes], object],
    compression: str | None,
    schema: Any,
    most_bytes: int | None = None,
) -> int:
    """Takes row groups until there are no more, or the file is full."""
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
    """pyarrow needs a real file. It counts the position itself."""

    def take(self) -> bytes:
        data = self.getvalue()
        self.seek(0)
        self.truncate()
        return data
