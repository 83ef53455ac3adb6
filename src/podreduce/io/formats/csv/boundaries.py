"""Finding where CSV rows begin, without parsing them.

A quoted cell may hold line breaks, so not every line begins a row, and that cannot be seen from the
middle of a file. To split a file, one pass from a known row boundary tracks whether a quote is
open. The reader uses the same scan to end its blocks between rows.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from podreduce.io.formats import fast_paths, text
from podreduce.io.formats.csv.dialect import QUOTED_CELL
from podreduce.io.formats.csv.escapes import may_have_escapes
from podreduce.io.formats.csv.header import Header, read_header
from podreduce.io.formats.csv.quoting import quoting_of_tabs, require_no_backslashes
from podreduce.io.formats.faults import check_record_size
from podreduce.io.formats.file import File

# Follows `csv.reader`, and stops at a quote that opens a cell which is never closed.
_CLOSED_CELLS = rb"""(?x) [^"]*+ (?: (?:
    %(start)b %(quoted)b                   # a quoted cell
    (?: (?!%(gap)b) [^\r\n]++ )?+          # text after it spoils the rest of the line
  | (?!%(start)b) "                        # a stray quote inside a cell
) [^"]*+ )*+"""
_ADVICE = "is a quote never closed? Check `quoting`"


class Quotes:
    """A scanner that tracks whether the lines so far end inside a quoted cell."""

    def __init__(self, file: File, header: Header) -> None:
        self.dialect = header.dialect
        self.open_bytes = 0  # of the cell that is open; 0 between rows
        self._file = file
        self._header = header
        self._delimiter = text.encode(header.dialect.delimiter, file.source)
        self._gap = re.escape(self._delimiter)
        self._start = rb"(?:(?<![^\r\n])|(?<=%b))" % self._gap

    def scan(self, lines: bytes) -> None:
        if b'"' in lines and self._has_quoted_cells(lines) and not self._is_usual(lines):
            if self.dialect.is_padded:
                lines = re.sub(self._start + b"[ ]+", b"", lines)
            scanned = b'"' + lines if self.open_bytes else lines
            quoted = QUOTED_CELL[str(self.dialect.quoting)].encode()
            parts = {b"start": self._start, b"gap": self._gap, b"quoted": quoted}
            closed = re.match(_CLOSED_CELLS % parts, scanned)
            assert closed
            if closed.end() or not self.open_bytes:
                self.open_bytes = len(scanned) - closed.end()
                return
        if self.open_bytes:
            self.open_bytes += len(lines)
            check_record_size(self.open_bytes, self._file.path, _ADVICE)

    def _is_usual(self, lines: bytes) -> bool:
        """Whether all quotes are regular. This check in C saves most blocks the slow regex."""
        is_simple = self.dialect.quoting == "double" and not self.dialect.is_padded
        can_tell = is_simple and not self.open_bytes and len(self._delimiter) == 1
        return can_tell and fast_paths.has_only_quoted_cells(lines, self._delimiter)

    def _has_quoted_cells(self, lines: bytes) -> bool:
        file, dialect = self._file, self.dialect
        if dialect.quoting is None and (lines[:1] == b'"' or re.search(rb'[\t\r\n]"', lines)):
            self.dialect = dialect = dialect._replace(quoting=quoting_of_tabs(file, self._header))
        if dialect.quoting == "double" and not file.source.quoting and b"\\" in lines:
            width = len(self._header.names)
            require_no_backslashes(
                text.decode(lines, file.source), file.path, dialect.delimiter, width
            )
        return dialect.has_quotes


def row_blocks(blocks: Iterable[bytes], quotes: Quotes) -> Iterator[bytes]:
    """Regroups blocks of whole lines into blocks of whole rows."""
    held: list[bytes] = []
    for block in blocks:
        start = 0
        while quotes.open_bytes and start < len(block):
            quote = block.find(b'"', start)
            ending = text.LINE_END.search(block, quote) if quote >= 0 else None
            end = ending.end() if ending else len(block)
            quotes.scan(block[start:end])
            start = end
        if held:
            held.append(block[:start])
            if quotes.open_bytes:
                continue
            yield b"".join(held)
        held = [rest := block[start:]]
        quotes.scan(rest)
        if not quotes.open_bytes:
            yield held.pop()
    # A cell is never closed. Its start is enough for the parser to name the row.
    yield from held[:1]


def cuts(file: File, wanted: Sequence[int]) -> list[int]:
    """Returns the first row boundary at or after each wanted offset, in one pass over the piece."""
    header = read_header(file, text.head_blocks(file))
    if header is None:
        return []
    offset = file.piece.start or text.offset_after_lines(file, header.lines)
    quotes = Quotes(file, header)
    found: list[int] = []
    # The reader needs a line that ends in a backslash to see what is wrong with the next.
    unsafe_ends = (b"\\\n", b"\\\r\n") if may_have_escapes(file.source) else ()
    may_cut = True
    for block in text.line_blocks(file.stored(offset, file.piece.end), file.path):
        start = 0
        while start < len(block):
            while may_cut and offset + start >= wanted[len(found)]:
                found.append(offset + start)
                if len(found) == len(wanted):
                    return found
            ending = text.LINE_END.search(block, max(start, wanted[len(found)] - offset - 1))
            end = ending.end() if ending else len(block)
            quotes.scan(block[start:end])
            may_cut = not (quotes.open_bytes or block.endswith(unsafe_ends, 0, end))
            start = end
        offset += len(block)
    return found
