"""Parsing a block of plain CSV rows with pyarrow.

pyarrow forgives what we refuse, and does not say on which line a row is. So it gets only blocks in
which every line is one well-formed row. Any other block is for `rows.py`, which has all the rules.
"""

import re
from typing import Any

from podreduce.formats.csv.dialect import QUOTED_CELL, Dialect

_LEAST_BYTES = 1 << 16  # for a small file, importing pyarrow would take longer


class ArrowParser:
    def __init__(self, names: list[str], chosen: list[str]) -> None:
        # By position, since a name may be empty.
        self._names = [str(position) for position in range(len(names))]
        self._chosen = [str(names.index(name)) for name in chosen]
        self._chosen_names = chosen

    def parse(self, block: bytes, dialect: Dialect) -> Any:
        """The block must be valid UTF-8. Returns None if it is not plain."""
        if len(block) < _LEAST_BYTES or not self._chosen or not _is_plain(block, dialect):
            return None
        import pyarrow as pa
        from pyarrow import csv

        try:
            table = csv.read_csv(
                pa.py_buffer(block),
                csv.ReadOptions(
                    use_threads=False, block_size=len(block) + 1, column_names=self._names
                ),
                csv.ParseOptions(
                    delimiter=dialect.delimiter,
                    quote_char='"' if dialect.quoting == "double" else False,
                    newlines_in_values=True,
                ),
                csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(self._chosen, pa.string()),
                    include_columns=self._chosen,
                ),
            )
        except pa.ArrowInvalid:
            return None
        lines = block.count(b"\n") + (not block.endswith(b"\n"))
        if len(table) != lines or _may_have_a_blank_row(table):
            return None
        return table.rename_columns(self._chosen_names)


def _is_plain(block: bytes, dialect: Dialect) -> bool:
    if dialect.is_padded or not dialect.delimiter.isascii() or block.startswith(b"\xef\xbb\xbf"):
        return False
    if b"\r" in block and block.count(b"\r") != block.count(b"\r\n"):
        return False
    if b'"' not in block or dialect.quoting in (None, "none"):
        return True
    ends = re.escape(dialect.delimiter) + r"\r\n"
    cells = rf'[^"]*+(?:(?<![^{ends}]){QUOTED_CELL["double"]}(?![^{ends}])[^"]*+)*+'
    return dialect.quoting == "double" and re.fullmatch(cells.encode(), block) is not None


def _may_have_a_blank_row(table: Any) -> bool:
    import pyarrow.compute as pc

    for column in table.columns:
        # Every space is a control character or a blank, or else is outside ASCII.
        least, greatest = pc.min_max(column).as_py().values()
        if least[:1] > " " and greatest[:1] < "\x7f":
            return False
    blank = None
    for column in table.columns:
        is_blank = pc.match_substring_regex(column, r"^[\pZ\pC]*$")
        blank = is_blank if blank is None else pc.and_(blank, is_blank)
        if not pc.any(blank).as_py():
            return False
    return True
