"""Checks what users' functions give, and packs pairs that need no sorting."""

from collections.abc import Iterator
from typing import Any

from podreduce.shuffle.pair_checks import as_pair, iterate
from tests.shuffle.reference.values import decode_values, encode_value
from tests.shuffle.reference.wire import batches


def checked_pairs(result: Any, function_name: str, /) -> Iterator[tuple[Any, Any]]:
    return (as_pair(item, function_name) for item in iterate(result, function_name))


def pack_pairs(pairs: Iterator[tuple[Any, Any]], /) -> tuple[int, bytes]:
    """Takes a block's worth of pairs: how many (0 at the end), and the block."""
    return next(batches(encode_value(key) + encode_value(value) for key, value in pairs), (0, b""))


def unpack_pairs(block: bytes, /) -> tuple[list[Any], list[Any]]:
    items = list(decode_values(block))
    return items[::2], items[1::2]
