"""Checking that a value, read back from its Arrow column, is still the value that was given."""

import math
from collections.abc import Callable
from datetime import datetime
from typing import Any

from podreduce.common.messages import brief
from podreduce.io.formats.faults import Unwritable

Check = Callable[[Any, Any], None]


def checker(field: Any) -> Check:
    """Returns a function that raises `Unwritable` if a given and a stored value differ."""
    import pyarrow as pa

    kind, name, nullable = field.type, field.name, field.nullable
    is_narrow_float = pa.types.is_float32(kind) or pa.types.is_float16(kind)
    parts = {part.name: checker(part) for part in kind} if pa.types.is_struct(kind) else None
    item: Check | None = None
    if pa.types.is_map(kind):
        key, value = checker(kind.key_field), checker(kind.item_field)

        def item(given: Any, stored: Any) -> None:
            key(given[0], stored[0])
            value(given[1], stored[1])

    elif hasattr(kind, "value_field"):
        item = checker(kind.value_field)

    def check(given: Any, stored: Any) -> None:
        if given is None:
            if not nullable:
                raise Unwritable(f"{name!r} is missing or None, and is not nullable")
        elif parts is not None and isinstance(given, dict):
            if unknown := given.keys() - parts:
                raise Unwritable(f"the field {brief(min(unknown, key=str))} is not in the schema")
            for part, check_part in parts.items():
                check_part(given.get(part), stored[part])
        elif item and not isinstance(given, str | bytes | set | frozenset):
            for pair in zip(_items(given), _items(stored), strict=True):
                item(*pair)
        elif not _is_same(given, stored, is_narrow_float):
            raise Unwritable(f"{name!r} would change from {brief(given)} to {brief(stored)}")

    return check


def _items(value: Any) -> Any:
    return value.items() if isinstance(value, dict) else value


def _is_same(given: Any, stored: Any, may_round: bool) -> bool:
    if getattr(given, "nanosecond", 0) != getattr(stored, "nanosecond", 0):
        return False
    if given == stored:
        return (type(given) is bool) == (type(stored) is bool) or not isinstance(given, int | float)
    if isinstance(given, datetime) and given.tzinfo and getattr(stored, "tzinfo", None):
        return not given - stored  # across zones, `==` is false in the hour that clocks repeat
    if not isinstance(stored, float):
        return False
    return math.isnan(given) if math.isnan(stored) else may_round and math.isfinite(stored)
