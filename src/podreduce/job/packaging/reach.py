"""Which of the user's globals some functions can reach, judged by the names in their code."""

import dis
import gc
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from podreduce.job.packaging.sources import is_own

_MOST_OBJECTS = 200_000  # a large table of data is not searched to its end for functions
_STORES = ("STORE_NAME", "STORE_GLOBAL", "STORE_ATTR")
SCALARS = (str, bytes, int, float, type(None))
CONTAINERS = (dict, list, set, SimpleNamespace)
_UNCHANGING = (*SCALARS, PurePath, Enum, ModuleType, FunctionType, type)
_OPEN = (*CONTAINERS, partial)
CachedFunction = type(cache(len))  # what `functools.cache` and `lru_cache` make
DEFAULTS = ("__defaults__", "__kwdefaults__")


class Reach:
    """The user's values and names that some code can reach.

    A value's owner is a module, a class, or a function with its defaults and its closure.
    """

    def __init__(self, excluded: Iterable[object] = ()) -> None:
        self.values: dict[tuple[Any, str], Any] = {}  # by owner and name
        self.mentioned: set[str] = set()
        self.strings: set[str] = set()  # in the code and its variables, if they could be names
        self.assigned: set[str] = set()
        self.assigned_within: set[str] = set()  # as attributes, or with `nonlocal`
        self.sets_items = False
        self.modules: set[ModuleType] = set()
        self._seen = {id(each): each for each in excluded}
        self._waiting: list[object] = []

    def add(self, value: object) -> None:
        self._waiting.append(value)
        self._search()

    def add_code(self, code: CodeType, module: ModuleType) -> None:
        self._read(code, module)
        self._search()

    def objects(self) -> list[Any]:
        """All that was reached, except plain values such as numbers and strings."""
        return list(self._seen.values())

    def _search(self) -> None:
        while self._waiting:
            value = self._waiting.pop()
            if type(value) is str and value.isidentifier():
                self.strings.add(value)
            elif (gc.is_tracked(value) or type(value) in (dict, tuple)) and id(
                value
            ) not in self._seen:
                self._seen[id(value)] = value
                self._enter(value)

    def _enter(self, value: object) -> None:
        if isinstance(value, FunctionType):
            module = sys.modules.get(value.__globals__.get("__name__", ""))
            if module and is_own(module):
                self._read(value.__code__, module)
                self.values |= {(value, name): held for name, held in _held_by(value)}
                self._waiting += vars(value).values()
            self._waiting += [value.__closure__, value.__defaults__, value.__kwdefaults__]
        elif isinstance(value, type):
            if is_own(sys.modules.get(value.__module__)):
                self._note(value, [name for name in vars(value) if not name.startswith("_abc_")])
                self._waiting += value.__bases__
        elif not isinstance(value, ModuleType) and len(self._seen) < _MOST_OBJECTS:
            self._waiting += gc.get_referents(value)

    def _read(self, code: CodeType, module: ModuleType) -> None:
        codes = list(codes_in(code))
        names = {name for each in codes for name in each.co_names}
        self.mentioned |= names
        for each in codes:
            self._note_stores(each)
            self._waiting += each.co_consts
        modules, seen = [module, *filter(None, map(sys.modules.get, names))], set()
        while modules:
            if (each_module := modules.pop()) not in seen and is_own(each_module):
                seen.add(each_module)
                may_read_any = "getattr" in names and each_module is not module
                known = vars(each_module).keys()
                public = {name for name in known if not name.startswith("__")}
                found = self._note(each_module, public if may_read_any else names & known)
                modules += [value for value in found if isinstance(value, ModuleType)]
        self.modules |= seen

    def _note_stores(self, code: CodeType) -> None:
        for step in dis.get_instructions(code):
            is_nonlocal = step.opname == "STORE_DEREF" and step.argval in code.co_freevars
            if step.opname in _STORES:
                self.assigned.add(step.argval)
            if step.opname == "STORE_ATTR" or is_nonlocal:
                self.assigned_within.add(step.argval)
            self.sets_items |= step.opname in ("STORE_SUBSCR", "DELETE_SUBSCR")

    def _note(self, owner: Any, names: Iterable[str]) -> list[Any]:
        found = {(owner, name): vars(owner)[name] for name in names}
        self.values |= found
        self._waiting += found.values()
        return list(found.values())


def mutable_within(values: Iterable[object]) -> set[int]:
    """The ids of what these values are made of. A library's object counts as one whole."""
    found: set[int] = set()
    waiting = list(values)
    while waiting and len(found) < _MOST_OBJECTS:
        value = waiting.pop()
        is_data = not isinstance(value, _UNCHANGING) and type(value) is not object
        if isinstance(value, tuple | frozenset | MethodType):
            waiting += gc.get_referents(value)
        elif is_data and id(value) not in found:
            found.add(id(value))
            if isinstance(value, _OPEN) or is_own(sys.modules.get(type(value).__module__)):
                waiting += gc.get_referents(value)
    return found


def _held_by(function: FunctionType) -> Iterator[tuple[str, object]]:
    yield from vars(function).items()
    yield from ((name, getattr(function, name)) for name in DEFAULTS)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable has no value yet
            yield name, cell.cell_contents


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions which it defines."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)
