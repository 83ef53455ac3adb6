"""From Python values to Arrow arrays, a column at a time, changing no value.

pyarrow alone would silently drop unknown fields and coerce values. So it is trusted only with
columns of one known type. Any other column is read back and compared with the original.
"""

from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache, reduce
from itertools import chain
from operator import itemgetter
from types import NoneType
from typing import Any

from podreduce.common.numpy_values import is_numpy
from podreduce.io.formats.arrow import buffers, schemas
from podreduce.io.formats.arrow.check import checker
from podreduce.io.formats.arrow.values import MapValue, to_values
from podreduce.io.formats.faults import Unwritable

# For each type: the value that fills a null's slot, and what makes the array.
_SIMPLE: dict[type, tuple[Any, Callable[[Sequence[Any], Any], Any]]] = {
    bool: (False, buffers.booleans),
    int: (0, buffers.integers),
    float: (0.0, lambda values, mask: buffers.numbers(values, "d", mask)),
    str: ("", buffers.strings),
    bytes: (b"", buffers.binaries),
}
# Subclasses come first.
_FAMILIES = (datetime, date, timedelta, *_SIMPLE, Decimal, MapValue, dict, list)
_MOST_CELLS = 1 << 20  # of dicts that have few fields in common


def to_array(values: Sequence[Any]) -> Any:
    import pyarrow as pa

    kinds = set(map(type, values))
    families = set(map(_family, kinds - {NoneType}))
    if "numpy" in families:
        return _from_numpy(values)
    if families == {int, float}:
        if any(isinstance(value, int) and abs(value) > 2**53 for value in values):
            raise Unwritable("a column holds floats, and an int that no float holds exactly")
        families = {float}
    if families in ({Decimal}, {int, Decimal}):
        found = pa.array([None if value is None else Decimal(value) for value in values])
        wide = pa.types.is_decimal256(found.type)
        return found.cast(schemas.roomy_decimal(max(0, found.type.scale), wide))
    if families == {MapValue, dict} and not any(type(each) is dict and each for each in values):
        families = {MapValue}
    if len(families) > 1:
        raise Unwritable(
            f"a column holds {' and '.join(sorted(k.__name__ for k in kinds - {NoneType}))}"
        )
    if not families:
        return pa.nulls(len(values))
    (family,) = families
    if family in _SIMPLE:
        empty, make = _SIMPLE[family]
        return make(*_filled(values, empty)) if NoneType in kinds else make(values, None)
    if family in (date, timedelta):
        return pa.array(values, pa.date32() if family is date else pa.duration("us"))
    build = {datetime: _times, dict: _structs, MapValue: _maps, list: _lists}.get(family)
    return (
        build(values) if build else checked_array(values, pa.field("value", pa.array(values).type))
    )


def checked_array(values: Sequence[Any], field: Any) -> Any:
    """Converts values of any type that pyarrow takes, and verifies them by reading them back."""
    import pyarrow as pa

    values = [value.tolist() if is_numpy(value) else value for value in values]
    array, check = pa.array(values, field.type), checker(field)
    for given, stored in zip(values, to_values(array), strict=True):
        check(given, stored)
    return array


@cache
def _family(kind: type) -> Any:
    if kind.__module__ == "numpy" and kind.__name__ not in ("datetime64", "timedelta64"):
        return "numpy"
    if issubclass(kind, tuple | bytearray):
        return list if issubclass(kind, tuple) else bytes
    return next((family for family in _FAMILIES if issubclass(kind, family)), kind)


def _from_numpy(values: Sequence[Any]) -> Any:
    import numpy as np
    import pyarrow as pa

    given = [value for value in values if value is not None]
    shapes = {(value.dtype, value.ndim) if hasattr(value, "dtype") else None for value in given}
    match list(shapes):
        case [(dtype, 1)] if dtype.kind in "iuf":  # vectors, such as embeddings
            filled, mask = _filled(values, ())
            items = pa.array(np.concatenate(given))
            return pa.ListArray.from_arrays(buffers.offsets(filled), items, mask=mask)
    if any(shape and shape[0].kind in "mM" for shape in shapes):
        raise Unwritable("NumPy's times have no one Python type; convert them to datetime")
    return to_array([value.tolist() if hasattr(value, "dtype") else value for value in values])


def _times(values: Sequence[Any]) -> Any:
    import pyarrow as pa

    examples = {value.tzinfo: value for value in values if value is not None}.values()
    kind = reduce(schemas.merged, (pa.array([value]).type for value in examples))
    array = pa.array(values, pa.timestamp("us", kind.tz))
    rests = [getattr(value, "nanosecond", 0) for value in values]
    if not any(rests):
        return array
    counts = zip(array.cast(pa.int64()).to_pylist(), rests, strict=True)
    exact = [None if count is None else 1000 * count + rest for count, rest in counts]
    return pa.array(exact, pa.int64()).cast(pa.timestamp("ns", kind.tz))


def _structs(values: Sequence[Any]) -> Any:
    import pyarrow as pa

    filled, mask = _filled(values, {})
    names = list(dict.fromkeys(chain.from_iterable(filled)))
    if not all(isinstance(name, str) for name in names):
        return _maps(values)
    if len(names) > schemas.MOST_FIELDS or len(names) * len(values) > _MOST_CELLS:
        raise Unwritable(schemas.TOO_MANY_FIELDS)
    if not names:
        return pa.array(values, pa.struct([]))
    is_dense = sum(map(len, filled)) == len(names) * len(filled)
    columns = [
        to_array(list(map(itemgetter(name), filled)) if is_dense else [r.get(name) for r in filled])
        for name in names
    ]
    return pa.StructArray.from_arrays(columns, names, mask=mask)


def _maps(values: Sequence[Any]) -> Any:
    import pyarrow as pa

    filled, mask = _filled(values, {})
    if not any(filled):
        return pa.array(values, pa.struct([]))  # which merges with any map
    keys = to_array(list(chain.from_iterable(filled)))
    items = to_array(list(chain.from_iterable(each.values() for each in filled)))
    return pa.MapArray.from_arrays(buffers.offsets(filled), keys, items, mask=mask)


def _lists(values: Sequence[Any]) -> Any:
    import pyarrow as pa

    filled, mask = _filled(values, ())
    items = to_array(list(chain.from_iterable(filled)))
    return pa.ListArray.from_arrays(buffers.offsets(filled), items, mask=mask)


def _filled(values: Sequence[Any], empty: Any) -> tuple[Sequence[Any], Any]:
    """Returns the values with `empty` in place of None, and a mask of those places."""

    if NoneType not in set(map(type, values)):
        return values, None
    mask = buffers.booleans([value is None for value in values])
    return [empty if value is None else value for value in values], mask
