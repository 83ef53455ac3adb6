"""Writing CSV parts that share one header.

Pairs are converted a batch at a time, and a batch a column at a time, so that one call can encode
a column of numbers, or show that none of a column's cells needs quotes or is a formula.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, repeat
from types import NoneType
from typing import IO, Any, NamedTuple

import msgspec

from podreduce.common.messages import brief
from podreduce.errors import LateBadPair
from podreduce.io.formats import fast_paths
from podreduce.io.formats.arrow.buffers import array_of
from podreduce.io.formats.arrow.schemas import deserialized, serialized
from podreduce.io.formats.compression import compress
from podreduce.io.formats.csv.dialect import Dialect
from podreduce.io.formats.faults import Unwritable, bad_pair
from podreduce.io.formats.rows import as_json, as_row
from podreduce.shuffle import packed_blocks, unpack_pairs

_DIALECT = Dialect(",", is_padded=False, quoting="double")
_CHUNK_BYTES = 1 << 18
_BATCH_ROWS = 512
_BATCH_BYTES = 1 << 20
_MOST_CELLS = 1 << 20  # of a batch, whose rows may have few columns in common
_MOST_COLUMNS = 16_384  # as in a spreadsheet
_FORMULA = re.compile(r"[\t\r]*[-+=@]")
_FORMULA_AFTER_NUL = re.compile("\0" + _FORMULA.pattern)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# Besides what CSV must quote, these could make a reader guess another delimiter or another quote.
_SIGNS_TO_QUOTE = ",\"\n\r;|\t'\ufeff"
_NEEDS_QUOTES = re.compile(f"[{_SIGNS_TO_QUOTE}]")

Pair = tuple[Any, Any]


class Lines(NamedTuple):
    """A batch of CSV rows without line endings, which have the header's first `width` columns."""

    rows: list[str]
    width: int

    def as_pairs(self, width: int) -> Iterator[tuple[None, str]]:
        """Yields the pairs for `CsvEncoder`, under a header that may have grown since."""
        ending = "," * (width - self.width) + "\n"
        # Readers skip a blank line, unless it has quotes.
        rows = self.rows if width > 1 else [row or '""' for row in self.rows]
        return zip(repeat(None), [row + ending for row in rows])


class CsvRows:
    """A converter from pairs to lines of CSV, which collects the header as it meets new columns.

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

    def lines(self, pairs: Iterable[Pair]) -> Iterator[Lines]:
        for count, block in _batches(_plain_pairs(pairs)):
            lines = self._of_block(count, block)
            yield from [lines] if lines else self._of_pairs(*unpack_pairs(block))

    def _of_block(self, count: int, block: bytes) -> Lines | None:
        """Finds the columns by the fast path in C. Returns None if that cannot take the rows."""
        with suppress(ValueError):
            if found := fast_paths.columns_of(block):
                columns = {
                    name: array_of(count, kind, content).to_pylist() if kind else content
                    for name, kind, content in found
                }
                return self._of_columns(count, list(columns), columns.__getitem__)
        return None

    def _of_pairs(self, keys: Sequence[Any], values: Sequence[Any]) -> Iterator[Lines]:
        """A batch that fails is halved, until it is small enough or the bad pair is found."""
        try:
            rows = list(map(as_row, keys, values))
            if not all(rows):
                raise Unwritable("it has no field at all; give it a key, or a field that is None")
            names = list(dict.fromkeys(chain.from_iterable(rows)))
            lines = self._of_columns(len(rows), names, lambda name: [r.get(name) for r in rows])
        except ValueError as error:
            if len(keys) == 1:
                raise LateBadPair(bad_pair(keys[0], values[0], "csv", error).message) from None
        else:
            yield lines
            return
        half = len(keys) // 2
        yield from self._of_pairs(keys[:half], values[:half])
        yield from self._of_pairs(keys[half:], values[half:])

    def _of_columns(
        self, count: int, names: Sequence[Any], values_of: Callable[[Any], list[Any]]
    ) -> Lines:
        placed = {self._position(name): name for name in names}
        if len(placed) < len(names):
            raise Unwritable("two of its fields have one name, once formulas are escaped")
        if count * len(self._positions) > _MOST_CELLS:
            raise Unwritable("the batch has too many cells")
        columns = [[""] * count] * len(self._positions)
        for at, name in placed.items():
            columns[at] = self._cells(values_of(name))
        return Lines(_joined(columns), len(columns))

    def _position(self, name: Any) -> int:
        if (at := self._positions.get(name)) is not None and not _FORMULA.match(name):
            return at
        if not (isinstance(name, str) and name and name.isprintable() and name == name.strip()):
            raise Unwritable(
                f"a column's name is printable text with no space around it, unlike {brief(name)}"
            )
        if len(self._positions) >= _MOST_COLUMNS:
            raise Unwritable(f"the rows have over {_MOST_COLUMNS:,} columns; use `jsonl`")
        return self._positions.setdefault(self._without_formula(_text(name)), len(self._positions))

    def _cells(self, values: list[Any]) -> list[str]:
        kinds = set(map(type, values))
        if kinds <= {int, float, bool, NoneType}:
            return as_json(values)[1:-1].decode().replace("null", "").split(",")
        cells = values if kinds == {str} else list(map(_text, values))
        if not (text := "\0" + "\0".join(cells)).isascii():
            text.encode()  # a lone surrogate fails now, while its pair can be found
        if self._formulas == "keep" or not _FORMULA_AFTER_NUL.search(text):
            return cells
        return list(map(self._without_formula, cells))

    def _without_formula(self, text: str) -> str:
        if self._formulas == "keep" or not _FORMULA.match(text) or _NUMBER.fullmatch(text):
            return text
        if self._formulas == "escape":
            return f"'{text}"
        raise Unwritable(
            f"a spreadsheet would run {brief(text)} as a formula; start the job again with "
            "--formulas (output.formulas) escape, which puts ' before it, or keep"
        )


def _plain_pairs(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Replaces dates and the like by their text, since a batch would have to pickle them."""
    is_plain = fast_paths.is_plain
    for key, value in pairs:
        if is_plain(value) and (key is None or is_plain(key)):
            yield key, value
            continue
        try:
            row = {n: v if is_plain(v) else _text(v) for n, v in as_row(key, value).items()}
        except (ValueError, RecursionError) as error:
            raise bad_pair(key, value, "csv", error) from None
        key = None if key is None else row.pop("key")
        yield key, row if isinstance(value, dict) else row["value"]


