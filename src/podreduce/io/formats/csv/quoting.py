"""What a file's quotes mean, when the job does not say.

Between commas, quotes are doubled, as RFC 4180 has it. Between tabs they may also be plain text.
Every piece of a file judges from the file's start, so all pieces agree.
"""

import re
from collections.abc import Iterator
from itertools import islice, tee

from podreduce.common.messages import brief
from podreduce.io.formats import text
from podreduce.io.formats.csv.dialect import QUOTED_CELL
from podreduce.io.formats.csv.header import Header
from podreduce.io.formats.faults import BadInput
from podreduce.io.formats.file import File

_MOST_DOUBTFUL_ROWS = 10_000
_MOST_LINES_IN_A_ROW = 1000


def quoting_of_tabs(file: File, header: Header) -> str:
    """Returns "double" or "none", from the first row that makes sense in only one of these ways."""
    width = len(header.names)
    is_quoted_row = _row_pattern("double", "\t", width).fullmatch
    lines: Iterator[tuple[int, str]] = enumerate(_lines(file, header), header.lines + 1)
    doubtful: list[int] = []
    while len(doubtful) < _MOST_DOUBTFUL_ROWS and (found := next(lines, None)):
        number, line = found
        if '"' not in line:
            continue
        require_no_backslashes(line, file.path, "\t", width)
        row = [line]
        if line.count('"') % 2:  # a quoted cell would continue below
            lines, below = tee(lines)
            for _, more in islice(below, _MOST_LINES_IN_A_ROW):
                row.append(more)
                if more.count('"') % 2:
                    break
            del below
        as_quoted = is_quoted_row("".join(row))
        as_plain = all(_has_width(each, width) for each in (row if as_quoted else row[:1]))
        doubles = any('""' in cell and cell != '""' for cell in line.rstrip("\r\n").split("\t"))
        if as_quoted and (not as_plain or (len(row) == 1 and doubles)):
            return "double"
        if as_plain and not as_quoted:
            return "none"
        if as_quoted:
            doubtful.append(number)
            list(islice(lines, len(row) - 1))  # the row's other lines are no further evidence
    if not doubtful:  # the rows with quotes are bad either way
        return "none"
    raise BadInput(
        f"{file.path}, line {doubtful[0]}: its quotes may enclose cells, or may be plain text; "
        "set `quoting` to double or to none"
    )


def require_no_backslashes(lines: str, path: str, delimiter: str, width: int) -> None:
    """Refuses Spark's `\\"` escapes, which read as doubled quotes could silently swallow rows."""
    if '\\"' in lines:
        is_row = _row_pattern("backslash", delimiter, width).fullmatch
        for line in re.findall(r"[^\r\n]+", lines):
            if '\\"' in line.replace("\\\\", "") and is_row(line):
                raise BadInput(
                    f"{path}: the row {brief(line)} seems to escape quotes with a backslash; "
                    "set `quoting` to backslash, or else to double or none"
                )


def _row_pattern(quoting: str, delimiter: str, width: int) -> re.Pattern[str]:
    """Matches a regular row of `width` cells, in which only quoted cells hold quotes."""
    gap = re.escape(delimiter)
    cell = rf'(?:{QUOTED_CELL[quoting]}|[^"\r\n{gap}]*+)'
    return re.compile(rf"{cell}(?:{gap}{cell}){{{width - 1}}}{gap}*[\r\n]*")


def _has_width(line: str, width: int) -> bool:
    return line.rstrip().count("\t") < width <= line.count("\t") + 1


def _lines(file: File, header: Header) -> Iterator[str]:
    for block in text.without_lines(text.head_blocks(file), header.lines):
        for line in block.splitlines(keepends=True):
            yield text.decode(line, file.source)
