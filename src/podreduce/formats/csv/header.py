"""The top of a CSV file: its delimiter and the names of its columns."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

from podreduce.formats import text
from podreduce.formats.faults import MAX_RECORD_BYTES, BadInput
from podreduce.formats.file import File
from podreduce.formats.names import extension_of
from podreduce.messages import brief

if TYPE_CHECKING:
    from _csv import Reader

_DELIMITERS = ",;\t|"
_EXCEL_DELIMITER_LINE = re.compile(r"sep=(.)[\r\n]+")
_TOP_LINES = 200
_TOP_BYTES = 1 << 20
_ROWS_COMPARED = 20


class Dialect(NamedTuple):
    delimiter: str
    is_padded: bool  # typed as `a, b, c`, so the spaces are no part of the cells

    def parse(self, lines: Iterable[str]) -> "Reader":
        csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
        return csv.reader(
            lines, delimiter=self.delimiter, skipinitialspace=self.is_padded, strict=True
        )


class Header(NamedTuple):
    names: list[str]
    dialect: Dialect
    lines: int  # how many come before the first row


def title_advice(header: Header) -> str:
    return f"if line {header.lines} is a title, set `skipRows` to the lines above the header"


def read_header(file: File, blocks: Iterator[bytes]) -> Header | None:
    """None if the file holds no row at all."""
    source = file.source
    lines = (
        text.decode(line, source)
        for block in text.without_lines(blocks, source.skip_rows)
        for line in block.splitlines(keepends=True)
    )
    above, delimiter = source.skip_rows, source.delimiter
    for line in lines:
        if declared := _EXCEL_DELIMITER_LINE.fullmatch(line):
            delimiter = delimiter or declared[1]
        elif line.strip(f'{delimiter or _DELIMITERS}" \r\n'):
            break
        above += 1
    else:
        return None
    where = f"{file.path}, line {above + 1}"
    if "\0" in line:
        raise BadInput(f"{where}: the header holds NULs; set `encoding`, such as to utf-16-le")
    top = _top(chain([line], lines))
    delimiter = delimiter or _find_delimiter(top, where, extension_of(file.piece.url) == ".tsv")
    dialect = _dialect(line, delimiter)
    rows = dialect.parse(top)
    try:
        names = [name.strip() for name in next(rows)]
    except csv.Error as error:
        raise BadInput(
            f"{where}: the header is not valid CSV ({error}); check `skipRows` and `delimiter`"
        ) from None
    if text.UNDECODED in (joined := "".join(names)):
        raise BadInput(text.undecodable(joined, where, source).message)
    while names and not names[-1]:  # spreadsheets save empty columns too
        names.pop()
    header = Header(names, dialect, above + rows.line_num)
    if not names:
        raise BadInput(f"{where}: the header names no column; {title_advice(header)}")
    for name, count in Counter(names).items():
        if count > 1:
            fault = f"the name {brief(name)}" if name else "no name"
            raise BadInput(
                f"{where}: {count} columns have {fault}; give each its own name, "
                f"or read the file with `format: lines`; {title_advice(header)}"
            )
    return header


def _top(lines: Iterator[str]) -> list[str]:
    top, size = [], 0
    for line in islice(lines, _TOP_LINES):
        top.append(line)
        if (size := size + len(line)) > _TOP_BYTES:
            break
    return top


def _dialect(header: str, delimiter: str) -> Dialect:
    if delimiter in '"\r\n':
        raise BadInput(f"{delimiter!r} cannot be a `delimiter`")
    return Dialect(delimiter, 0 < header.count(delimiter) == header.count(f"{delimiter} "))


def _find_delimiter(top: list[str], where: str, is_tsv: bool) -> str:
    widths = {delimiter: _widths(top, delimiter) for delimiter in _DELIMITERS}
    found = [delimiter for delimiter in _DELIMITERS if widths[delimiter][0] > 1]
    if is_tsv and "\t" in found:
        return "\t"
    if not found:
        for delimiter, (_, *rows) in widths.items():
            if _look_like_a_table(rows) and (delimiter == "\t" or not is_tsv):
                raise BadInput(
                    f"{where}: the header has one column, but the rows below hold {delimiter!r}; "
                    "set `skipRows` to the lines above the real header, or set `delimiter`"
                )
        return "\t" if is_tsv else ","
    fitting = [delimiter for delimiter in found if len(set(widths[delimiter])) == 1] or found
    if len(fitting) > 1:
        choices = " or ".join(map(repr, fitting))
        raise BadInput(f"{where}: cells may be separated by {choices}; set `delimiter`")
    return fitting[0]


def _look_like_a_table(widths: list[int]) -> bool:
    most_are_wide = 2 * sum(width > 1 for width in widths) > len(widths)
    return most_are_wide or min(widths[-3:], default=0) > 1


def _widths(top: list[str], delimiter: str) -> list[int]:
    """How many cells the header and the first rows would have. 0 stands for a parse error."""
    widths = []
    rows = _dialect(top[0], delimiter).parse(top)
    try:
        for row in islice((row for row in rows if "".join(row).strip()), _ROWS_COMPARED):
            widths.append(len(row))
    except csv.Error:
        if rows.line_num < len(top):  # else the row may just go on below the top
            widths.append(0)
    return widths or [0]
