"""Writing CSV parts that share one header."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import IO, Any

from podreduce.common.messages import brief
from podreduce.io.formats.arrow.schemas import deserialized, serialized
from podreduce.io.formats.compression import compress
from podreduce.io.formats.csv.dialect import Dialect
from podreduce.io.formats.faults import Unwritable, bad_pair
from podreduce.io.formats.rows import as_json, as_row

_DIALECT = Dialect(",", is_padded=False, quoting="double")
_CHUNK_BYTES = 1 << 18
_MOST_COLUMNS = 16_384  # as in a spreadsheet
_FORMULA = re.compile(r"[\t\r]*[-+=@]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# Besides what CSV must quote, these could make a reader guess another delimiter or another quote.
_NEEDS_QUOTES = re.compile("[,\"\n\r;|\t'\ufeff]")


class CsvRows:
    """A converter from pairs to CSV cells, which collects the header as it meets new columns.

    The header is reported as an Arrow schema of strings, so that tasks agree on their columns by
    the same mechanism as for Parquet.
    """

    def __init__(self, settled: bytes | None, formulas: str | None) -> None:
        self._formulas = formulas or "refuse"
        self._positions = {name: at for at, name in enumerate(_names_in(settled))}

    @property
    def header(self) -> list[str]:
        return list(self._positions)

    def schema(self) -> bytes:
        import pyarrow as pa

        return serialized(pa.struct(dict.fromkeys(self._positions, pa.string())))

    def cells(self, key: Any, value: Any) -> list[str]:
        try:
            row = as_row(key, value)
            cells = {self._position(name): self._cell(item) for name, item in row.items()}
            if not row:
                raise Unwritable("it has no field at all; give it a key, or a field that is None")
            if len(cells) < len(row):
                raise Unwritable("two of its fields have one name, once formulas are escaped")
        except (ValueError, RecursionError) as error:
            raise bad_pair(key, value, "csv", error) from None
        return [cells.get(at, "") for at in range(len(self._positions))]

    def _position(self, name: Any) -> int:
        if (at := self._positions.get(name)) is not None and not _FORMULA.match(name):
            return at
        if not (isinstance(name, str) and name and name.isprintable() and name == name.strip()):
            raise Unwritable(
                f"a column's name is printable text with no space around it, unlike {brief(name)}"
            )
        if len(self._positions) >= _MOST_COLUMNS:
            raise Unwritable(f"the rows have over {_MOST_COLUMNS:,} columns; use `jsonl`")
        return self._positions.setdefault(self._cell(name), len(self._positions))

    def _cell(self, value: Any) -> str:
        if value is None:
            return ""
        if isinstance(value, str):
            text = str.__str__(value)
        elif (text := as_json(value).decode()).startswith('"'):  # as a date is
            text = json.loads(text)
        if not text.isascii():
            text.encode()  # a lone surrogate fails now, while its pair is known
        if self._formulas == "keep" or not _FORMULA.match(text) or _NUMBER.fullmatch(text):
            return text
        if self._formulas == "escape":
            return f"'{text}"
        raise Unwritable(
            f"a spreadsheet would run {brief(text)} as a formula; start the job again with "
            "--formulas (output.formulas) escape, which puts ' before it, or keep"
        )


class CsvEncoder:
    """An encoder for one CSV file. Each pair's value is a list of cells from `CsvRows`."""

    def __init__(self, header: Sequence[str]) -> None:
        self.records = 0
        self._header = list(header)

    def chunks(
        self, pairs: Iterable[tuple[Any, list[str]]], chunk_bytes: int = _CHUNK_BYTES
    ) -> Iterator[bytes]:
        text, width = io.StringIO(), len(self._header)
        for number, (_, cells) in enumerate(chain([(None, self._header)], pairs)):
            self.records = number
            text.write(_line(cells + [""] * (width - len(cells))))
            if text.tell() >= chunk_bytes and self.records:
                yield text.getvalue().encode()
                text.seek(0)
                text.truncate()
        yield text.getvalue().encode()


def _line(cells: list[str]) -> str:
    """Joins cells. Empty ones get no quotes, or Polars would read their column as text."""
    joined = "".join(cells)
    if not joined.strip():  # readers skip a blank line, unless it has quotes
        cells = [f'"{cell}"' if cell or len(cells) == 1 else cell for cell in cells]
    elif _NEEDS_QUOTES.search(joined):
        cells = [_quoted(cell) if _NEEDS_QUOTES.search(cell) else cell for cell in cells]
    return ",".join(cells) + "\n"


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def empty_csv(schema: bytes | None, compression: str | None) -> bytes:
    header = _names_in(schema) or ["key", "value"]
    return b"".join(compress(CsvEncoder(header).chunks([]), compression))


def with_columns_of(schema: bytes, part: IO[bytes]) -> Iterator[bytes]:
    """Rewrites one of our own uncompressed parts under a wider header."""
    lines = _DIALECT.parse(io.TextIOWrapper(part, "utf-8", newline=""))
    old_header, header = next(lines, []), _names_in(schema)
    rows = (dict(zip(old_header, cells, strict=False)) for cells in lines)
    return CsvEncoder(header).chunks((None, [row.get(n, "") for n in header]) for row in rows)


def _names_in(schema: bytes | None) -> list[str]:
    return [field.name for field in deserialized(schema)] if schema else []
