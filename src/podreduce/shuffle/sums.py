"""The sums behind `reduce=sum` and `mr.agg.sum`, which do not depend on how the input was split.

Numbers of every kind are added exactly. Booleans count as 0 or 1, NumPy's integers cannot wrap
around, and a Decimal keeps all its digits. Floats are rounded once, as `math.fsum` does. So a
combiner reduces a key's values to a few parts whose exact sum is that of the values.
"""

import decimal
import math
import operator
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import reduce
from itertools import chain, islice
from typing import Any

from podreduce.common.messages import brief
from podreduce.common.numpy_values import is_numpy_number
from podreduce.shuffle import core

_NUMBER = re.compile(r"\s*[-+$€£]?[\d.,]*\d([eE][-+]?\d+)?\s*")
_NARROW_TYPE = re.compile(r"(?i)bool|int(8|16|32)")
_CHUNK = 256
_CHUNK_BYTES = 1 << 20  # of arrays
_HELD_FOR_A_NAME = 16
_WHOLE_FROM = 2**53  # floats hold every int up to this, and are whole numbers above it
_FLOATS, _INTS = {float}, {int}
_NUMBERS = (int, float, decimal.Decimal, Fraction)


def is_number(value: Any) -> bool:
    """Whether it is a real number or a NumPy array of them, which `exact_parts` can add."""
    return isinstance(value, _NUMBERS) or is_numpy_number(value)


def total(key: Any, values: Iterator[Any]) -> Any:
    return core.quick_sum(values, _total)


def _total(taken: Iterable[Any], rest: Iterator[Any]) -> Any:
    values = chain(taken, rest)
    numbers: list[Any] = []
    others = _without_numbers(values, numbers)
    for first in others:
        added: Any
        if isinstance(first, Counter):
            counts = _counts(chain([first], others)).items()
            added = type(first)({name: rounded(parts) for name, parts in counts})
        else:
            added = _added(first, others)
        return rounded(numbers) + added if numbers else added
    return rounded(numbers)


def partial_sums(values: Iterator[Any]) -> Iterator[Any]:
    """The combiner for sum. It yields fewer values that have the same `total`."""
    numbers: list[Any] = []
    others = _without_numbers(values, numbers)
    for first in others:
        if _rounds_when_added(first):
            yield from chain([first], others)  # so the reducer adds them, in input order
        elif isinstance(first, Counter):
            parts = {n: exact_parts(each) for n, each in _counts(chain([first], others)).items()}
            for at in range(max(map(len, parts.values()), default=1)):
                yield type(first)({n: each[at] for n, each in parts.items() if at < len(each)})
        else:
            yield _added(first, others)
    yield from exact_parts(numbers)


def exact_parts(numbers: list[Any]) -> list[Any]:
    """Returns a few numbers with exactly the same sum, including a float if any was a float."""
    kinds = set(map(type, numbers))
    if kinds == _FLOATS:
        return _float_parts(numbers)
    if kinds == _INTS:
        return [sum(numbers)]
    floats, arrays, others = list[float](), list[Any](), list[Any]()
    for number in numbers:
        if is_numpy_number(number) and number.ndim:
            arrays.append(number)
        else:
            plain = number.item() if is_numpy_number(number) else number
            (floats if isinstance(plain, float) else others).append(plain)
    with decimal.localcontext(prec=decimal.MAX_PREC):
        parts = [reduce(operator.add, others)] if others else []
        if parts and isinstance(parts[0], int):
            parts = [int(parts[0])]  # a lone bool counts as 0 or 1
        parts += _float_parts(floats) if floats else []
        if arrays:
            from podreduce.shuffle.array_sums import array_parts

            parts += array_parts(arrays)
    return parts


