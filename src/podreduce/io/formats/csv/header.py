"""Reading the top of a CSV file, to find its delimiter and the names of its columns.

A wrong guess here would silently spoil every row. So where the first rows are ambiguous, or the
header looks like data or like a title, the job fails and names the option to set.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from podreduce.common.messages import brief
from podreduce.io.formats import text
from podreduce.io.formats.csv.dialect import Dialect
from podreduce.io.formats.faults import BadInput
from podreduce.io.formats.file import File
from podreduce.io.formats.names import extension_of
from podreduce.io.formats.records import Source

_DELIMITERS = ",;\t|"
_EXCEL_DELIMITER_LINE = re.compile(r"sep=(.)[\r\n]+")
_TOP_LINES = 200
_TOP_BYTES = 1 << 20
_ROWS_COMPARED = 20
_DIGITS = re.compile(r"\d+")
_LETTERS = re.compile(r"[^\W\d]+")
_VALUE = re.compile(
    r"""(?xi) [-+(]?[$€£]?[.]?\d[\d,._]*(e[-+]?\d+)?[%)]?       # a number, or an IP address
      | (\d{1,4}[-/]\d\d?[-/]\d{1,4} | \d\d?:\d\d) [-+\d\s:.tzapmucg]*  # a date or a time
      | \S+@\S+\.\w+ | \w+://\S+ | [0-9a-f-]{32,}               # an address or an ID
      | true | false | \\N"""
)
HEADER_ADVICE = "give `columnNames` if the file has no header, or else set `header: true`"
ROW_NAMES_ADVICE = (
    "if the first cells are row names, as from R's write.table, name every column in "
    "`columnNames` and set `header: true`"
)


class Header(NamedTuple):
    """A CSV file's column names and dialect, and where its rows begin."""

    names: list[str]
    dialect: Dialect
    lines: int  # how many come before the first row


def title_advice(header: Header) -> str:
    return f"if line {header.lines} is a title, set `skipRows` to the lines above the header"


def read_header(file: File, blocks: Iterator[bytes]) -> Header | None:
    """Reads the header from the file's first blocks. Returns None if the file has no row at all."""
    source = file.source
    lines = (
        text.decode(line, source)
        for block in text.without_lines(blocks, source.skip_rows)
        for line in block.splitlines(keepends=True)
    )
    # `above` counts the lines before the first row, and `preamble` those up to a `sep=` line.
    above = preamble = source.skip_rows
    delimiter = source.delimiter
    # With no header, a first row of quoted empty cells is data.
    blanks = " \r\n" if source.column_names and not source.header else '" \r\n'
    for line in lines:
        if declared := _EXCEL_DELIMITER_LINE.fullmatch(line):
            delimiter, preamble = delimiter or declared[1], above + 1
        elif line.strip(f"{delimiter or _DELIMITERS}{blanks}"):
            break
        above += 1
    else:
        return None
    where = f"{file.path}, line {above + 1}"
    if "\0" in line:
        raise BadInput(f"{where}: the header holds NULs; set `encoding`, such as to utf-16-le")
    top = _top(chain([line], lines))
    delimiter = delimiter or _find_delimiter(top, where, file)
    dialect = _dialect(top, delimiter, source)
    rows = dialect.parse(io.StringIO(dialect.with_doubled_quotes("".join(top)), newline=""))
    try:
        names = [name.strip() for name in next(rows)]
    except csv.Error as error:
        if source.column_names and not source.header:
            return Header(source.column_names, dialect, preamble)
        raise BadInput(
            f"{where}: the header is not valid CSV ({error}); "
            "check `skipRows`, `delimiter` and `quoting`"
        ) from None
    header = Header(source.column_names or names, dialect, above + rows.line_num)
    if source.column_names:
        is_header = names == source.column_names if source.header is None else source.header
        return header if is_header else header._replace(lines=preamble)
    if text.UNDECODED in (joined := "".join(names)):
        raise BadInput(text.undecodable(joined, where, source).message)
    below = _first_rows(rows)
    if _have_row_names(below, len(names)):
        raise BadInput(
            f"{where}: every row has one cell more than the header; {ROW_NAMES_ADVICE}; "
            f"{title_advice(header)}"
        )
    while names and not names[-1]:  # spreadsheets save empty columns too
        names.pop()
    if not source.header and (cell := _data_among(names, below)):
        raise BadInput(
            f"{where}: the first row looks like data ({brief(cell)}), not like a header; "
            f"{HEADER_ADVICE}; {title_advice(header)}"
        )
    _check_names(header, where)
    return header


def _have_row_names(rows: list[list[str]], names: int) -> bool:
    rows = [row for row in rows if "".join(row).strip()]
    are_wider = len(rows) > 1 and all(len(row) == names + 1 for row in rows)
    return are_wider and any(row[-1].strip() for row in rows)  # or they end in a delimiter


