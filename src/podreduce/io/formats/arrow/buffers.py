"""Arrow arrays of the commonest types, made straight from bytes.

`pyarrow.array` would first import pandas if it is installed, which costs every task 50 MB and a
third of a second.
"""

from array import array
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

from podreduce.io.formats.faults import Unwritable


def numbers(values: Iterable[Any], code: str, mask: Any = None) -> Any:
    """Makes an array of numbers. `code` is as for `array.array`, and `mask` marks the nulls."""
    import pyarrow as pa

    data = array(code, values)
    kind = {"q": pa.int64(), "d": pa.float64(), "i": pa.int32(), "B": pa.uint8(), "Q": pa.uint64()}[
        code
    ]
    return pa.Array.from_buffers(kind, len(data), [_validity(mask), pa.py_buffer(data)])


def integers(values: Sequence[Any], mask: Any = None) -> Any:
    """Makes an array of int64, or of uint64 if some values need the 64th bit, as hashes do."""
    for code in "qQ":
        with suppress(OverflowError):
            return numbers(values, code, mask)
    raise Unwritable("a column's ints do not all fit 64 bits, either signed or unsigned")


def booleans(values: Iterable[Any], mask: Any = None) -> Any:
    return numbers(map(bool, values), "B", mask).cast("bool")


def strings(values: Sequence[Any], mask: Any = None) -> Any:
    import pyarrow as pa

    joined = "".join(values)
    if joined.isascii():
        return _with_offsets(pa.string(), joined.encode(), values, mask)
    encoded = list(map(str.encode, values))
    return _with_offsets(pa.string(), b"".join(encoded), encoded, mask)


def binaries(values: Sequence[Any], mask: Any = None) -> Any:
    import pyarrow as pa

    return _with_offsets(pa.binary(), b"".join(values), values, mask)


def offsets(values: Iterable[Any]) -> Any:
    return numbers(list(accumulate(map(len, values), initial=0)), "i")


def _with_offsets(kind: Any, data: bytes, values: Sequence[Any], mask: Any) -> Any:
    import pyarrow as pa

    buffers = [_validity(mask), offsets(values).buffers()[1], pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, len(values), buffers)


def _validity(mask: Any) -> Any:
    if mask is None:
        return None
    import pyarrow.compute as pc

    return pc.invert(mask).buffers()[1]


def array_of(count: int, kind: str, content: Sequence[bytes | None]) -> Any:
    """Makes an array of a column's buffers, as `fast_paths.columns_of` gives them."""
    import pyarrow as pa

    buffers = [None if each is None else pa.py_buffer(each) for each in content]
    made = pa.Array.from_buffers(pa.type_for_alias(kind), count, buffers)
    made.validate(full=True)  # a str may hold a lone surrogate, which is not valid UTF-8
    return made
