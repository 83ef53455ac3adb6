"""What the readers of rows ask of a core."""

import re
from collections.abc import Iterator
from typing import Any


def count_object_lines(block: bytes, /) -> int:
    """0 unless every line break lies between `}` and `{`, which no one JSON value can hold."""
    lines = block.replace(b"\r\n", b"\n").removesuffix(b"\n")
    breaks = lines.count(b"\n")
    is_regular = b"\r" not in lines and lines.count(b"}\n{") == breaks
    return breaks + 1 if is_regular and lines.startswith(b"{") and lines.endswith(b"}") else 0


def has_only_quoted_cells(block: bytes, delimiter: bytes, /) -> bool:
    """Whether each quote in these lines of CSV opens a cell, closes one, or is doubled in one."""
    ends = re.escape(delimiter) + rb"\r\n"
    cell = rb'(?<![^%b])"[^"]*+(?:""[^"]*+)*+"(?![^%b])' % (ends, ends)
    return re.fullmatch(rb'[^"]*+(?:%b[^"]*+)*+' % cell, block) is not None


def split_csv(
    block: bytes, delimiter: bytes, is_quoting: bool, columns: tuple[list[str] | None, ...], /
) -> int:
    """Adds the cells of valid UTF-8 to the columns that are not None, and counts the rows.

    It gives 0 unless every line is one well-formed row that is not blank, and the columns are then
    of no use. In Python it always does, since the `csv` module is the quicker way.
    """
    return 0


def refilled_rows(
    names: tuple[str, ...], columns: tuple[list[Any], ...], count: int, /
) -> Iterator[dict[str, Any]]:
    """The rows of these columns. A dict that nothing has kept may come again: change none."""
    for index in range(count):
        yield {name: column[index] for name, column in zip(names, columns, strict=True)}
