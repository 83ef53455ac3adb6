"""Exact sums of NumPy arrays. Only a job that yields such arrays imports this module."""

import operator
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np


def array_parts(arrays: list[Any]) -> list[Any]:
    """Returns a few arrays with exactly the same sum. They hold 64-bit or Python numbers."""
    whole = [each for each in arrays if each.dtype.kind != "f"]
    floats = (each.astype(np.float64, copy=False) for each in arrays if each.dtype.kind == "f")
    return ([_whole_sum(whole)] if whole else []) + _float_parts(floats)


def rounded_array(parts: list[Any], rounded: Callable[[list[Any]], Any]) -> Any:
    """Adds up the result of `array_parts`. `rounded` adds the numbers of one element."""
    if parts[-1].dtype.kind != "f":
        (whole,) = parts
        with suppress(OverflowError):
            if whole.dtype == object and all(type(each) is int for each in whole.flat):
                return whole.astype(np.int64)
        return whole
    parts = list(np.broadcast_arrays(*parts))
    floats = [each for each in parts if each.dtype.kind == "f"]
    with np.errstate(all="ignore"):
        total: Any = reduce(operator.add, floats[:2], 0.0)
    # One addition of two floats rounds correctly. Few elements have more than two parts.
    others = [*floats[2:], *parts[: -len(floats)]]
    if others and (inexact := reduce(np.logical_or, (each != 0 for each in others))).any():
        elements = zip(*(each[inexact].tolist() for each in parts), strict=True)
        total[inexact] = [rounded(list(numbers)) for numbers in elements]
    return total


def _whole_sum(arrays: list[Any]) -> Any:
    fits = all(each.dtype != object for each in arrays) and sum(map(_largest, arrays)) < 2**63
    wide = (each.astype(np.int64 if fits else object, copy=False) for each in arrays)
    return reduce(operator.add, wide)


def _largest(array: Any) -> int:
    if array.itemsize < 8:
        return int(256**array.itemsize)
    return max(int(array.max(initial=0)), -int(array.min(initial=0)))


def _float_parts(arrays: Iterable[Any]) -> list[Any]:
    """Each part collects the rounding errors of the one before it, by Knuth's two-sum."""
    parts: list[Any] = []
    with np.errstate(all="ignore"):
        for rest in arrays:
            for position, part in enumerate(parts):
                parts[position] = total = part + rest
                taken = total - part
                rest = (part - (total - taken)) + (rest - taken)
                if not rest.any():
                    break
                rest[~np.isfinite(rest)] = 0  # an infinite sum has no rounding error
            else:
                parts += [rest] if not parts or rest.any() else []
    return parts