def _float_parts(floats: list[float]) -> list[Any]:
    try:
        parts = [math.fsum(floats)]
    except (OverflowError, ValueError):
        if unbounded := [each for each in floats if not math.isfinite(each)]:
            return [sum(unbounded)]
        whole = sum(int(each) for each in floats if abs(each) >= _WHOLE_FROM)
        return [whole, *_float_parts([each for each in floats if abs(each) < _WHOLE_FROM])]
    rest = list(floats)
    while parts[-1] and math.isfinite(parts[-1]):
        rest.append(-parts[-1])
        if not (part := math.fsum(rest)):
            break
        parts.append(part)
    return parts


def rounded(numbers: list[Any]) -> Any:
    """Adds the numbers. If any is a float, the result is the float nearest to their exact sum."""
    if set(map(type, numbers)) == _FLOATS:
        try:
            return math.fsum(numbers) + 0.0  # adding zero turns -0.0 into 0.0
        except (OverflowError, ValueError):
            pass
    if not numbers:
        return 0
    parts = exact_parts(numbers)
    if is_numpy_number(parts[-1]):
        from podreduce.shuffle.array_sums import rounded_array

        scalars = [part for part in parts if not is_numpy_number(part)]
        array = rounded_array(parts[len(scalars) :], rounded)
        return rounded(scalars) + array if scalars else array
    if len(parts) == 1 or not all(math.isfinite(p) for p in parts if isinstance(p, float)):
        return parts[-1]
    exact = sum(map(Fraction, parts))
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def _without_numbers(values: Iterator[Any], numbers: list[Any]) -> Iterator[Any]:
    """Yields the values that are not numbers, and adds the others into the short list `numbers`."""
    for value in values:
        if not is_number(value):
            yield value
            continue
        count = min(_CHUNK, _CHUNK_BYTES // (getattr(value, "nbytes", 0) or 1))
        held = [value, *islice(values, count)]
        if not set(map(type, held)).issubset(_NUMBERS):
            yield from (each for each in held if not is_number(each))
            held = list(filter(is_number, held))
        numbers[:] = exact_parts(numbers + held)


def _counts(counters: Iterable[Any]) -> dict[Any, list[Any]]:
    """Collects each name's counts. `+` would drop counts below 1, depending on their order."""
    found = defaultdict[Any, list[Any]](list)
    for counter in counters:
        for name, count in (counter if isinstance(counter, Counter) else Counter(counter)).items():
            (held := found[name]).append(count)
            if len(held) > _HELD_FOR_A_NAME:
                held[:] = exact_parts(held)
    return found


def _added(first: Any, others: Iterator[Any]) -> Any:
    """Adds values that are not numbers. Python's `sum` cannot, since it starts from 0."""
    if isinstance(first, str):
        texts = [first, *others]
        if number := next(filter(_NUMBER.fullmatch, texts), None):  # a CSV cell, most likely
            raise TypeError(
                f"sum got the text {brief(number)}, and would join it to the others; "
                "convert it with int() or float()"
            )
        return "".join(texts)
    if type(first) is list:
        return reduce(operator.iadd, others, first)
    if hasattr(first, "infer_objects"):
        from podreduce.shuffle.pandas_sums import pandas_sum

        return pandas_sum(first, others)
    return reduce(operator.add, others, _widened(first))


def _widened(value: Any) -> Any:
    """Converts another library's array of small ints to 64 bits, so that sums do not wrap."""
    kind = str(getattr(value, "dtypes", getattr(value, "dtype", "")))
    if not _NARROW_TYPE.search(kind):
        return value
    if hasattr(value, "astype"):
        return value.astype("int64")
    raise TypeError(
        f"sum got a {type(value).__name__} of {kind}, whose sum would wrap around; convert it to "
        "a NumPy array, or to 64-bit integers"
    )


def _rounds_when_added(value: Any) -> bool:
    """Whether adding may round, as for complex numbers and other libraries' arrays of floats."""
    is_array = hasattr(value, "dtype") or hasattr(value, "dtypes")
    kind = getattr(getattr(value, "dtype", None), "kind", "f")
    return isinstance(value, complex) or (is_array and kind not in "biumSU")
