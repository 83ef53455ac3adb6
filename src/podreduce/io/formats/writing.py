"""Writing a task's share of an output, in any format.

An encoder turns pairs into chunks of bytes, which are compressed and written to one or more files.
Each pair is encoded before the next is asked for, since the user's function may change and reuse
the objects that it yields. Parquet and CSV need their columns before the first row, so their rows
usually wait on local disk until the last one is known.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

from podreduce.common.spool import Spool
from podreduce.io.formats import fast_paths
from podreduce.io.formats.compression import compress
from podreduce.io.formats.csv.writer import CsvEncoder, CsvRows, empty_csv
from podreduce.io.formats.custom import CustomEncoder, Write
from podreduce.io.formats.faults import Unwritable, bad_pair
from podreduce.io.formats.named import OnName, PackEncoder
from podreduce.io.formats.pairs import Encoder
from podreduce.io.formats.parquet.writer import ParquetFiles, PartTypes, empty_parquet
from podreduce.io.formats.records import OpenFile, Writable
from podreduce.io.formats.rows import as_bytes, as_json, as_row
from podreduce.io.formats.tar import TarEncoder
from podreduce.shuffle import checked_pairs

WITH_COLUMNS = ("parquet", "csv")  # the formats whose parts must agree on them
_CHUNK_BYTES = 1 << 18

Pair = tuple[Any, Any]


class Written(NamedTuple):
    """The result of `write_files`: the number of records, and their columns."""

    records: int
    types: PartTypes = PartTypes()  # of Parquet and CSV


class FileShape(NamedTuple):
    """The format of an output's files, and the options for writing them."""

    format: str  # a public one, `custom`, or `bytelines`, whose keys are undecoded lines
    compression: str | None = None
    most_bytes: int | None = None  # another file is started near this size
    schema: Any = None
    settled: bytes | None = None  # the schema of the job's other parts
    kept: bytes | None = None  # the schema of the table's existing parts that are kept
    formulas: str | None = None
    write: Write | None = None  # for `custom`
    on_name: OnName = lambda name, placed: None  # called for each name in `files` and `tar`


class _Encoder(Protocol):
    @property
    def records(self) -> int: ...

    def chunks(self, pairs: Iterable[Pair], chunk_bytes: int = ..., /) -> Iterator[bytes]: ...


def write_files(
    groups: Iterable[tuple[str, Iterable[Pair]]],
    open_file: OpenFile,
    shape: FileShape,
    spill_dir: str,
) -> Written:
    """Writes each group of pairs to one or more files in that group's folder."""
    if shape.format == "parquet":
        parquet = ParquetFiles(open_file, shape.compression, shape.most_bytes)
        return Written(*parquet.write(groups, shape.schema, shape.settled, shape.kept, spill_dir))
    if shape.format != "csv":
        return Written(_write_groups(groups, open_file, shape, _encoder_for(shape, spill_dir)))
    rows = CsvRows(shape.settled, shape.formulas)
    # The last row may add a column, so all rows wait on disk for the header.
    held = Spool(((at, lines) for at, pairs in groups for lines in rows.lines(pairs)), spill_dir)
    width = len(rows.header)
    again = (
        (at, chain.from_iterable(lines.as_pairs(width) for _, lines in batches))
        for at, batches in (groupby(held, itemgetter(0)) if held.count else [("", held)])
    )
    records = _write_groups(again, open_file, shape, partial(CsvEncoder, rows.header))
    return Written(records, PartTypes(rows.schema() if records else None))


def _encoder_for(shape: FileShape, spill_dir: str) -> Callable[[], _Encoder]:
    match shape.format:
        case "pairs":
            return Encoder
        case "tar":
            return partial(TarEncoder, shape.on_name)
        case "files":
            return partial(PackEncoder, shape.on_name)
        case "custom" if shape.write:
            return partial(CustomEncoder, shape.write, spill_dir)
    return partial(_PlainEncoder, shape.format)


def _write_groups(
    groups: Iterable[tuple[str, Iterable[Pair]]],
    open_file: OpenFile,
    shape: FileShape,
    new_encoder: Callable[[], _Encoder],
) -> int:
    records = 0
    for folder, pairs in groups:
        remaining = iter(pairs)
        # Users' own writers need not cope with no pairs.
        first = list(islice(remaining, 1)) if shape.write else []
        while first or not shape.write:
            with open_file(folder) as out:
                some = chain(first, remaining) if first else remaining
                records += _write_file(some, out, shape, new_encoder())
            if not (shape.most_bytes and (first := list(islice(remaining, 1)))):
                break
    return records


def _write_file(pairs: Iterator[Pair], out: Writable, shape: FileShape, encoder: _Encoder) -> int:
    size = 0

    def until_full(most: int) -> Iterator[Pair]:
        for pair in pairs:
            yield pair
            if size >= most:
                return

    if most := shape.most_bytes:
        chunks = encoder.chunks(until_full(most), min(_CHUNK_BYTES // 2, most // 8))
    else:
        chunks = encoder.chunks(pairs)
    for chunk in compress(chunks, shape.compression):
        out.write(chunk)
        size += len(chunk)
    return encoder.records


class _PlainEncoder:
    """An encoder for the formats in which a part is just its pairs' bytes, one after another."""

    def __init__(self, format: str) -> None:
        self.records = 0
        self._format = format

    def chunks(self, pairs: Iterable[Pair], chunk_bytes: int = _CHUNK_BYTES) -> Iterator[bytes]:
        remaining = checked_pairs(iter(pairs), "the job")
        format, encode = self._format, _ENCODINGS[self._format]

        def explained(key: Any, value: Any) -> bytes:
            try:
                return encode(key, value)
            except (ValueError, RecursionError) as error:
                raise bad_pair(key, value, format, error) from None

        while (encoded := fast_paths.encode_pairs(remaining, format, explained, chunk_bytes))[0]:
            self.records += encoded[0]
            yield encoded[1]


def _text(key: Any, value: Any) -> bytes:
    if type(key) is not str:
        key = _as_text(key)
    if value is None:
        line = key
    elif "\t" in key:
        raise Unwritable("the key holds a tab; use the output format `jsonl`")
    else:
        line = f"{key}\t{_as_text(value)}"
    if "\n" in line or "\r" in line:
        raise Unwritable("it holds a line break; use the output format `jsonl`")
    return f"{line}\n".encode()


def _raw(key: Any, value: Any) -> bytes:
    return (b"" if key is None else as_bytes(key)) + (b"" if value is None else as_bytes(value))


def _json_line(key: Any, value: Any) -> bytes:
    return as_json(value if key is None and type(value) is dict else as_row(key, value)) + b"\n"


def _as_text(value: Any) -> str:
    return str.__str__(value) if isinstance(value, str) else as_json(value).decode()


_ENCODINGS: dict[str, Callable[[Any, Any], bytes]] = {
    "text": _text,
    "raw": _raw,
    "jsonl": _json_line,
    "bytelines": lambda line, _: line + b"\n",
}


def empty_part(format: str, schema: bytes | None, compression: str | None) -> bytes:
    """Returns a CSV or Parquet file that has columns but no rows."""
    return (empty_csv if format == "csv" else empty_parquet)(schema, compression)
