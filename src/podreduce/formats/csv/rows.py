"""Reading CSV rows."""

import csv
import io
from collections.abc import Iterator
from itertools import repeat, tee

from podreduce.errors import BadRecord
from podreduce.formats import text
from podreduce.formats.arrow.values import to_rows
from podreduce.formats.columns import chosen_columns
from podreduce.formats.csv.boundaries import Quotes, row_blocks
from podreduce.formats.csv.dialect import Dialect
from podreduce.formats.csv.header import Header, read_header, title_advice
from podreduce.formats.csv.plain_blocks import ArrowParser
from podreduce.formats.faults import BadInput
from podreduce.formats.file import File
from podreduce.formats.records import Batch
from podreduce.progress import Place

_BATCH_ROWS = 1024
_QUOTING_ADVICE = "if quotes are plain text or escaped by a backslash, set `quoting`"


def read_csv(file: File) -> Iterator[Batch | BadRecord]:
    start, blocks = text.piece_blocks(file, for_arrow=True)
    if file.piece.is_whole:
        blocks, top = tee(blocks)
        header = read_header(file, top)
        del top  # or `tee` would keep every block for it
    else:
        header = read_header(file, text.head_blocks(file))
    if header is None:
        return
    above = 0 if start else header.lines
    quotes, rows = (
        Quotes(file, header),
        _Rows(file, header, Place(file.path, "line", above + 1, start)),
    )
    for block in row_blocks(text.without_lines(blocks, above), quotes):
        yield from rows.read(block, quotes.dialect)


class _Rows:
    def __init__(self, file: File, header: Header, place: Place) -> None:
        self._file = file
        self._header = header
        self._place = place  # of the block that is being read
        self._chosen = chosen_columns(file, header.names)
        self._arrow = ArrowParser(header.names, self._chosen)

    def read(self, block: bytes, dialect: Dialect) -> Iterator[Batch | BadRecord]:
        utf8 = text.valid_utf8(block, self._file.source)
        table = None if utf8 is None else self._arrow.parse(utf8, dialect)
        if table is None:
            yield from self._read_slowly(block, dialect)
            return
        if self._file.source.as_tables:
            yield Batch(repeat(self._file.path), table, self._place)
        else:
            for start in range(0, len(table), _BATCH_ROWS):
                values = to_rows(table.slice(start, _BATCH_ROWS))
                yield Batch(repeat(self._file.path), values, self._place.after(start))
        self._place = self._place.after(len(table))

    def _read_slowly(self, block: bytes, dialect: Dialect) -> Iterator[Batch | BadRecord]:
        """A batch ends wherever a row is not one line, so that each row's line is known."""
        names = self._header.names
        decoded = dialect.with_doubled_quotes(text.decode(block, self._file.source))
        is_decoded = text.UNDECODED not in decoded
        rows = dialect.parse(io.StringIO(decoded, newline=""))
        has_ended = False
        while not has_ended:
            values: list[dict[str, str]] = []
            first = line = rows.line_num
            fault: BadRecord | BadInput | None = None
            try:
                for row in rows:
                    is_plain = len(row) == len(names) and row[0].strip() and is_decoded
                    if not is_plain and (self._is_blank(row) or (fault := self._fault(row, line))):
                        break
                    values.append(dict(zip(names, row)))  # noqa: B905 (a keyword is slow)
                    line += 1
                    if line != rows.line_num or len(values) == _BATCH_ROWS:
                        break
                else:
                    has_ended = True
            except csv.Error as error:
                fault = self._parse_fault(error, line, rows.line_num)
            if self._file.source.columns:
                values = [{name: row[name] for name in self._chosen} for row in values]
            if values:
                yield Batch(repeat(self._file.path), values, self._place.after(first))
            if isinstance(fault, BadInput):
                raise fault
            if fault:
                yield fault
        self._place = self._place.after(rows.line_num)

    def _is_blank(self, row: list[str]) -> bool:
        is_quoted_empty_cell = row == [""] and len(self._header.names) == 1
        return not "".join(row).strip() and not is_quoted_empty_cell

    def _fault(self, row: list[str], line: int) -> BadRecord | None:
        width = len(self._header.names)
        if text.UNDECODED in (joined := "".join(row)):
            return text.undecodable(joined, self._place.describe(line), self._file.source)
        if len(row) >= width and not "".join(row[width:]).strip():
            return None
        return BadRecord(
            f"{self._place.describe(line)}: the number of cells is {len(row)}, but there are "
            f"{width} columns; mend it or set `skipBadRecords`; {title_advice(self._header)}"
        )

    def _parse_fault(self, error: csv.Error, line: int, next_line: int) -> BadRecord | BadInput:
        where = self._place.describe(line)
        if next_line > line + 1 or "end of data" in str(error):
            # Skipping it would drop every row that the quote has swallowed.
            return BadInput(
                f"{where}: a quote opened in this row is not closed properly; {_QUOTING_ADVICE}"
            )
        return BadRecord(
            f"{where}: text follows a closing quote; double the quotes inside a quoted cell, "
            f"or set `delimiter` or `skipBadRecords`; {_QUOTING_ADVICE}"
        )
