"""Putting a table into the shuffle. With `sum`, `min` or `max`, Arrow combines its rows first."""

from typing import Any

from podreduce.formats.arrow.tables import PairsAndTables
from podreduce.formats.arrow.values import to_values
from podreduce.shuffle import Collector


def collect_table(collector: Collector, table: Any) -> None:
    import pyarrow as pa

    table = table if isinstance(table, pa.Table) else pa.Table.from_batches([table])
    if not (collector.fold and _folds_as_python_would(table)):
        collector.extend(PairsAndTables([table]))
        return
    name = collector.fold.__name__
    folded = table.group_by("key", use_threads=False).aggregate([("value", name)])
    pairs = zip(to_values(folded["key"]), to_values(folded[f"value_{name}"]), strict=True)
    collector.extend(pairs, folded_away=len(table) - len(folded))


def _folds_as_python_would(table: Any) -> bool:
    """Arrow passes over nulls and NaN, and lets a sum of ints wrap around."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if sorted(table.schema.names) != ["key", "value"] or not len(table):
        return False
    keys, values = table["key"].type, table["value"]
    is_plain_key = keys in (pa.string(), pa.large_string(), pa.date32()) or pa.types.is_integer(
        keys
    )
    if not is_plain_key or values.null_count:
        return False
    if pa.types.is_integer(values.type):
        largest: int = max(map(abs, pc.min_max(values).as_py().values()))
        return largest * len(table) < 2**63
    return values.type in (pa.float32(), pa.float64()) and not pc.any(pc.is_nan(values)).as_py()
