"""A finished job's output as pairs, or as one Arrow table, whatever its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import islice
from typing import Any, NoReturn

from msgspec.structs import replace

from podreduce.errors import BadRecord, JobError
from podreduce.io.formats.arrow import schemas
from podreduce.io.formats.arrow.arrays import to_array
from podreduce.io.formats.arrow.tables import PairsAndTables
from podreduce.io.formats.columns import with_columns
from podreduce.io.formats.csv.rows import tables_of_part
from podreduce.io.formats.faults import Unwritable
from podreduce.io.formats.names import folder_columns, format_of
from podreduce.io.formats.parquet.reader import schema_of
from podreduce.io.formats.readers import read_piece
from podreduce.io.formats.records import Batch, Source
from podreduce.io.formats.rows import as_pair, as_row
from podreduce.io.formats.text import line_blocks
from podreduce.io.inputs.fetching import StoredFile, whole_file
from podreduce.io.inputs.listing import require_file
from podreduce.io.outputs.reading import open_part
from podreduce.io.outputs.success import output_gone, summary_with_output_of
from podreduce.io.summary import Summary
from podreduce.job.step import Pair
from podreduce.storage import Store

_ROWS_AT_ONCE = 4096


def pairs_in(store: Store, folder: str, uid: str) -> Iterator[Pair]:
    with _unchanged(store, folder, uid) as summary:
        yield from pairs_of_parts(store, folder, summary)


def table_in(store: Store, folder: str, uid: str) -> Any:
    """The output as an Arrow table, with the rows that a Parquet output of it would have."""
    import pyarrow as pa

    with _unchanged(store, folder, uid) as summary:
        try:
            arrays = list(_arrays_of(store, folder, summary))
            kind = reduce(schemas.merged, (array.type for array in arrays), pa.struct([]))
            batches = [pa.RecordBatch.from_struct_array(schemas.conformed(a, kind)) for a in arrays]
        except (Unwritable, *schemas.MISFITS) as why:
            message = f"The pairs in {folder} make no table: {why}. Read them with pairs()."
            raise JobError("BadPair", message) from None
    return pa.Table.from_batches(batches, pa.schema(kind))


@contextmanager
def _unchanged(store: Store, folder: str, uid: str) -> Iterator[Summary]:
    """A later job's parts have the same names, so `_SUCCESS` is read before and after them."""
    if (summary := summary_with_output_of(store, folder, uid)) is None:
        raise output_gone("the job", folder)
    if summary.format or not summary.parts:
        yield summary
    else:  # `_SUCCESS` of 0.1.0 does not tell
        yield replace(summary, format=format_of(summary.parts[0]).replace("lines", "text"))
    if summary_with_output_of(store, folder, uid) != summary:
        raise output_gone("the job", folder)


def _arrays_of(store: Store, folder: str, summary: Summary) -> Iterator[Any]:
    if read := {"parquet": _arrays_of_parquet, "csv": _arrays_of_csv}.get(summary.format):
        for name in summary.parts:
            yield from read(store, folder, name)
        return
    rows = (as_row(*pair) for pair in pairs_of_parts(store, folder, summary))
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        yield to_array(some)


def _arrays_of_parquet(store: Store, folder: str, name: str) -> Iterator[Any]:
    import pyarrow as pa

    # The part's own schema, so that a part with no rows gives the table its columns too.
    kind = schemas.deserialized(schema_of(open_part(store, f"{folder}/{name}")))
    empty = pa.RecordBatch.from_struct_array(pa.array([], kind))
    yield with_columns(empty, folder_columns(name)).to_struct_array()
    for batch in _batches(store, folder, name, "parquet"):
        yield batch.values.to_struct_array()  # type: ignore[attr-defined]


def _arrays_of_csv(store: Store, folder: str, name: str) -> Iterator[Any]:
    for table in tables_of_part(_part(store, folder, name, "csv")):
        key_first = sorted(table.schema.names, key=lambda column: column != "key")
        yield from table.select(key_first).to_struct_array().chunks


def pairs_of_parts(store: Store, folder: str, summary: Summary) -> Iterator[Pair]:
    for name in summary.parts:
        url = f"{folder}/{name}"
        batches = _batches(store, folder, name, summary.format)
        match summary.format:
            case "text":
                yield from _pairs_of_text(store, url)
            case "jsonl" | "csv":
                yield from (as_pair(row) for batch in batches for row in batch.values)
            case "parquet":
                yield from PairsAndTables(batch.values for batch in batches)
            case "pairs":
                yield from (p for batch in batches for p in zip(*batch[:2], strict=True))
            case "tar":
                samples = (p for batch in batches for p in zip(*batch[:2], strict=True))
                yield from ((key.removeprefix(f"{name}/"), sample) for key, sample in samples)
            case "files":
                yield name, store.get(url)
            case _:
                raise JobError(
                    "WrongCall",
                    f"Only the job knows where a pair ends in the {summary.format} output "
                    f"{folder}. Open the files in `parts` yourself.",
                )


def _pairs_of_text(store: Store, url: str) -> Iterator[Pair]:
    # As the format `file`, only its name says whether it is compressed.
    file = StoredFile(store, Source(path=url, format="file"), whole_file(require_file(store, url)))
    for block in line_blocks(file.content(), url):
        for line in block.decode().removesuffix("\n").split("\n"):
            key, tab, value = line.partition("\t")
            yield key, value if tab else None


def _batches(store: Store, folder: str, name: str, format: str) -> Iterator[Batch]:
    yield from read_piece(_part(store, folder, name, format), _refuse)


def _part(store: Store, folder: str, name: str, format: str) -> StoredFile:
    """The file is shown by its name in the output, so only the folders in that become columns."""
    url = f"{folder}/{name}"
    source = Source(path=url, format=format, as_tables=format == "parquet")
    if format == "csv":
        source = Source(path=url, format=format, delimiter=",", quoting="double", header=True)
    return StoredFile(store, source, whole_file(require_file(store, url), name))


def _refuse(record: BadRecord) -> NoReturn:
    raise record
