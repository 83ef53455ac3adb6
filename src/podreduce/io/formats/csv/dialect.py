"""How a CSV file separates and quotes its cells."""

import csv
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from podreduce.io.formats.faults import MAX_RECORD_BYTES

if TYPE_CHECKING:
    from _csv import Reader

# A quoted cell under each `quoting`, as a regular expression.
QUOTED_CELL = {
    "double": r'"[^"]*+(?:""[^"]*+)*+"',
    "backslash": r'"[^"\\]*+(?:\\[\s\S][^"\\]*+)*+"',
}
_ESCAPED = {'"': '""', "0": "\0"}


class Dialect(NamedTuple):
    """A CSV file's delimiter and its way of quoting."""

    delimiter: str
    is_padded: bool  # typed as `a, b, c`, so the spaces are no part of the cells
    quoting: str | None  # None until a file of tabs has shown what its quotes mean

    @property
    def has_quotes(self) -> bool:
        return self.quoting in QUOTED_CELL

    def parse(self, lines: Iterable[str]) -> "Reader":
        """Parses lines into rows. With `backslash`, apply `with_doubled_quotes` to them first."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            skipinitialspace=self.is_padded,
            quoting=csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE,
            strict=True,
        )

    def with_doubled_quotes(self, rows: str) -> str:
        """Rewrites backslash escapes inside quoted cells as standard CSV.

        Python's own `escapechar` would also drop the backslashes of `C:\\dir`.
        """
        if self.quoting != "backslash" or "\\" not in rows:
            return rows
        start = rf"(?<![^{re.escape(self.delimiter)}\r\n]){' *' * self.is_padded}"
        return re.sub(start + QUOTED_CELL["backslash"], _unescaped, rows)


def _unescaped(cell: re.Match[str]) -> str:
    """Unescapes one cell. MySQL also escapes line breaks, and writes NUL as `\\0`."""
    return re.sub(r'\\([\\"\n0])', lambda escape: _ESCAPED.get(escape[1], escape[1]), cell[0])
