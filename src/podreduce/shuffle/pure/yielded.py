"""Checks what users' functions give, and packs pairs that need no sorting."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from podreduce.common.messages import brief
from podreduce.errors import BadPair
from podreduce.shuffle import watch
from podreduce.shuffle.pure.values import decode_values, encode_value
from podreduce.shuffle.pure.wire import batches

_ADVICE = "Write `yield key, value`, or `return [(key, value)]`."


def checked_pairs(result: Any, function_name: str, /) -> Iterator[tuple[Any, Any]]:
    return (as_pair(item, function_name) for item in iterate(result, function_name))


def mapped_pairs(
    function: Any, keys: Iterable[Any], values: Iterable[Any], cells: memoryview, /
) -> Iterator[tuple[Any, Any]]:
    """What `function` gives for each record, or with None the record. `cells[0]` counts them."""
    for key, value in zip(keys, values, strict=False):
        cells[0] += 1
        if function is None:
            yield key, value
        else:
            yield from checked_pairs(function(key, value), "map")


def iterate(result: Any, function_name: str) -> Iterator[Any]:
    """Refuses a result that is likelier one pair or one value than a series of pairs."""
    if result is None:
        return iter(())
    if isinstance(result, Mapping):
        raise BadPair(
            f"{function_name} returned the mapping {brief(result)}, not pairs. "
            "Return its `.items()`, or write `yield key, value`."
        )
    if isinstance(result, tuple) and len(result) == 2:
        raise BadPair(f"{function_name} returned {brief(result)}, not a series of pairs. {_ADVICE}")
    if isinstance(result, str | bytes | bytearray) or not isinstance(result, Iterable):
        raise BadPair(f"{function_name} returned {brief(result)}, not pairs. {_ADVICE}")
    return iter(result)


def as_pair(item: Any, function_name: str) -> tuple[Any, Any]:
    watch.pulse[0] += 1
    if isinstance(item, tuple | list) and len(item) == 2:
        return item[0], item[1]
    raise BadPair(
        f"{function_name} gave {brief(item)}, which is not a (key, value) pair. {_ADVICE}"
    )


def pack_pairs(pairs: Iterator[tuple[Any, Any]], /) -> tuple[int, bytes]:
    """Takes a block's worth of pairs: how many (0 at the end), and the block."""
    return next(batches(encode_value(key) + encode_value(value) for key, value in pairs), (0, b""))


def join_pairs(
    pairs: Iterator[tuple[Any, Any]],
    format: str,
    encode: Callable[[Any, Any], bytes],
    least_bytes: int,
    /,
) -> tuple[int, bytes]:
    """Encodes pairs until there are enough bytes: how many (0 at the end), and the bytes.

    The compiled core knows what `encode` would give for the commonest pairs of some formats.
    """
    count, joined = 0, bytearray()
    for key, value in pairs:
        count += 1
        joined += encode(key, value)
        if len(joined) >= least_bytes:
            break
    return count, bytes(joined)


def unpack_pairs(block: bytes, /) -> tuple[list[Any], list[Any]]:
    items = list(decode_values(block))
    return items[::2], items[1::2]


def columns_of(block: bytes, /) -> list[tuple[str, str | None, list[Any]]] | None:
    """The columns of the pairs' rows: a name, and an Arrow type's name with its buffers.

    A column of any other type comes as None and its values. The result is None if the pairs must
    be looked at one by one, which is always the quicker way in Python.
    """
    return None
