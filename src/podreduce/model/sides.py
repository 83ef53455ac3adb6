"""`mr.side`: the pairs of other steps, as dicts that every task of a step holds."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

from podreduce.errors import JobError
from podreduce.messages import brief
from podreduce.model.step import Pair
from podreduce.spec.limits import MAX_SIDE_BYTES, MAX_SIDE_PAIRS

_USE_A_JOIN = "use left.join(right) in its place"


class ReadOnly(dict[Any, Any]):
    """A change would reach only the rest of one task, so the output would follow the split size."""

    def _refuse(self, *arguments: Any, **named: Any) -> NoReturn:
        raise TypeError("a side input is read-only; change a copy, made with dict(...)")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


class _Sides(ReadOnly):
    def __missing__(self, name: str) -> NoReturn:
        raise KeyError(
            f"no side input {name!r} here; only the functions of a step that was given "
            f"side={{{name!r}: job}} have it"
        )

    def __reduce__(self) -> str:
        return "side"  # a function that travels by value must get its task's, not a copy


# It is changed in place, since users may import it by name.
side: Mapping[str, Mapping[Any, Any]] = _Sides()


@contextmanager
def with_sides(sides: Mapping[str, Mapping[Any, Any]]) -> Iterator[None]:
    earlier = dict(side)
    _become(sides)
    try:
        yield
    finally:
        _become(earlier)


def _become(sides: Mapping[str, Mapping[Any, Any]]) -> None:
    assert isinstance(side, dict)
    dict.clear(side)
    dict.update(side, sides)


def side_input(name: str, pairs: Iterable[Pair]) -> Mapping[Any, Any]:
    found: dict[Any, Any] = {}
    for given, value in pairs:
        key = _as_key(given)
        try:
            is_repeated = key in found
        except TypeError:
            message = f"The side input {name!r} has the key {brief(key)}, which no dict can hold."
            raise JobError("BadSideInput", message) from None
        if is_repeated:
            raise JobError(
                "BadSideInput",
                f"The side input {name!r} has the key {brief(key)} more than once. Reduce it to "
                f"one value for each key, or {_USE_A_JOIN}.",
            )
        found[key] = value
    return ReadOnly(found)


def check_side_size(name: str, pairs: int, size: int) -> None:
    if pairs > MAX_SIDE_PAIRS or size > MAX_SIDE_BYTES:
        raise JobError(
            "LimitExceeded",
            f"The side input {name!r} has {pairs:,} pairs of {size >> 20:,} MiB. Every task holds "
            f"it, so the limit is {MAX_SIDE_PAIRS:,} pairs and {MAX_SIDE_BYTES >> 20} MiB; "
            f"{_USE_A_JOIN}.",
        )


def _as_key(key: Any) -> Any:
    """In a shuffle, a list and a tuple are the same key."""
    return tuple(map(_as_key, key)) if type(key) in (list, tuple) else key
