"""Keys as bytes that sort as the keys do, and that are the same for equal keys.

So the shuffle can sort, group and hash keys without decoding them. A key is a tag of one byte,
which orders the kinds of key, and then a body. Strings and tuples end with a zero byte, so that a
prefix sorts first. All numbers share one encoding, because 1, 1.0 and True are the same key.

This module defines the format. The C core encodes the common keys itself, to the same bytes, and
calls `encode_key` for the rest.
"""

import math
import struct
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from podreduce.common.messages import brief
from podreduce.common.numpy_values import is_numpy
from podreduce.errors import BadPair

END, NONE, NEGATIVE, POSITIVE, STR, BYTES, DATE, NAIVE, AWARE, TUPLE = (
    bytes([tag]) for tag in range(10)
)
_ESCAPED_END = b"\x00\xff"
_INVERTED = bytes(reversed(range(256)))
_MAX_DEPTH = 32
_KINDS = {
    NONE: "None",
    NEGATIVE: "number",
    POSITIVE: "number",
    STR: "str",
    BYTES: "bytes",
    DATE: "date",
    NAIVE: "datetime",
    AWARE: "aware datetime",
}


class _InvalidKey(Exception):
    """Why some part of a key cannot be encoded."""


def encode_key(key: Any, /) -> bytes:
    try:
        return _encode(key, 0)
    except _InvalidKey as why:
        raise BadPair(f"{brief(key)} cannot be a key: {why}") from None


def kind_of(key: Any) -> str:
    """Returns a coarse name for a valid key's type. Keys of different kinds are never equal."""
    if isinstance(key, tuple | list):
        return f"({', '.join(map(kind_of, key))})"
    return _KINDS[encode_key(key)[:1]]


def _encode(key: Any, depth: int) -> bytes:
    if isinstance(key, str):
        return STR + str.encode(key, "utf-8", "surrogatepass").replace(END, _ESCAPED_END) + END
    if isinstance(key, bytes):
        return BYTES + bytes.replace(key, END, _ESCAPED_END) + END
    if isinstance(key, tuple | list):
        if depth == _MAX_DEPTH:
            raise _InvalidKey(f"it is nested more than {_MAX_DEPTH} deep.")
        return TUPLE + b"".join([_encode(item, depth + 1) for item in key]) + END
    if isinstance(key, int | float | Decimal):
        return _encode_number(key)
    if key is None:
        return NONE
    if isinstance(key, datetime):
        return _encode_datetime(key)
    if isinstance(key, date):
        return DATE + struct.pack(">I", key.toordinal())
    if is_numpy(key) and not key.ndim:
        return _encode(key.tolist(), depth)
    kind = type(key)
    name = kind.__name__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__name__}"
    raise _InvalidKey(
        f"convert the {name} to None, bool, int, float, Decimal, str, bytes, date, datetime "
        "or a tuple of these."
    )


def _encode_number(number: int | float | Decimal) -> bytes:
    if isinstance(number, int):
        magnitude: int | float | Decimal = int.__abs__(number)
    elif number.is_nan() if isinstance(number, Decimal) else math.isnan(number):
        raise _InvalidKey("NaN is not equal to itself. Use None for a missing number.")
    else:
        magnitude = number.copy_abs() if isinstance(number, Decimal) else math.fabs(number)
    encoded = _encode_magnitude(magnitude)
    return NEGATIVE + encoded.translate(_INVERTED) if number < 0 else POSITIVE + encoded


def _encode_magnitude(number: int | float | Decimal) -> bytes:
    """Encodes the nearest float not above it, twice the whole units left over, and maybe digits.

    Floats and 64-bit ints need no digits. Adding one to the units says that digits follow.
    """
    if isinstance(number, float) or (isinstance(number, int) and number <= 2**53):
        return struct.pack(">dH", number, 0)
    exact = Decimal(number)
    floor = float(exact)
    if Decimal.from_float(floor) > exact:
        floor = math.nextafter(floor, 0)
    units = int(exact) - int(floor) if floor < 2**64 else 0
    if exact == Decimal.from_float(floor) or (units and exact == int(exact)):
        return struct.pack(">dH", floor, 2 * units)
    digits = bytes(digit + 1 for digit in exact.as_tuple().digits).rstrip(b"\x01")
    return struct.pack(">dHQ", floor, 2 * units + 1, exact.adjusted() + 2**63) + digits + END


def _encode_datetime(moment: datetime) -> bytes:
    if moment != moment:
        raise _InvalidKey("NaT is not equal to itself. Use None for a missing time.")
    offset = moment.utcoffset()
    seconds = 3600 * moment.hour + 60 * moment.minute + moment.second
    elapsed = timedelta(moment.toordinal(), seconds, moment.microsecond) - (offset or timedelta())
    nanosecond = getattr(moment, "nanosecond", 0)  # pandas' Timestamp is finer than its base class
    tag = NAIVE if offset is None else AWARE
    return tag + struct.pack(">QH", elapsed // timedelta.resolution, nanosecond)
