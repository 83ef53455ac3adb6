"""The fast path for CSV: parsing a whole block at once, if every line is one well-formed row.

Any other block is left to `rows.py`, which has all the rules. pyarrow, which makes the tables,
accepts some input that we refuse, and does not say on which line a row is. So its input and its
result are checked too.
"""

from typing import Any

from podreduce.io.formats import fast_paths
from podreduce.io.formats.columns import as_records
from podreduce.io.formats.csv.dialect import Dialect
from podreduce.io.formats.records import Source

_LEAST_BYTES = 1 << 16  # for a smaller table, starting pyarrow's parser would take longer


class PlainParser:
    """A parser for one file's plain blocks, which keeps only the `chosen` columns."""

    def __init__(self, source: Source, names: list[str], chosen: list[str]) -> None:
        self._source = source
        self._names = names
        self._chosen = chosen

    def parse(self, block: bytes, dialect: Dialect) -> Any:
        """Parses valid UTF-8 into records or a table. Returns None if the block is not plain."""
        has_escapes = dialect.quoting == "backslash" and b"\\" in block
        if dialect.is_padded or not dialect.delimiter.isascii() or has_escapes:
            return None
        return (self._table if self._source.as_tables else self._records)(block, dialect)

    def _records(self, block: bytes, dialect: Dialect) -> Any:
        columns: dict[str, list[str]] = {name: [] for name in self._chosen}
        by_position = tuple(map(columns.get, self._names))
        count = fast_paths.split_csv(
            block, dialect.delimiter.encode(), dialect.has_quotes, by_position
        )
        return as_records(self._source, columns, count) if count else None

    def _table(self, block: bytes, dialect: Dialect) -> Any:
        if len(block) < _LEAST_BYTES or not self._chosen or not _suits_arrow(block, dialect):
            return None
        try:
            table = table_of_strings(block, dialect, self._names, self._chosen)
        except ValueError:
            return None
        lines = block.count(b"\n") + (not block.endswith(b"\n"))
        return None if len(table) != lines or _may_have_a_blank_row(table) else table


def table_of_strings(block: bytes, dialect: Dialect, names: list[str], chosen: list[str]) -> Any:
    """Parses whole rows of valid UTF-8 with pyarrow. Raises `ValueError` if that cannot."""
    import pyarrow as pa
    from pyarrow import csv

    # By position, since a name may be empty.
    positions = {name: str(position) for position, name in enumerate(names)}
    wanted = [positions[name] for name in chosen]
    table = csv.read_csv(
        pa.py_buffer(block),
        csv.ReadOptions(
            use_threads=False, block_size=len(block) + 1, column_names=list(positions.values())
        ),
        csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char='"' if dialect.has_quotes else False,
            newlines_in_values=True,
        ),
        csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(wanted, pa.string()),
            include_columns=wanted,
        ),
    )
    return table.rename_columns(chosen)


def _suits_arrow(block: bytes, dialect: Dialect) -> bool:
    has_lone_returns = b"\r" in block and block.count(b"\r") != block.count(b"\r\n")
    if has_lone_returns or block.startswith(b"\xef\xbb\xbf"):
        return False
    return not dialect.has_quotes or fast_paths.has_only_quoted_cells(
        block, dialect.delimiter.encode()
    )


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
