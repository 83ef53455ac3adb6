"""The fast path for JSON Lines: parsing a whole block at once, if every line is one valid value.

Any other block is read line by line in `lines.py`, which can say which line is at fault.
"""

from collections.abc import Sequence
from typing import Any, TypedDict

import msgspec

from podreduce.io.formats import fast_paths, text
from podreduce.io.formats.columns import added_columns, wanted_columns
from podreduce.io.formats.file import File

_LEAST_TABLE_BYTES = 1 << 16


class JsonParser:
    """A parser for one file's blocks of JSON Lines, which keeps only the wanted columns."""

    def __init__(self, file: File) -> None:
        self._source = source = file.source
        self._added = added_columns(file).keys()
        fields = dict.fromkeys(wanted_columns(source, source.used or ()) or source.columns, Any)
        # With a type, msgspec makes no object for the other fields. It finds only names in ASCII.
        self._is_typed = bool(fields) and "".join(fields).isascii()
        kind: Any = TypedDict("Row", fields, total=False) if self._is_typed else Any  # type: ignore[operator]
        self._decoder = msgspec.json.Decoder(kind)

    def parse(self, block: bytes) -> Any:
        """Returns a list of values or an Arrow table, or None if the block needs the slow path."""
        if (utf8 := text.valid_utf8(block, self._source)) is None:
            return None
        if self._source.as_tables and len(utf8) >= _LEAST_TABLE_BYTES:
            table = _table(utf8, self._source.columns)
            # A table cannot tell a null from a missing field, which gets its folder's value.
            if table is not None and not any(
                table[name].null_count for name in self._added & table.schema.names
            ):
                return table
        try:
            # `decode_lines` would also take two values on a line, or one on two lines.
            if lines := fast_paths.count_object_lines(utf8):
                values = self._decoder.decode_lines(utf8)
            else:
                values = list(map(self._decoder.decode, utf8.splitlines()))
        except (ValueError, RecursionError):
            return None
        if lines and len(values) != lines:
            return None
        return values if self._is_typed else self.chosen(values)

    def chosen(self, values: Sequence[Any]) -> Sequence[Any]:
        if not (names := self._source.columns):
            return values
        return [
            {name: row[name] for name in row if name in names} if isinstance(row, dict) else row
            for row in values
        ]


def _table(block: bytes, columns: list[str]) -> Any:
    import pyarrow as pa
    from pyarrow import json

    def read(schema: Any = None) -> Any:
        options = json.ReadOptions(use_threads=False, block_size=len(block) + 1)
        return json.read_json(
            pa.BufferReader(block), options, json.ParseOptions(explicit_schema=schema)
        )

    if not (lines := fast_paths.count_object_lines(block)):
        return None
    try:
        table = read()
        if (plain := _without_times(kind := pa.struct(table.schema))) != kind:
            table = read(pa.schema(plain))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    if len(table) != lines:
        return None
    if columns:
        table = table.select([name for name in columns if name in table.schema.names])
    return None if any(map(_may_be_rounded, table.columns)) else table


def _without_times(kind: Any) -> Any:
    """Replaces timestamps with strings, since pyarrow parses strings that look like times."""
    import pyarrow as pa

    if pa.types.is_struct(kind):
        return pa.struct(field.with_type(_without_times(field.type)) for field in kind)
    if pa.types.is_list(kind):
        return pa.list_(_without_times(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _may_be_rounded(column: Any) -> bool:
    """Whether pyarrow may have rounded a large whole number to fit a column of floats."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_struct(column.type):
        return any(map(_may_be_rounded, column.flatten()))
    if pa.types.is_list(column.type):
        return _may_be_rounded(pc.list_flatten(column))
    return pa.types.is_floating(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= 2**53
