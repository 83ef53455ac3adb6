"""Writing Parquet parts that share one schema and hold exactly what they were given."""

import io
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from podreduce.errors import BadPair, JobError
from podreduce.formats.faults import Unwritable, bad_pair
from podreduce.formats.parquet.check import checker
from podreduce.formats.rows import as_row

_BATCH_BYTES = 1 << 20
_ROW_GROUP_BYTES = 16 << 20
_DECIMAL_DIGITS = 38
_CONVERSION_ERRORS = (ValueError, TypeError, OverflowError, NotImplementedError, KeyError)

Pair = tuple[Any, Any]


def write_parquet(
    pairs: Iterable[Pair],
    write: Callable[[bytes], object],
    compression: str | None,
    schema: Any,
    spill_dir: str,
) -> tuple[int, bytes | None]:
    """Returns the number of rows and the serialized schema."""
    import pyarrow as pa

    if schema is not None:
        return _write(_batches(pairs), write, compression, schema), _serialized(schema)
    # The last row may add a column or widen one, so all rows wait on disk for the schema.
    with tempfile.TemporaryFile(dir=spill_dir) as spill:
        schema = pa.schema([])
        for batch in _batches(pairs):
            schema = _widened(schema, batch)
            pickle.dump(batch, spill)
        is_empty = not spill.tell()
        spill.seek(0)
        schema = pa.schema(_roomy(field) for field in schema)
        rows = _write(_unpickled(spill), write, compression, schema)
    return rows, None if is_empty else _serialized(schema)


def settle_schema(schemas: Iterable[bytes | None]) -> bytes | None:
    """The schema that all parts have. None stands for an empty part."""
    distinct = list(dict.fromkeys(schema for schema in schemas if schema is not None))
    if len(distinct) > 1:
        one, other = (
            ", ".join(f"{field.name}: {field.type}" for field in _deserialized(schema))
            for schema in distinct[:2]
        )
        raise JobError(
            "SchemaMismatch",
            f"the Parquet parts have different columns, ({one}) and ({other}); "
            "give the job one with mr.Job(schema=pyarrow.schema(...))",
        )
    return distinct[0] if distinct else None


def empty_part(schema: bytes, compression: str | None) -> bytes:
    part = io.BytesIO()
    _write([], part.write, compression, _deserialized(schema))
    return part.getvalue()


def _serialized(schema: Any) -> bytes:
    return bytes(schema.serialize())


def _deserialized(schema: bytes) -> Any:
    import pyarrow as pa

    return pa.ipc.read_schema(pa.py_buffer(schema))


def _batches(pairs: Iterable[Pair]) -> Iterator[list[Pair]]:
    """Copies, so that a later change to a value changes nothing."""
    buffer = io.BytesIO()
    pickler = pickle.Pickler(buffer)
    pickler.fast = True  # no memo: a batch's size must not depend on which objects are shared
    for key, value in pairs:
        try:
            if not as_row(key, value):
                raise Unwritable("the row has no column")
            pickler.dump((key, value))
        except (ValueError, TypeError, AttributeError, pickle.PickleError, RecursionError) as error:
            raise bad_pair(key, value, "parquet", error) from None
        if buffer.tell() >= _BATCH_BYTES:
            yield _drained(buffer)
    if buffer.tell():
        yield _drained(buffer)


def _drained(buffer: io.BytesIO) -> list[Pair]:
    buffer.seek(0)
    pairs = list(_unpickled(buffer))
    buffer.seek(0)
    buffer.truncate()
    return pairs


def _unpickled(file: IO[bytes]) -> Iterator[Any]:
    while True:
        try:
            yield pickle.load(file)
        except EOFError:
            return


def _widened(schema: Any, batch: list[Pair]) -> Any:
    import pyarrow as pa

    try:
        found = pa.schema(pa.infer_type([as_row(*pair) for pair in batch]))
        return pa.unify_schemas([schema, found], promote_options="permissive")
    except _CONVERSION_ERRORS as error:
        if len(batch) == 1:
            raise _misfit(batch[0], error) from None
    half = len(batch) // 2
    return _widened(_widened(schema, batch[:half]), batch[half:])


def _roomy(field: Any) -> Any:
    """Parts should not differ just because one has larger decimals."""
    import pyarrow as pa

    kind = field.type
    if pa.types.is_decimal128(kind):
        return field.with_type(pa.decimal128(_DECIMAL_DIGITS, kind.scale))
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_roomy, kind)))
    if pa.types.is_list(kind):
        return field.with_type(pa.list_(_roomy(kind.value_field)))
    return field


def _write(
    batches: Iterable[list[Pair]],
    write: Callable[[bytes], object],
    compression: str | None,
    schema: Any,
) -> int:
    import pyarrow as pa
    import pyarrow.parquet as pq

    sink = _Sink()
    try:
        writer = pq.ParquetWriter(
            sink, schema, compression=compression or "snappy", write_page_checksum=True
        )
    except _CONVERSION_ERRORS as error:
        raise BadPair(f"Parquet cannot hold these columns: {error}") from None
    rows = 0
    with writer:
        for group in _row_groups(_converted(batch, schema) for batch in batches):
            table = pa.Table.from_batches(group)
            writer.write_table(table, row_group_size=len(table))
            rows += len(table)
            write(sink.take())
    write(sink.take())
    return rows


def _row_groups(batches: Iterable[Any]) -> Iterator[list[Any]]:
    group, size = [], 0
    for batch in batches:
        group.append(batch)
        if (size := size + batch.nbytes) >= _ROW_GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _converted(batch: list[Pair], schema: Any) -> Any:
    """pyarrow drops unknown fields and coerces values in silence, so we read its work back."""
    import pyarrow as pa

    rows = [as_row(*pair) for pair in batch]
    kind = pa.struct(schema)
    try:
        array = pa.array(rows, kind)
        check_kept = checker(pa.field("row", kind))
        for row, stored in zip(rows, array.to_pylist(), strict=True):
            check_kept(row, stored)
        return pa.RecordBatch.from_arrays(array.flatten(), schema=schema)
    except _CONVERSION_ERRORS as error:
        if len(batch) == 1:
            raise _misfit(batch[0], error) from None
    half = len(batch) // 2
    return pa.concat_batches([_converted(batch[:half], schema), _converted(batch[half:], schema)])


def _misfit(pair: Pair, error: Exception) -> BadPair:
    why = f"{error}; a column has one type, which `schema` can set (`jsonl` takes mixed types)"
    return bad_pair(*pair, "parquet", why)


class _Sink(io.BytesIO):
    """pyarrow needs a real file. It counts the position itself."""

    def take(self) -> bytes:
        data = self.getvalue()
        self.seek(0)
        self.truncate()
        return data
