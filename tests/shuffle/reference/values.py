"""Values as bytes: a tag for each common type, and pickle for a value that holds anything else."""

import pickle
import struct
from collections.abc import Iterator
from datetime import UTC, date, datetime
from itertools import chain
from typing import Any

from podreduce.shuffle.pair_checks import pickled
from tests.shuffle.reference.wire import field, read_field, read_varint, varint

_NONE, _FALSE, _TRUE, _INT, _FLOAT, _STR, _BYTES, _TUPLE, _LIST, _DICT, _PICKLE = range(11)
_DATE, _NAIVE, _UTC = range(11, 14)
_DATE_FIELDS = struct.Struct(">HBB")
_DATETIME_FIELDS = struct.Struct(">HBBBBBI")
_ZERO = 16  # this tag and those above it are the ints from 0 up
_TAGS = [bytes([tag]) for tag in range(256)]
_CONTAINERS: dict[type, int] = {tuple: _TUPLE, list: _LIST, dict: _DICT}
_MAX_DEPTH = 8
_MAX_MUTABLES = 32


class _NeedsPickle(Exception):
    pass


def encode_value(value: Any) -> bytes:
    try:
        return _encode(value, 0, set())
    except _NeedsPickle:
        return _TAGS[_PICKLE] + field(pickled(value))


def decode_values(data: bytes) -> Iterator[Any]:
    at = 0
    while at < len(data):
        value, at = _decode(data, at)
        yield value


def _encode(value: Any, depth: int, mutables: set[int]) -> bytes:
    kind = type(value)
    if kind is int and 0 <= value < 256 - _ZERO:
        return bytes([_ZERO + value])
    if kind is int and -(2**63) <= value < 2**63:
        return _TAGS[_INT] + varint(value << 1 ^ value >> 63)
    if kind is str:
        return _TAGS[_STR] + field(value.encode("utf-8", "surrogatepass"))
    if kind is bytes:
        return _TAGS[_BYTES] + field(value)
    if kind is float:
        return _TAGS[_FLOAT] + struct.pack(">d", value)
    if value is None or kind is bool:
        return _TAGS[_NONE if value is None else _TRUE if value else _FALSE]
    if kind is date:
        return _TAGS[_DATE] + _DATE_FIELDS.pack(value.year, value.month, value.day)
    if kind is datetime and not value.fold and (value.tzinfo is None or value.tzinfo is UTC):
        fields = _DATETIME_FIELDS.pack(*value.timetuple()[:6], value.microsecond)
        return _TAGS[_NAIVE if value.tzinfo is None else _UTC] + fields
    if kind not in _CONTAINERS or depth == _MAX_DEPTH:
        raise _NeedsPickle
    if kind is not tuple:
        # Only pickle keeps a list that appears twice one list.
        if id(value) in mutables or len(mutables) == _MAX_MUTABLES:
            raise _NeedsPickle
        mutables.add(id(value))
    encoded = bytearray(_TAGS[_CONTAINERS[kind]] + varint(len(value)))
    for item in chain.from_iterable(value.items()) if kind is dict else value:
        encoded += _encode(item, depth + 1, mutables)
    return bytes(encoded)


def _decode(data: bytes, at: int) -> tuple[Any, int]:
    """The value that starts at `at`, and where it ends."""
    tag = data[at]
    at += 1
    if tag >= _ZERO:
        return tag - _ZERO, at
    if tag <= _TRUE:
        return (None, False, True)[tag], at
    if tag == _FLOAT:
        return struct.unpack_from(">d", data, at)[0], at + 8
    if tag == _DATE:
        return date(*_DATE_FIELDS.unpack_from(data, at)), at + _DATE_FIELDS.size
    if tag in (_NAIVE, _UTC):
        moment = datetime(*_DATETIME_FIELDS.unpack_from(data, at))
        return moment if tag == _NAIVE else moment.replace(tzinfo=UTC), at + _DATETIME_FIELDS.size
    if tag in (_STR, _BYTES, _PICKLE):
        body, at = read_field(data, at)
        if tag == _STR:
            return body.decode("utf-8", "surrogatepass"), at
        return body if tag == _BYTES else pickle.loads(body), at
    number, at = read_varint(data, at)
    if tag == _INT:
        return number >> 1 ^ -(number & 1), at
    items = []
    for _ in range(2 * number if tag == _DICT else number):
        item, at = _decode(data, at)
        items.append(item)
    if tag == _DICT:
        return dict(zip(items[::2], items[1::2], strict=True)), at
    return tuple(items) if tag == _TUPLE else items, at
