"""Reading Parquet, a row group at a time."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, repeat
from typing import IO, Any

from podreduce.common.progress import Place
from podreduce.io.formats.arrow.values import to_columns
from podreduce.io.formats.columns import as_records, chosen_columns
from podreduce.io.formats.faults import BadInput
from podreduce.io.formats.file import File
from podreduce.io.formats.range_file import RangeFile
from podreduce.io.formats.records import Batch

_BATCH_BYTES = 1 << 18
_BATCH_ROWS = 2048
_TABLE_SCALE = 16  # a table takes far less memory than its rows would as Python objects
_MOST_BATCH_BYTES = 16 << 20  # for one column, if every row had its longest string
_BUFFER_BYTES = 1 << 20  # for each column


def cuts(file: File, wanted: Sequence[int]) -> list[int]:
    with _opened(file) as parquet:
        starts = _starts(parquet.metadata, file.piece.file_size)
    return [starts[index] for cut in wanted if (index := bisect_left(starts, cut)) < len(starts)]


def schema_of(file: File) -> bytes:
    with _opened(file) as parquet:
        return bytes(parquet.schema_arrow.remove_metadata().serialize())


def column_names(file: File) -> list[str]:
    """Returns the columns' names, or none for a file with no rows, whose columns may be made up."""
    with _opened(file) as parquet:
        return list(parquet.schema_arrow.names) if parquet.metadata.num_rows else []


def read_parquet(file: File) -> Iterator[Batch]:
    with _stored(file) as stored, _parsed(file, stored) as parquet:
        names = parquet.schema_arrow.names
        if len(set(names)) < len(names):
            raise BadInput(f"{file.path} has two columns of one name; read it with `read`")
        source, chosen = file.source, chosen_columns(file, names)
        row, starts = 1, enumerate(_starts(parquet.metadata, file.piece.file_size))
        is_own = {index: file.piece.start <= start < file.piece.end for index, start in starts}
        file.records = sum(parquet.metadata.row_group(n).num_rows for n in is_own if is_own[n])
        for index in is_own:
            group = parquet.metadata.row_group(index)
            if not (group.num_rows and is_own[index]):
                row += group.num_rows
                continue
            columns = _columns_in(group, chosen)
            if isinstance(stored, RangeFile):
                stored.expect(map(_range_of, columns))
            size = _rows_per_batch(file, stored, parquet.metadata, index, columns)
            for batch in parquet.iter_batches(size, [index], chosen, use_threads=False):
                rows = batch.select(chosen)  # a name with a dot also brings the struct of its start
                values = (
                    rows if source.as_tables else as_records(source, to_columns(rows), len(batch))
                )
                yield Batch(repeat(file.path), values, Place(file.path, "row", row))
                row += batch.num_rows


def _columns_in(group: Any, chosen: list[str]) -> list[Any]:
    columns = [group.column(number) for number in range(group.num_columns)]
    prefixes = tuple(f"{name}." for name in chosen)
    return [column for column in columns if f"{column.path_in_schema}.".startswith(prefixes)]


def _range_of(column: Any) -> range:
    start = min(filter(None, [column.dictionary_page_offset, column.data_page_offset]), default=0)
    return range(start, start + column.total_compressed_size)


def _rows_per_batch(file: File, stored: Any, metadata: Any, index: int, columns: list[Any]) -> int:
    """Returns how many rows to decode at once, so that memory stays bounded.

    Stored sizes mislead: a dictionary holds a long string once, however many rows have it.
    """
    group = metadata.row_group(index)
    scale = _TABLE_SCALE if file.source.as_tables else 1
    usual = sum(max(c.total_uncompressed_size, 8 * c.num_values) for c in columns)
    rows = scale * min(_BATCH_BYTES * group.num_rows // max(usual, 1), _BATCH_ROWS)
    for column in columns:
        per_row = max(1, column.num_values // group.num_rows)
        may_be_long = rows * per_row * column.total_uncompressed_size > _MOST_BATCH_BYTES
        if may_be_long and column.has_dictionary_page and column.physical_type == "BYTE_ARRAY":
            longest = _longest_string(file, stored, metadata, index, column.path_in_schema)
            rows = min(rows, _MOST_BATCH_BYTES // (per_row * max(longest, 1)))
    return int(max(1, rows))


def _longest_string(file: File, stored: Any, metadata: Any, index: int, path: str) -> int:
    """Returns the length of the longest string in a column's dictionary.

    Read as a dictionary, a column's first row comes with all the dictionary's strings.
    """
    import pyarrow as pa

    def longest(array: Any) -> int:
        if pa.types.is_dictionary(array.type):
            return max(map(len, array.dictionary.cast(pa.binary()).to_pylist()), default=0)
        if pa.types.is_struct(array.type):
            return max(map(longest, array.flatten()), default=0)
        return longest(array.values) if hasattr(array, "values") else 0

    with _parsed(file, stored, metadata=metadata, read_dictionary=[path]) as parquet:
        name = next(
            name for name in parquet.schema_arrow.names if f"{path}.".startswith(f"{name}.")
        )
        return longest(next(parquet.iter_batches(1, [index], [name], use_threads=False)).column(0))


def _starts(metadata: Any, file_size: int) -> list[int]:
    """Returns where each row group would begin if all rows had one size.

    These offsets assign row groups to pieces. The offsets in the file's metadata can be wrong.
    """
    rows = [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]
    total = sum(rows) + 1
    return [before * file_size // total for before in accumulate(rows, initial=0)][:-1]


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    with _stored(file) as stored, _parsed(file, stored) as parquet:
        yield parquet


def _stored(file: File) -> IO[bytes] | RangeFile:
    return file.open_ranges() or file.open()


@contextmanager
def _parsed(file: File, stored: Any, **options: Any) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        # In nanoseconds, Spark's INT96 dates would wrap around outside 1677 to 2262.
        yield pq.ParquetFile(
            stored,
            buffer_size=_BUFFER_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",
            **options,
        )
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise BadInput(f"{file.path} cannot be read as Parquet: {error}") from None
