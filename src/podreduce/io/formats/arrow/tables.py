"""Rows as Arrow tables, for `mr.tables`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby, repeat
from typing import Any

from podreduce.io.formats.arrow.arrays import to_array
from podreduce.io.formats.arrow.schemas import conformed, merged
from podreduce.io.formats.arrow.values import to_rows, to_values

_ROWS_AT_ONCE = 4096


def is_table(value: object) -> bool:
    kind: type = type(value)
    return is_table_type(kind)


@cache
def is_table_type(kind: type) -> bool:
    return kind.__module__ == "pyarrow.lib" and kind.__name__ in ("Table", "RecordBatch")


def table_of(rows: Sequence[dict[str, Any]], kind: Any = None) -> Any:
    """Makes a table with at least the columns of the struct `kind`, in types at least as wide."""
    import pyarrow as pa

    array = to_array(rows)
    if kind is not None:
        array = conformed(array, merged(kind, array.type))
    return pa.Table.from_struct_array(array)


def keys_and_values(table: Any) -> Iterator[tuple[Iterable[Any], list[Any]]]:
    """Yields a table's rows as keys and values, by the reverse of `as_row`."""
    others = [name for name in table.schema.names if name != "key"]
    for start in range(0, len(table), _ROWS_AT_ONCE):
        rows = table.slice(start, _ROWS_AT_ONCE)
        keys = to_values(rows["key"]) if "key" in table.schema.names else repeat(None)
        yield (
            keys,
            to_values(rows["value"]) if others == ["value"] else to_rows(rows.select(others)),
        )


class PairsAndTables:
    """The output of an `mr.tables` function, which may mix pairs and whole tables.

    Iterating turns the tables into pairs. A consumer that can take tables calls `stretches`.
    """

    def __init__(self, items: Iterable[Any]) -> None:
        self.items = items

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        for item in self.items:
            if is_table(item):
                for keys, values in keys_and_values(item):
                    yield from zip(keys, values, strict=False)
            else:
                yield item

    def stretches(self) -> Iterator[Any]:
        """Yields each table as it is, and consecutive pairs as an iterator."""
        for kind, items in groupby(self.items, type):
            stretch = iter(items)
            yield from stretch if is_table_type(kind) else [stretch]


def stretches_of(pairs: Iterable[tuple[Any, Any]]) -> Iterable[Any]:
    return pairs.stretches() if isinstance(pairs, PairsAndTables) else [pairs]