def _check_names(header: Header, where: str) -> None:
    if not header.names:
        raise BadInput(f"{where}: the header names no column; {title_advice(header)}")
    for name, count in Counter(header.names).items():
        if count > 1:
            fault = f"the name {brief(name)}" if name else "no name"
            raise BadInput(
                f"{where}: {count} columns have {fault}; give each its own name, there or in "
                f"`columnNames`, or read the file with `format: lines`; {title_advice(header)}"
            )


def _data_among(names: list[str], rows: list[list[str]]) -> str | None:
    """Returns a cell of the first row that looks like data, by itself or like the cells below."""
    if len(names) > 1 and names == ["", *map(str, range(len(names) - 1))]:
        return None  # pandas numbers the columns that have no name
    rows = [row for row in rows if len(row) >= len(names) and row[: len(names)] != names]
    columns = {name: [row[n] for row in rows] for n, name in enumerate(names) if name}
    for name, below in columns.items():
        if _VALUE.fullmatch(name) or (below and _is_numbered_alike(name, below)):
            return name
    if any(below and all(map(_VALUE.fullmatch, below)) for below in columns.values()):
        return None  # a word above numbers is a name, even if another name is among the words
    return next((name for name, below in columns.items() if name in below), None)


def _is_numbered_alike(name: str, below: list[str]) -> bool:
    def is_alike(shape: Callable[[str], object]) -> bool:
        return set(map(shape, below)) == {shape(name)}

    numbers = len(_DIGITS.findall(name))
    if numbers and is_alike(lambda cell: _DIGITS.sub("0", cell)):
        return True
    return numbers > 1 and (
        is_alike(lambda cell: _LETTERS.sub("a", _DIGITS.sub("0", cell)))  # Jan 5 2024
        or is_alike(lambda cell: (len(cell), cell.isalnum(), cell.isupper(), cell.isdigit()))
    )


def _first_rows(rows: Iterable[list[str]]) -> list[list[str]]:
    first: list[list[str]] = []
    with suppress(csv.Error):
        first += islice(rows, _ROWS_COMPARED)
    return first


def _top(lines: Iterator[str]) -> list[str]:
    top, size = [], 0
    for line in islice(lines, _TOP_LINES):
        top.append(line)
        if (size := size + len(line)) > _TOP_BYTES:
            break
    return top


def _dialect(top: list[str], delimiter: str, source: Source) -> Dialect:
    if delimiter in '"\r\n':
        raise BadInput(f"{delimiter!r} cannot be a `delimiter`")
    has_header = source.header or not source.column_names
    is_padded = has_header and 0 < top[0].count(delimiter) == top[0].count(f"{delimiter} ")
    # A program that quotes the header of a file of tabs quotes its cells too.
    is_quoted = delimiter != "\t" or (has_header and re.search(r'(^|\t)"[^\t]*("\s|\n)', top[0]))
    return Dialect(delimiter, is_padded, source.quoting or ("double" if is_quoted else None))


def _find_delimiter(top: list[str], where: str, file: File) -> str:
    is_tsv, given = extension_of(file.piece.url) == ".tsv", len(file.source.column_names)
    widths = {delimiter: _widths(top, delimiter, file.source) for delimiter in _DELIMITERS}
    if len(exact := [each for each in _DELIMITERS if widths[each][0] == given > 1]) == 1:
        return exact[0]
    found = [delimiter for delimiter in _DELIMITERS if widths[delimiter][0] > 1]
    if is_tsv and "\t" in found:
        return "\t"
    if not found:
        for delimiter, (_, *rows) in widths.items():
            if file.source.header and set(rows) == {given} != {1}:  # the given names fit the rows
                return delimiter
            if _look_like_a_table(rows) and (delimiter == "\t" or not is_tsv):
                raise BadInput(
                    f"{where}: the header has one column, but the rows below hold {delimiter!r}; "
                    "set `skipRows` to the lines above the real header, or set `delimiter`"
                    + (f"; {ROW_NAMES_ADVICE}" if set(rows) == {2} else "")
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


def _widths(top: list[str], delimiter: str, source: Source) -> list[int]:
    """Returns how many cells the header and the first rows would have. 0 means a parse error."""
    widths = []
    dialect = _dialect(top, delimiter, source)
    rows = dialect.parse(map(dialect.with_doubled_quotes, top))
    try:
        for row in islice((row for row in rows if "".join(row).strip()), _ROWS_COMPARED):
            widths.append(len(row))
    except csv.Error:
        if rows.line_num < len(top):  # else the row may just continue below the top
            widths.append(0)
    return widths or [0]
