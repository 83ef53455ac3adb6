"""Reading CSV rows, and finding where they begin without parsing them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, repeat, tee

from podreduce.errors import BadRecord
from podreduce.formats import text
from podreduce.formats.csv.header import Dialect, Header, read_header, title_advice
from podreduce.formats.faults import BadInput, check_record_size
from podreduce.formats.file import File
from podreduce.formats.records import Batch
from podreduce.progress import Place

# Follows `csv.reader`, and stops at a quote that opens a cell which is never closed.
_CLOSED_CELLS = rb"""(?x) [^"]*+ (?: (?:
    (?<![^%(ends)b]) " [^"]*+ (?: "" [^"]*+ )*+ "  # a quoted cell
    (?: [^%(ends)b] [^\r\n]*+ )?+                  # text after it spoils the rest of the line
  | (?<=[^%(ends)b]) "                             # a stray quote inside a cell
) [^"]*+ )*+"""


class _Quotes:
    """Tells whether a run of whole lines ends inside a quoted cell."""

    def __init__(self, dialect: Dialect, path: str) -> None:
        self.open_bytes = 0  # of the cell that is open; 0 between rows
        self._path = path
        ends = re.escape(dialect.delimiter.encode()) + rb"\r\n"
        self._match = re.compile(_CLOSED_CELLS % {b"ends": ends}).match
        self._padding = re.compile(rb"(?<![^%b]) +" % ends) if dialect.is_padded else None

    def scan(self, lines: bytes) -> None:
        if b'"' in lines:
            lines = self._padding.sub(b"", lines) if self._padding else lines
            scanned = b'"' + lines if self.open_bytes else lines
            closed = self._match(scanned)
            assert closed
            if closed.end() or not self.open_bytes:
                self.open_bytes = len(scanned) - closed.end()
                return
        if self.open_bytes:
            self.open_bytes += len(lines)
            check_record_size(self.open_bytes, self._path, "is a quote never closed?")


def cuts(file: File, wanted: Sequence[int]) -> list[int]:
    """The first row boundary at or after each wanted offset, from one pass over the piece."""
    header = read_header(file, text.head_blocks(file))
    if header is None or not header.dialect.delimiter.isascii():
        return []
    offset = file.piece.start or text.offset_after_lines(file, header.lines)
    quotes = _Quotes(header.dialect, file.path)
    found: list[int] = []
    for block in text.line_blocks(file.stored(offset, file.piece.end), file.path):
        start = 0
        while start < len(block):
            while not quotes.open_bytes and offset + start >= wanted[len(found)]:
                found.append(offset + start)
                if len(found) == len(wanted):
                    return found
            ending = text.LINE_END.search(block, max(start, wanted[len(found)] - offset - 1))
            end = ending.end() if ending else len(block)
            quotes.scan(block[start:end])
            start = end
        offset += len(block)
    return found


def read_csv(file: File) -> Iterator[Batch | BadRecord]:
    start, blocks = text.piece_blocks(file)
    if file.piece.is_whole:
        blocks, top = tee(blocks)
        header = read_header(file, top)
        del top  # or `tee` would keep every block for it
    else:
        header = read_header(file, text.head_blocks(file))
    if header is not None:
        above = 0 if start else header.lines
        place = Place(file.path, "line", above + 1, start)
        yield from _Rows(file, header, place).read(text.without_lines(blocks, above))


class _Rows:
    def __init__(self, file: File, header: Header, place: Place) -> None:
        self._file = file
        self._header = header
        self._place = place
        self._blocks_begun = 0
        self._saw_undecoded = False

    def read(self, blocks: Iterator[bytes]) -> Iterator[Batch | BadRecord]:
        names = self._header.names
        rows = self._header.dialect.parse(chain.from_iterable(self._lines(blocks)))
        values: list[dict[str, str]] = []
        first = line = blocks_begun = 0  # `first` and `line` count from the place
        while True:
            fault: BadRecord | BadInput | None = None
            try:
                for row in rows:
                    is_plain = len(row) == len(names) and row[0].strip() and not self._saw_undecoded
                    if not is_plain and (self._is_blank(row) or (fault := self._fault(row, line))):
                        break
                    values.append(dict(zip(names, row)))  # noqa: B905 (a keyword is slow)
                    line += 1
                    if line != rows.line_num or blocks_begun != self._blocks_begun:
                        break
                else:
                    break
            except csv.Error as error:
                fault = self._parse_fault(error, line, rows.line_num)
            if values:
                yield self._batch(values, first)
            if isinstance(fault, BadInput):
                raise fault
            if fault:
                yield fault
            values, first, line, blocks_begun = [], rows.line_num, rows.line_num, self._blocks_begun
        if values:
            yield self._batch(values, first)

    def _lines(self, blocks: Iterator[bytes]) -> Iterator[Iterator[str]]:
        # The parser takes four bytes a character, so it gets a long cell only once that is closed.
        quotes = _Quotes(self._header.dialect, self._file.path)
        can_scan = self._header.dialect.delimiter.isascii()
        held = []
        for block in blocks:
            held.append(block)
            if can_scan:
                quotes.scan(block)
            while held and quotes.open_bytes <= len(block):
                decoded = text.decode(held.pop(0), self._file.source)
                self._saw_undecoded |= text.UNDECODED in decoded
                self._blocks_begun += 1
                yield io.StringIO(decoded, newline="")

    def _batch(self, values: list[dict[str, str]], line: int) -> Batch:
        place = self._place._replace(first=self._place.first + line)
        return Batch(repeat(self._file.path), values, place)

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
            f"{self._place.describe(line)}: the number of cells is {len(row)}, but the header's "
            f"is {width}; mend it or set `skipBadRecords`; {title_advice(self._header)}"
        )

    def _parse_fault(self, error: csv.Error, line: int, next_line: int) -> BadRecord | BadInput:
        where = self._place.describe(line)
        if next_line > line + 1 or "end of data" in str(error):
            # Skipping it would drop every row that the quote has swallowed.
            return BadInput(f"{where}: a quote opened in this row is not closed properly")
        return BadRecord(
            f"{where}: text follows a closing quote; double the quotes inside a quoted cell, "
            "set `delimiter` or `skipBadRecords`, or, if quotes are plain text, `format: lines`"
        )
