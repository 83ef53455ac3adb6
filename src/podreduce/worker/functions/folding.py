"""Putting a table into the shuffle. With `sum`, `min` or `max`, Arrow combines its rows first."""

import math
from typing import Any

from podreduce.io.formats.arrow.tables import PairsAndTables
from podreduce.io.formats.arrow.values import to_values
from podreduce.shuffle import Collector

_MOST_LIMBS = 4
_LARGEST_EXPONENT = 1000  # of a power of two that is far from overflowing


def collect_table(collector: Collector, table: Any) -> None:
    import pyarrow as pa

    table = table if isinstance(table, pa.Table) else pa.Table.from_batches([table])
    columns = [table["value"]] if collector.fold and _folds_as_python_would(table) else []
    if columns and collector.fold is sum and pa.types.is_floating(columns[0].type):
        columns = _limbs(columns[0].cast(pa.float64()))
    if not (collector.fold and columns):
        collector.extend(PairsAndTables([table]))
        return
    names, fold = list(map(str, range(len(columns)))), collector.fold.__name__
    grouped = pa.table([table["key"], *columns], ["key", *names]).group_by("key", use_threads=False)
    folded = grouped.aggregate([(name, fold) for name in names])
    keys = to_values(folded["key"])
    pairs = (p for n in names for p in zip(keys, to_values(folded[f"{n}_{fold}"]), strict=True))
    collector.extend(pairs, folded_away=len(table) - len(folded) * len(names))


def _limbs(floats: Any) -> list[Any]:
    """Columns that add up to `floats`, in each of which every sum is exact. Empty if too many.

    Adding a large power of two and taking it away again leaves only a value's leading bits (Rump,
    Ogita and Oishi, "Accurate floating-point summation", 2008).
    """
    import pyarrow.compute as pc

    limbs: list[Any] = []
    while (largest := pc.max(pc.abs(floats)).as_py()) or not limbs:
        exponent = math.frexp(largest)[1] + (len(floats) + 2).bit_length()
        if math.isinf(largest) or exponent > _LARGEST_EXPONENT or len(limbs) == _MOST_LIMBS:
            return []
        shift = math.ldexp(1, exponent)
        limbs.append(pc.subtract(pc.add(floats, shift), shift))
        floats = pc.subtract(floats, limbs[-1])
    return limbs


def _folds_as_python_would(table: Any) -> bool:
    """Arrow ignores nulls and NaN, and lets a sum of ints wrap around."""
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
