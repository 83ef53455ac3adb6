"""Side inputs: the pairs of other steps, as dicts in `mr.side` that every task of a step holds.

A step that is a side input always stores its pairs, and each task that needs them reads them all
before its first record, like a broadcast variable in Spark. They are read-only, since a change
would reach only the rest of one task.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import islice
from typing import Any, NoReturn

from podreduce.common import pickling
from podreduce.common.messages import brief
from podreduce.errors import JobError
from podreduce.job.step import Pair
from podreduce.shuffle import packed_blocks, unpack_pairs
from podreduce.spec.limits import MAX_SIDE_BYTES, MAX_SIDE_PAIRS

_USE_A_JOIN = "use left.join(right) in its place"
_UNCHANGEABLE = frozenset({str, bytes, int, float, bool, type(None)})


class ReadOnly(dict[Any, Any]):
    """A dict that refuses changes, which would make the output depend on the split size."""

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
def with_sides(sides: Mapping[str, "SideInput"]) -> Iterator[None]:
    earlier = dict(side)
    _become({name: each.pairs for name, each in sides.items()})
    try:
        yield
    finally:
        _become(earlier)


def _become(sides: Mapping[str, Mapping[Any, Any]]) -> None:
    assert isinstance(side, dict)
    dict.clear(side)
    dict.update(side, sides)


class SideInput:
    """The dict of one side input, and a packed copy of those values that could be changed."""

    def __init__(self, name: str, pairs: Iterable[Pair]) -> None:
        self._name = name
        self.pairs = _as_dict(name, pairs)
        self._original = [block for _, block in packed_blocks(self._changeable())]

    def digest(self) -> str:
        total = hashlib.sha256()
        for _, block in packed_blocks(self.pairs.items()):
            total.update(block)
        return total.hexdigest()

    def require_unchanged(self) -> None:
        now = self._changeable()
        for block in self._original:
            _, originals = unpack_pairs(block)
            pairs = list(islice(now, len(originals)))
            if b"".join(packed for _, packed in packed_blocks(pairs)) == block:
                continue
            for original, (key, value) in zip(originals, pairs, strict=True):
                if not _is_same(original, value):
                    raise JobError(
                        "BadSideInput",
                        f"A function has changed the value of the key {brief(key)} in the side "
                        f"input {self._name!r}, which later records of its task would see. Change "
                        "a copy, made with dict(...) or copy.deepcopy(...).",
                    )

    def _changeable(self) -> Iterator[Pair]:
        return (pair for pair in self.pairs.items() if type(pair[1]) not in _UNCHANGEABLE)


def _is_same(original: Any, value: Any) -> bool:
    """Merely using an object can change its pickle, as a `cached_property` does."""
    if type(original) is not type(value):
        return False
    if isinstance(value, dict):
        return _is_same(list(original.items()), list(value.items()))
    if isinstance(value, list | tuple):
        return len(original) == len(value) and all(map(_is_same, original, value))
    with suppress(ValueError):  # arrays inside an object have no single answer
        if (original.equals(value) if hasattr(value, "equals") else original == value) is True:
            return True
    has_own_pickle = any("__reduce__" in vars(base) for base in type(value).__mro__[:-1])
    if not has_own_pickle and (fields := getattr(value, "__dict__", None)):
        cached = {n for n in fields if isinstance(getattr(type(value), n, 0), cached_property)}
        before, after = ({n: d[n] for n in d if n not in cached} for d in (vars(original), fields))
        return _is_same(before, after)
    return pickling.dumps(original) == pickling.dumps(value)


def _as_dict(name: str, pairs: Iterable[Pair]) -> Mapping[Any, Any]:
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
