"""Runs a combiner over a table's groups."""

import copy
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from podreduce.common.messages import brief
from podreduce.common.progress import Progress
from podreduce.errors import BadPair
from podreduce.shuffle import core
from podreduce.shuffle.extremes import extreme, partial_extremes
from podreduce.shuffle.sums import partial_sums, total


def combined(
    groups: Iterable[tuple[Any, Iterator[Any]]], combine: Callable[..., Any], progress: Progress
) -> Iterator[tuple[Any, Any]]:
    for key, values in groups:
        progress.tick()
        if combine is sum:
            yield from ((key, part) for part in partial_sums(values))
        elif combine is min or combine is max:
            yield from ((key, value) for value in partial_extremes(combine, values))
        else:
            for given, value in core.checked_pairs(combine(_safe_to_pass(key), values), "combine"):
                if given is not key and core.encode_key(given) != core.encode_key(key):
                    raise BadPair(
                        f"combine was called for the key {brief(key)} but gave the key "
                        f"{brief(given)}. A combiner must keep the key; change it in map or reduce."
                    )
                yield key, value


def _safe_to_pass(key: Any) -> Any:
    """Copies a key that holds a list, which the combiner could otherwise change in place."""
    try:
        hash(key)
    except TypeError:
        return copy.deepcopy(key)
    return key


def built_in(reducer: Callable[..., Any]) -> Callable[[Any, Iterator[Any]], Any]:
    """Returns the function of a key and its values that implements `sum`, `min` or `max`."""
    return total if reducer is sum else partial(extreme, reducer)
