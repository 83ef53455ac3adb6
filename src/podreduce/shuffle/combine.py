"""Runs a combiner over a table's groups."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from podreduce.errors import BadPair
from podreduce.messages import brief
from podreduce.progress import Progress
from podreduce.shuffle import core


def combined(
    groups: Iterable[tuple[Any, Iterator[Any]]], combine: Callable[..., Any], progress: Progress
) -> Iterator[tuple[Any, Any]]:
    for key, values in groups:
        progress.tick()
        if combine is sum:
            yield key, sum(values)
        elif combine is min or combine is max:
            yield from ((key, value) for value in _extremes(combine, values))
        else:
            for given, value in core.checked_pairs(combine(key, values), "combine"):
                if given is not key and core.encode_key(given) != core.encode_key(key):
                    raise BadPair(
                        f"combine was called for the key {brief(key)} but gave the key "
                        f"{brief(given)}. A combiner must keep the key; change it in map or reduce."
                    )
                yield key, value


def _extremes(choose: Callable[..., Any], values: Iterator[Any]) -> Iterator[Any]:
    """NaN wins min and max only if it is a key's very first value, which no one task can know."""
    for position, value in enumerate(values):
        if not (isinstance(value, float) and math.isnan(value)):
            yield choose(chain([value], values))
        elif position == 0:
            yield value
