"""Making users' code forget what it has built from another step's side inputs.

A look-up table is often built from `mr.side` on first use, and kept under `functools.cache` or in a
global. Each task starts without it. Fused steps and the steps of `job.test` share one process, so
there it has to be cleared.
"""

import functools
import gc
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

from podreduce.job.packaging.reach import CachedFunction, Reach
from podreduce.job.packaging.sources import is_own

_ABSENT = object()
_CONTAINERS = (dict, list, set)

_resets: list[Callable[[], None]] = []


def clear_caches() -> None:
    """Clears every `functools.cache` and `lru_cache` of the user's own modules."""
    for each in gc.get_referrers(CachedFunction):
        if type(each) is CachedFunction and is_own(sys.modules.get(each.__module__ or "")):
            each.cache_clear()


@contextmanager
def fresh_memos(functions: Iterable[Any]) -> Iterator[None]:
    """For a step of `job.test` that has side inputs. What it changes is put back afterwards.

    That happens only when the next such step begins, so that a test can still look at it.
    """
    clear_caches()
    while _resets:
        _resets.pop()()
    reach = Reach()
    reach.add(list(functions))
    containers = [(each, each.copy()) for each in _users_containers(reach)]
    variables = list(_assigned_variables(reach))
    try:
        yield
    finally:
        clear_caches()
        for container, content in containers:
            if not _is_same(container, content):
                _resets.append(functools.partial(_refill, container, content, container.copy()))
        for owner, name, before in variables:
            if (value := _value_of(owner, name)) is not before:
                _resets.append(functools.partial(_unset, owner, name, before, value))


def _users_containers(reach: Reach) -> Iterable[Any]:
    """Those inside a library's objects are left alone, since it may rely on them."""
    waiting = [*reach.values.values()]
    waiting += (
        v for each in reach.objects() if _is_users_object(each) for v in vars(each).values()
    )
    found = {}
    while waiting:
        if type(each := waiting.pop()) in _CONTAINERS and id(each) not in found:
            found[id(each)] = each
            waiting += each.values() if type(each) is dict else each
    return found.values()


def _assigned_variables(reach: Reach) -> Iterator[tuple[Any, str, Any]]:
    objects = (each for each in reach.objects() if _is_users_object(each))
    for owner in (*reach.modules, *objects):
        names = reach.assigned if isinstance(owner, ModuleType) else reach.assigned_within
        cached = (
            n for n, each in vars(type(owner)).items() if type(each) is functools.cached_property
        )
        for name in {*names, *cached}:
            yield owner, name, _value_of(owner, name)


def _is_users_object(value: Any) -> bool:
    kind = value if isinstance(value, FunctionType | type) else type(value)
    return hasattr(value, "__dict__") and is_own(sys.modules.get(kind.__module__))


def _cell(owner: Any, name: str) -> Any:
    if isinstance(owner, FunctionType) and name in (names := owner.__code__.co_freevars):
        return (owner.__closure__ or ())[names.index(name)]
    return None


def _value_of(owner: Any, name: str) -> Any:
    if cell := _cell(owner, name):
        return next(iter(gc.get_referents(cell)), _ABSENT)
    return vars(owner).get(name, _ABSENT)


def _is_same(one: Any, other: Any) -> bool:
    """Items are compared by identity, since their `==` is the user's."""
    if type(one) is dict:
        return one.keys() == other.keys() and all(one[key] is other[key] for key in one)
    if type(one) is set:
        return bool(one == other)
    return len(one) == len(other) and all(map(operator.is_, one, other))


def _refill(container: Any, before: Any, left: Any) -> None:
    if _is_same(container, left):  # or the test itself has changed it since
        container.clear()
        (container.extend if type(container) is list else container.update)(before)


def _unset(owner: Any, name: str, before: Any, left: Any) -> None:
    if _value_of(owner, name) is left:
        if cell := _cell(owner, name):
            owner, name = cell, "cell_contents"
        if before is _ABSENT:
            delattr(owner, name)
        else:
            setattr(owner, name, before)
