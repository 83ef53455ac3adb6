"""The formats' C functions, written again in plain Python. Tests compare the two."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

_MAX_DEPTH = 8


def count_object_lines(block: bytes, /) -> int:
    """0 unless every line break lies between `}` and `{`, which no one JSON value can hold."""
    lines = block.replace(b"\r\n", b"\n").removesuffix(b"\n")
    breaks = lines.count(b"\n")
    is_regular = b"\r" not in lines and lines.count(b"}\n{") == breaks
    return breaks + 1 if is_regular and lines.startswith(b"{") and lines.endswith(b"}") else 0


def has_only_quoted_cells(block: bytes, delimiter: bytes, /) -> bool:
    """Whether each quote in these lines of CSV opens a cell, closes one, or is doubled in one."""
    ends = re.escape(delimiter) + rb"\r\n"
    cell = rb'(?<![^%b])"[^"]*+(?:""[^"]*+)*+"(?![^%b])' % (ends, ends)
    return re.fullmatch(rb'[^"]*+(?:%b[^"]*+)*+' % cell, block) is not None


def is_plain(value: Any, depth: int = 0, /) -> bool:
    """Whether JSON and MessagePack both hold it as it is, with no subclass or tuple in it."""
    kind = type(value)
    if kind is list or kind is dict:
        if depth == _MAX_DEPTH or (kind is dict and set(map(type, value)) - {str}):
            return False
        return all(
            is_plain(item, depth + 1) for item in (value if kind is list else value.values())
        )
    if kind is int:
        return bool(-(2**63) <= value < 2**63)
    return math.isfinite(value) if kind is float else kind in (str, bool) or value is None


def encode_pairs(
    pairs: Iterator[tuple[Any, Any]],
    format: str,
    encode: Callable[[Any, Any], bytes],
    least_bytes: int,
    /,
) -> tuple[int, bytes]:
    """Encodes pairs until there are enough bytes: how many (0 at the end), and the bytes."""
    count, joined = 0, bytearray()
    for key, value in pairs:
        count += 1
        joined += encode(key, value)
        if len(joined) >= least_bytes:
            break
    return count, bytes(joined)
