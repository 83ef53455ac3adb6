"""Writing a finished Parquet part again, with other columns or types."""

from collections.abc import Callable, Iterator
from typing import IO, Any

from podreduce.io.formats.arrow import schemas
from podreduce.io.formats.faults import Unwritable
from podreduce.io.formats.file import File
from podreduce.io.formats.parquet.writer import stored_schema, write_batches

_ROWS_AT_ONCE = 4096

Convert = Callable[[Any, Any], Any]  # given an array and a type


def rows_of_part(file: File) -> Iterator[Any]:
    """Yields a part's rows as arrays of structs."""
    import pyarrow.parquet as pq

    with file.open() as opened:
        for batch in pq.ParquetFile(opened).iter_batches(_ROWS_AT_ONCE, use_threads=False):
            yield batch.to_struct_array()


def rewrite(
    file: IO[bytes],
    kind: Any,
    write: Callable[[bytes], object],
    convert: Convert = schemas.converted,
) -> None:
    """Copies a part with the columns of the struct `kind`, or raises `Unwritable`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    parquet, schema = pq.ParquetFile(file), stored_schema(kind)

    def batches() -> Iterator[Any]:
        for batch in parquet.iter_batches(_ROWS_AT_ONCE, use_threads=False):
            old = dict(zip(batch.schema.names, batch.columns, strict=True))
            new = [convert(old.pop(f.name, pa.nulls(len(batch))), f.type) for f in schema]
            if lost := [name for name, array in old.items() if array.null_count < len(array)]:
                raise Unwritable(f"the column {lost[0]!r} would be lost")
            yield pa.StructArray.from_arrays(new, fields=list(schema))

    metadata = parquet.metadata
    codec = metadata.row_group(0).column(0).compression if metadata.num_row_groups else "snappy"
    write_batches(batches(), schema, write, codec)
