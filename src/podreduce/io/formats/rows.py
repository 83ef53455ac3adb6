"""Converting pairs to rows, and values to bytes or to JSON, without silently changing any value."""

import json
import math
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgspec

from podreduce.common.messages import brief
from podreduce.common.numpy_values import is_numpy
from podreduce.io.formats import fast_paths
from podreduce.io.formats.faults import Unwritable

_encode = msgspec.json.Encoder(decimal_format="number").encode


def as_row(key: Any, value: Any) -> dict[Any, Any]:
    fields = value if isinstance(value, dict) else {"value": value}
    if key is None:
        return fields
    own = fields.get("key", key)
    if own is not key and (type(own) is not type(key) or own != key):
        raise Unwritable("the value has its own field 'key'; rename it, or make the key None")
    return {"key": key, **fields}


def as_pair(row: dict[Any, Any]) -> tuple[Any, Any]:
    """The reverse of `as_row`."""
    key = row.pop("key", None)
    return key, row["value"] if row.keys() == {"value"} else row


def as_bytes(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    raise Unwritable(f"this format takes bytes or a str, not {type(value).__name__}")


def as_json(value: Any) -> bytes:
    value = value if fast_paths.is_plain(value) else _checked(value)
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _escaped(value)


def _escaped(value: Any) -> bytes:
    """Encodes JSON with lone surrogates, which UTF-8 cannot hold, as escapes such as `\\ud83d`."""
    if isinstance(value, dict):
        return b"{%b}" % b",".join(_escaped(k) + b":" + _escaped(v) for k, v in value.items())
    if isinstance(value, list):
        return b"[%b]" % b",".join(map(_escaped, value))
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")
    return _encode(value)


def _checked(value: Any) -> Any:
    """Converts a value to JSON's types, or refuses it.

    msgspec alone would turn NaN into null, and bytes and int keys into text.
    """
    if fast_paths.is_plain(value):
        return value
    if isinstance(value, (list, tuple)):
        return [_checked(item) for item in value]
    if isinstance(value, dict):
        return {_checked_name(name): _checked(item) for name, item in value.items()}
    if isinstance(value, float | Decimal):
        if not (value.is_finite() if isinstance(value, Decimal) else math.isfinite(value)):
            raise Unwritable(f"JSON has no {value}; use None, or the format `parquet` or `pairs`")
        return float(value) if isinstance(value, float) else Decimal(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        raise Unwritable("JSON has no bytes; decode them, or use the format `raw` or `pairs`")
    if isinstance(value, int) or (hasattr(value, "__index__") and not hasattr(value, "__len__")):
        return int(value)
    if is_numpy(value):
        return _checked(value.tolist())
    if isinstance(value, UUID):
        return str(value)
    raise Unwritable(f"JSON has no {type(value).__name__}; use a str, number, list or dict")


def _checked_name(name: Any) -> str:
    if not isinstance(name, str):
        raise Unwritable(
            f"a JSON field's name is a str, unlike {brief(name)}; use str(), or the format `pairs`"
        )
    return str.__str__(name)
