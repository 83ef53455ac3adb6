"""Reading CSV rows.

Each block is first offered to the fast path in `plain_blocks.py`. A block that it declines is read
row by row with the `csv` module, which finds blank rows, bad records and their line numbers.
"""

import csv
import io
from collections.abc import Iterator
from itertools import repeat, tee
from typing import Any

from podreduce.common.concurrency import overlapped
from podreduce.common.progress import Place
from podreduce.errors import BadRecord
from podreduce.io.formats import text
from podreduce.io.formats.columns import chosen_columns
from podreduce.io.formats.csv import escapes
from podreduce.io.formats.csv.boundaries import Quotes, row_blocks
from podreduce.io.formats.csv.dialect import Dialect
from podreduce.io.formats.csv.header import ROW_NAMES_ADVICE, Header, read_header, title_advice
from podreduce.io.formats.csv.plain_blocks import PlainParser, table_of_strings
from podreduce.io.formats.faults import BadInput
from podreduce.io.formats.file import File
from podreduce.io.formats.names import is_part_of_a_job
from podreduce.io.formats.records import Batch, BlankRow

_BATCH_ROWS = 1024
_QUOTING_ADVICE = "if quotes are plain text or escaped by a backslash, set `quoting`"


def read_csv(file: File) -> Iterator[Batch | BadRecord | BlankRow]:
    start, blocks = text.piece_blocks(file, for_arrow=file.source.as_tables)
    if file.piece.is_whole:
        blocks, top = tee(blocks)
        header = read_header(file, top)
        del top  # or `tee` would keep every block for it
    else:
        header = read_header(file, text.head_blocks(file))
    if header is None:
        return
    above = 0 if start else header.lines
    quotes, rows = Quotes(file, header), _Rows(file, header, file.line_place(above + 1, start))
    for block in row_blocks(text.without_lines(blocks, above), quotes):
        yield from rows.read(block, quotes.dialect)


def tables_of_part(file: File) -> Iterator[Any]:
    """Reads a part that a job wrote as Arrow tables of strings, on all cores.

    Such a part has no blank row and no bad one, so it needs none of the slow path's rules.
    """
    blocks, top = tee(text.piece_blocks(file, for_arrow=True)[1])
    if (header := read_header(file, top)) is None:
        return
    del top  # or `tee` would keep every block for it
    quotes, damaged = Quotes(file, header), f"{file.piece.url} is not as the job wrote it"

    def parsed(block: bytes) -> Any:
        try:
            if text.valid_utf8(block, file.source) is None:
                raise ValueError("it is not valid UTF-8")
            return table_of_strings(block, header.dialect, header.names, header.names)
        except ValueError as error:
            raise BadInput(f"{damaged}: {error}") from None

    rows = row_blocks(text.without_lines(blocks, header.lines), quotes)
    yield from overlapped(parsed, filter(None, rows))
    if quotes.open_bytes:
        raise BadInput(f"{damaged}: a quote is never closed")


class _Rows:
    def __init__(self, file: File, header: Header, place: Place) -> None:
        self._file = file
        self._header = header
        self._place = place  # of the block that is being read
        self._chosen = chosen_columns(file, header.names)
        self._parser = PlainParser(file.source, header.names, self._chosen)
        self._last_block = b""

    def read(self, block: bytes, dialect: Dialect) -> Iterator[Batch | BadRecord | BlankRow]:
        utf8 = text.valid_utf8(block, self._file.source)
        values = None if utf8 is None else self._parser.parse(utf8, dialect)
        if values is None:
            yield from self._read_slowly(block, dialect)
        else:
            yield Batch(repeat(self._file.path), values, self._place)
            self._place = self._place.after(len(values))
        self._last_block = block

    def _read_slowly(
        self, block: bytes, dialect: Dialect
    ) -> Iterator[Batch | BadRecord | BlankRow]:
        """Reads row by row. A multi-line row ends its batch, to keep line numbers right."""
        names = self._header.names
        decoded = dialect.with_doubled_quotes(text.decode(block, self._file.source))
        is_decoded = text.UNDECODED not in decoded
        lines = io.StringIO(decoded, newline="").readlines()
        rows = dialect.parse(lines)
        has_ended = False
        while not has_ended:
            values: list[dict[str, str]] = []
            first = line = rows.line_num
            fault: BadRecord | BadInput | BlankRow | None = None
            try:
                for row in rows:
                    is_plain = len(row) == len(names) and row[0].strip() and is_decoded
                    if (not is_plain or rows.line_num > line + 1) and (
                        fault := self._fault(row, lines, range(line, rows.line_num), dialect)
                    ):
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

    def _fault(
        self, row: list[str], lines: list[str], own: range, dialect: Dialect
    ) -> BadRecord | BadInput | BlankRow | None:
        """Returns why a row is not a record, or None. `own` is the row's range in `lines`."""
        width, source, joined = len(self._header.names), self._file.source, "".join(row)
        if not joined.strip():
            is_quoted = dialect.has_quotes and '"' in lines[own.start]
            # A spreadsheet pads a table with empty rows, but a job writes only those that it has.
            is_data = is_quoted or is_part_of_a_job(self._file.path)
            return None if is_data and len(row) >= width else BlankRow()
        if text.UNDECODED in joined:
            return text.undecodable(joined, self._where(own.start), source)
        inner = lines[own.start : own.stop - 1]
        if inner and not source.quoting and all(map(escapes.is_continued, inner)):
            return BadInput(f"{self._where(own.start)}: {escapes.QUOTED_ADVICE}")
        if len(row) >= width and not "".join(row[width:]).strip():
            return None
        above = lines[own.start - 1] if own.start else text.decode(self._last_block[-80:], source)
        if escapes.may_have_escapes(source) and escapes.explains_wrong_width(
            row, above, lines[own.stop - 1]
        ):
            return BadInput(f"{self._where(own.start)}: {escapes.UNQUOTED_ADVICE}")
        advice = f"; {ROW_NAMES_ADVICE}" if len(row) == width + 1 else ""
        return BadRecord(
            self._where(own.start),
            f"the number of cells is {len(row)}, but there are {width} "
            f"columns; fix it or set `skipBadRecords`; {title_advice(self._header)}{advice}",
        )

    def _where(self, line: int) -> str:
        return self._file.where(self._place.after(line))

    def _parse_fault(self, error: csv.Error, line: int, next_line: int) -> BadRecord | BadInput:
        where = self._where(line)
        if next_line > line + 1 or "end of data" in str(error):
            # Skipping it would drop every row that the quote has swallowed.
            return BadInput(
                f"{where}: a quote opened in this row is not closed properly; {_QUOTING_ADVICE}"
            )
        return BadRecord(
            where,
            f"text follows a closing quote; double the quotes inside a quoted cell, "
            f"or set `delimiter` or `skipBadRecords`; {_QUOTING_ADVICE}",
        )
