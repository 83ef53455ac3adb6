"""Runs a combiner over a table's groups."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from podreduce.errors import BadPair
from podreduce.messages import brief
from podreduce.progress import Progress
from podreduce.shuffle import core
from podreduce.shuffle.sums import partial_sums, total


def combined(
    groups: Iterable[tuple[Any, Iterator[Any]]], combine: Callable[..., Any], progress: Progress
) -> Iterator[tuple[Any, Any]]:
    for key, values in groups:
        progress.tick()
        if combine is sum:
            yield from ((key, part) for part in partial_sums(values))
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
    return total if reducer is sum else reducer


def _extremes(choose: Callable[..., Any], values: Iterator[Any]) -> Iterator[Any]:
    """NaN wins min and max only if it is a key's very first value, which no one task can know."""
    for position, value in enumerate(values):
        if not (isinstance(value, float) and math.isnan(value)):
            yield choose(chain([value], values))
        elif position == 0:
            yield value