def _batches(pairs: Iterable[Pair]) -> Iterator[tuple[int, bytes]]:
    """Joins packed blocks, of which each may hold only a few wide rows."""
    count, batch = 0, b""
    for more, block in packed_blocks(pairs):
        count, batch = count + more, batch + block
        if count >= _BATCH_ROWS or len(batch) >= _BATCH_BYTES:
            yield count, batch
            count, batch = 0, b""
    if count:
        yield count, batch


def _text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return str.__str__(value)
    text = as_json(value).decode()
    return msgspec.json.decode(text, type=str) if text[0] == '"' else text  # as a date is


def _joined(columns: Sequence[list[str]]) -> list[str]:
    """Joins each row's cells. Empty ones get no quotes, or Polars would read a column as text."""
    rows = list(map(",".join, zip(*map(_quoted, columns), strict=True)))
    if not any(all(map(str.strip, cells)) for cells in columns):
        for at, row in enumerate(zip(*columns, strict=True)):
            if "".join(row).isspace():  # readers skip a blank line, unless it has quotes
                rows[at] = ",".join(cell and f'"{cell}"' for cell in row)
    return rows


def _quoted(cells: list[str]) -> list[str]:
    text = "".join(cells)
    if not any(sign in text for sign in _SIGNS_TO_QUOTE):
        return cells
    needs_quotes = _NEEDS_QUOTES.search
    return ['"' + cell.replace('"', '""') + '"' if needs_quotes(cell) else cell for cell in cells]


class CsvEncoder:
    """An encoder for one CSV file. Each pair's value is a whole line, from `Lines.as_pairs`."""

    def __init__(self, header: list[str]) -> None:
        self.records = 0
        self._header = ",".join(_quoted(header)) + "\n"

    def chunks(
        self, pairs: Iterable[tuple[Any, str]], chunk_bytes: int = _CHUNK_BYTES
    ) -> Iterator[bytes]:
        lines, size, number = [self._header], len(self._header), 0
        for number, (_, line) in enumerate(pairs, 1):  # noqa: B007
            lines.append(line)
            if (size := size + len(line)) >= chunk_bytes:
                yield "".join(lines).encode()
                lines, size = [], 0
        self.records = number
        yield "".join(lines).encode()


def empty_csv(schema: bytes | None, compression: str | None) -> bytes:
    header = _names_in(schema) or ["key", "value"]
    return b"".join(compress(CsvEncoder(header).chunks([]), compression))


def with_columns_of(schema: bytes, part: IO[bytes]) -> Iterator[bytes]:
    """Rewrites one of our own uncompressed parts under a wider header."""
    old = _DIALECT.parse(io.TextIOWrapper(part, "utf-8", newline=""))
    old_header, rows = next(old, []), CsvRows(schema, "keep")
    batches = rows.lines((None, dict(zip(old_header, cells, strict=False))) for cells in old)
    return CsvEncoder(rows.header).chunks(chain.from_iterable(b.as_pairs(b.width) for b in batches))


def _names_in(schema: bytes | None) -> list[str]:
    return [field.name for field in deserialized(schema)] if schema else []
