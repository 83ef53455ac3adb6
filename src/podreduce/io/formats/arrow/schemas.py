"""Schema merging: finding the one Arrow type that holds several others, and casting to it.

Merging types in the order of the rows gives what a single look at all the rows would give. So a
schema does not depend on how the rows were divided into batches or parts. A schema is handled as a
struct type, whose fields are the columns.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from podreduce.io.formats.faults import Unwritable

# What pyarrow, and we, raise for values that a type cannot hold.
MISFITS = (ValueError, TypeError, OverflowError, NotImplementedError, KeyError, RecursionError)
MOST_FIELDS = 2000
_UNITS = ("s", "ms", "us", "ns")
TOO_MANY_FIELDS = (
    f"the rows have more than {MOST_FIELDS:,} different fields; if a dict's keys come from the "
    "data, give that column the type pyarrow.map_ in `schema`"
)


def merged(one: Any, other: Any) -> Any:
    """Returns a type that holds the values of both types, or raises `Unwritable`."""
    import pyarrow as pa
    from pyarrow import types

    def both(test: Any) -> bool:
        return bool(test(one) and test(other))

    if one == other or types.is_null(other) or (_is_empty_struct(other) and types.is_map(one)):
        return one
    if types.is_null(one) or (_is_empty_struct(one) and types.is_map(other)):
        return other
    if types.is_dictionary(one) or types.is_dictionary(other):
        return merged(
            *(kind.value_type if types.is_dictionary(kind) else kind for kind in (one, other))
        )
    if both(types.is_struct):
        fields = {field.name: field.type for field in one}
        for field in other:
            fields[field.name] = merged(fields.get(field.name, pa.null()), field.type)
        return pa.struct(fields)
    if both(types.is_map):
        return pa.map_(merged(one.key_type, other.key_type), merged(one.item_type, other.item_type))
    if both(_is_list):
        return pa.list_(merged(one.value_type, other.value_type))
    if both(types.is_timestamp) and bool(one.tz) == bool(other.tz):
        unit = max(one.unit, other.unit, key=_UNITS.index)
        return pa.timestamp(unit, one.tz if one.tz == other.tz else "UTC")
    # Parquet has neither date64 nor times in seconds, and gives them back as these.
    if both(types.is_date):
        return pa.date32()
    if both(types.is_time):
        return max(one, other, key=lambda kind: _UNITS.index(kind.unit))
    if both(types.is_integer):  # with uint64, a negative number is refused when it is cast
        return pa.uint64() if pa.uint64() in (one, other) else pa.int64()
    if both(lambda kind: types.is_integer(kind) or types.is_floating(kind)):
        return pa.float64()
    if both(lambda kind: types.is_integer(kind) or types.is_decimal(kind)):
        wide = any(map(types.is_decimal256, (one, other)))
        return roomy_decimal(max(getattr(kind, "scale", 0) for kind in (one, other)), wide)
    if both(lambda kind: kind in (pa.string(), pa.large_string())):
        return pa.string()
    raise Unwritable(f"a column holds both {one} and {other}")


def widened(columns: Any, found: Any) -> Any:
    """Returns the struct `columns`, widened to hold rows of the struct `found` too.

    A schema grows by this rule both within a task and across the parts of an output.
    """
    kind = merged(columns, found)
    if kind != columns and count_fields(kind) > MOST_FIELDS:
        raise Unwritable(TOO_MANY_FIELDS)
    return kind


def have_common_type(one: Any, other: Any) -> bool:
    try:
        merged(one, other)
    except Unwritable:
        return False
    return True


def serialized(columns: Any) -> bytes:
    """Serializes a schema or a struct."""
    import pyarrow as pa

    return bytes(pa.schema(columns).serialize())


def deserialized(schema: bytes) -> Any:
    """Returns a serialized schema as a struct."""
    import pyarrow as pa

    return pa.struct(pa.ipc.read_schema(pa.py_buffer(schema)))


def merge_serialized(found: Iterable[bytes | None]) -> bytes | None:
    """Returns the schema that all their rows together would have. None means no rows."""
    distinct = list(dict.fromkeys(filter(None, found)))
    if len(distinct) < 2:
        return next(iter(distinct), None)
    return serialized(reduce(widened, map(deserialized, distinct)))


def roomy_decimal(scale: int, wide: bool) -> Any:
    """Returns a decimal of the largest precision, so that larger numbers do not change a schema."""
    import pyarrow as pa

    return pa.decimal256(76, scale) if wide else pa.decimal128(38, scale)


def count_fields(kind: Any) -> int:
    return sum(count_fields(kind.field(n).type) for n in range(kind.num_fields)) or 1


def storable(kind: Any) -> Any:
    """Replaces each struct without fields, which Parquet cannot store, with a map."""
    import pyarrow as pa

    if _is_empty_struct(kind):
        return pa.map_(pa.string(), pa.null())
    if pa.types.is_struct(kind):
        return pa.struct(field.with_type(storable(field.type)) for field in kind)
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, storable(kind.item_type))
    return pa.list_(storable(kind.value_type)) if pa.types.is_list(kind) else kind


def holds(wanted: Any, found: Any) -> bool:
    """Whether `conformed` is safe from `found` to `wanted`: it keeps the values, or raises."""
    import pyarrow as pa
    from pyarrow import types

    if wanted == found or types.is_null(found):
        return True
    if types.is_struct(wanted) and types.is_struct(found):
        fields = {field.name: field.type for field in wanted}
        return all(field.nullable for field in wanted) and all(
            field.name in fields and holds(fields[field.name], field.type) for field in found
        )
    if _is_list(wanted) and _is_list(found):
        return wanted.value_field.nullable and holds(wanted.value_type, found.value_type)
    if types.is_integer(found):
        return bool(types.is_integer(wanted) or types.is_floating(wanted))
    if types.is_floating(found):
        return wanted in (pa.float32(), pa.float64())
    return {wanted, found} == {pa.string(), pa.large_string()}


def conformed(array: Any, kind: Any) -> Any:
    """Casts an array to a type that holds its values. Missing fields become null."""
    import pyarrow as pa

    if array.type == kind:
        return array
    if pa.types.is_null(array.type):
        return pa.nulls(len(array), kind)
    if not kind.num_fields:
        return _cast(array, kind)
    array = pa.concat_arrays([array]) if array.offset else array
    mask = array.is_null() if array.null_count else None
    if pa.types.is_struct(kind):
        given = {field.name: array.field(field.name) for field in array.type}
        columns = [conformed(given.get(f.name, pa.nulls(len(array))), f.type) for f in kind]
        return pa.StructArray.from_arrays(columns, fields=list(kind), mask=mask)
    if _is_empty_struct(array.type):
        return pa.array(array.to_pylist(), kind)
    if pa.types.is_map(kind):
        keys, items = conformed(array.keys, kind.key_type), conformed(array.items, kind.item_type)
        return pa.MapArray.from_arrays(array.offsets, keys, items, kind, mask=mask)
    # pyarrow's cast from one list type to another damages lists of nulls, so it is the last resort.
    if not hasattr(array, "offsets") or hasattr(array, "sizes"):  # of a fixed size, or views
        array = array.cast(pa.list_(array.type.value_field))
    values = conformed(array.values, kind.value_type)
    if pa.types.is_large_list(kind):
        return pa.LargeListArray.from_arrays(array.offsets, values, kind, mask=mask)
    plain = pa.list_(kind.value_field)
    array = pa.ListArray.from_arrays(array.offsets.cast(pa.int32()), values, plain, mask=mask)
    return array if plain == kind else array.cast(kind)


def converted(array: Any, kind: Any) -> Any:
    """Like `conformed`, but `kind` may be narrower. Raises `Unwritable` if a value would change."""
    if array.type == kind:
        return array
    try:
        wide, result = merged(kind, array.type), conformed(array, kind)
        if wide == kind or conformed(result, wide).equals(conformed(array, wide)):
            return result
    except MISFITS as error:
        raise Unwritable(str(error)) from None
    raise Unwritable(f"{kind} cannot hold these values of {array.type}")


def _cast(array: Any, kind: Any) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    cast = array.cast(kind)
    if kind == pa.float32() and pc.sum(pc.is_inf(cast)) != pc.sum(pc.is_inf(array)):
        raise Unwritable("a number would change to infinity")
    return cast


def _is_list(kind: Any) -> bool:
    return hasattr(kind, "value_field") and not hasattr(kind, "key_field")


def _is_empty_struct(kind: Any) -> bool:
    return hasattr(kind, "get_field_index") and not kind.num_fields
