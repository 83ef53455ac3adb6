"""Checks on the pairs that a user's function yields, with errors that say how to fix them.

The C core accepts the usual cases by itself, such as a generator of 2-tuples. It calls these
functions for everything else, so that the rules and the messages are written in Python.
"""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from podreduce.common import pickling
from podreduce.common.messages import brief
from podreduce.errors import BadPair

_ADVICE = "Write `yield key, value`, or `return [(key, value)]`."


def iterate(result: Any, function_name: str) -> Iterator[Any]:
    """Iterates over a function's result, unless it looks like one pair or one value."""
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
    if isinstance(item, tuple | list) and len(item) == 2:
        return item[0], item[1]
    raise BadPair(
        f"{function_name} gave {brief(item)}, which is not a (key, value) pair. {_ADVICE}"
    )


def pickled(value: Any) -> bytes:
    try:
        return pickling.dumps(value)
    except (pickle.PicklingError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise BadPair(
            f"{brief(value)} cannot be passed on, because it cannot be pickled: {error}"
        ) from error
