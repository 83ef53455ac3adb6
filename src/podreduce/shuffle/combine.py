"""Runs a combiner over a table's groups."""

import copy
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import chain
from typing import Any

from podreduce.errors import BadPair
from podreduce.messages import brief
from podreduce.progress import Progress
from podreduce.shuffle import core

_NUMBER = re.compile(r"\s*[-+$€£]?[\d.,]*\d([eE][-+]?\d+)?\s*")


def combined(
    groups: Iterable[tuple[Any, Iterator[Any]]], combine: Callable[..., Any], progress: Progress
) -> Iterator[tuple[Any, Any]]:
    for key, values in groups:
        progress.tick()
        if combine is sum:
            yield key, _total(values)
        elif combine is min or combine is max:
            yield from ((key, value) for value in _extremes(combine, values))
        else:
            for given, value in core.checked_pairs(combine(_lent(key), values), "combine"):
                if given is not key and core.encode_key(given) != core.encode_key(key):
                    raise BadPair(
                        f"combine was called for the key {brief(key)} but gave the key "
                        f"{brief(given)}. A combiner must keep the key; change it in map or reduce."
                    )
                yield key, value


def _lent(key: Any) -> Any:
    """A copy, if the key holds a list that the combiner could change in place."""
    try:
        hash(key)
    except TypeError:
        return copy.deepcopy(key)
    return key


def built_in(reducer: Callable[..., Any]) -> Callable[[Iterator[Any]], Any]:
    """What `sum`, `min` or `max` does to a key's values."""
    return _total if reducer is sum else reducer


def _total(values: Iterator[Any]) -> Any:
    """Python's `sum` starts from 0, to which only numbers can be added."""
    total = next(values)
    if isinstance(total, int | float):
        return sum(values, 0 + total)
    if isinstance(total, Counter):  # `+` would drop counts below 1, in a way that depends on order
        for value in values:
            total.update(value)
        return total
    if isinstance(total, str):
        texts = [total, *values]
        if number := next(filter(_NUMBER.fullmatch, texts), None):  # a CSV cell, most likely
            raise TypeError(
                f"sum got the text {brief(number)}, and would join it to the others; "
                "convert it with int() or float()"
            )
        return "".join(texts)
    return reduce(operator.iadd if type(total) is list else operator.add, values, total)


def _extremes(choose: Callable[..., Any], values: Iterator[Any]) -> Iterator[Any]:
    """NaN wins min and max only if it is a key's very first value, which no one task can know."""
    for position, value in enumerate(values):
        if not (isinstance(value, float) and math.isnan(value)):
            yield choose(chain([value], values))
        elif position == 0:
            yield value
