"""Reading Parquet, a row group at a time."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, repeat
from typing import Any

from podreduce.formats.faults import BadInput
from podreduce.formats.file import File
from podreduce.formats.records import Batch
from podreduce.progress import Place

_BATCH_BYTES = 1 << 18
_BATCH_ROWS = 2048
_BUFFER_BYTES = 1 << 20  # for each column


def cuts(file: File, wanted: Sequence[int]) -> list[int]:
    with _opened(file) as parquet:
        starts = _starts(parquet.metadata, file.piece.file_size)
    return [starts[index] for cut in wanted if (index := bisect_left(starts, cut)) < len(starts)]


def read_parquet(file: File) -> Iterator[Batch]:
    with _opened(file) as parquet:
        names = parquet.schema_arrow.names
        if len(set(names)) < len(names):
            raise BadInput(f"{file.path} has two columns of one name; read it with `read`")
        row = 1
        for index, start in enumerate(_starts(parquet.metadata, file.piece.file_size)):
            group = parquet.metadata.row_group(index)
            if not (group.num_rows and file.piece.start <= start < file.piece.end):
                row += group.num_rows
                continue
            fitting = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
            size = max(1, min(fitting, _BATCH_ROWS))
            for batch in parquet.iter_batches(size, [index], use_threads=False):
                yield Batch(repeat(file.path), batch.to_pylist(), Place(file.path, "row", row))
                row += batch.num_rows


def _starts(metadata: Any, file_size: int) -> list[int]:
    """Where each row group would begin if all rows had one size. Writers' offsets can be wrong."""
    rows = [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]
    total = sum(rows) + 1
    return [before * file_size // total for before in accumulate(rows, initial=0)][:-1]


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with file.open() as opened:
        try:
            yield pq.ParquetFile(
                opened, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
            )
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise BadInput(f"{file.path} cannot be read as Parquet: {error}") from None
