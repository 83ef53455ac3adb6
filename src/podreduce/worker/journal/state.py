"""Noticing when a function's calls change the job's own variables.

Replaying a call that has added to a set, or drawn from a seeded generator, would leave that undone
and change what later calls give. So the journal takes a digest of each variable that the function
can reach, and notes only calls that changed none. The digests are also part of an entry's key, so a
call is replayed only in the state in which it was made.

A model or a client counts as no value at all (`library_objects.py`), so loading one on first use is
no change. Nor is a new entry in the cache of a function with arguments.
"""

import gc
import math
import pickle
import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from podreduce.cache.own_code import OwnCode
from podreduce.job.packaging.reach import CachedFunction, codes_in
from podreduce.worker.journal.changes import Changes
from podreduce.worker.journal.entries import Hasher, TooLarge
from podreduce.worker.journal.library_objects import (
    CONTAINERS,
    NOTHING,
    SMALL_BYTES,
    LibraryObjects,
    is_a_generator,
    items_of,
)

_SCALARS = (str, bytes, int, float, bool, complex)
_SEEDING = frozenset(("seed", "manual_seed", "set_seed", "seed_everything", "set_random_seed"))
_SAMPLED_RESULTS = 16


@dataclass(slots=True)
class _Variable:
    name: str  # for the user
    place: tuple[int, str]  # the id of what holds it, and its name
    get: Callable[[], Any]
    is_in_keys: bool = True
    is_large: bool = False  # so that it had no digest before the first call
    first: bytes = b""
    digest: bytes = b""  # empty if it has no value that counts
    fixed: tuple[Any, bytes] | None = None  # its latest value and digest, if that cannot change


class State:
    """The variables that one function can reach."""

    def __init__(self, function: object, code: OwnCode) -> None:
        self.key = b""  # a digest of those that are large or have changed
        self.is_known = False  # whether all have a digest
        self._code = code
        self._variables: list[_Variable] = []
        self._found: dict[object, object] = {}
        self._names: set[str] = set()  # in all the code that was found
        self._changes, self._library_objects = Changes(), LibraryObjects()
        self._modules: list[ModuleType] = []
        self._module_count = len(sys.modules)
        self._add(None, "the function's own object", lambda: function)
        if not _SEEDING.isdisjoint(code.words):
            for name, get in _GENERATORS.items():
                # A call that draws nothing gives the same whatever their state.
                self._add(None, name, get).is_in_keys = False
        if {"polars", "set_random_seed"} <= code.words:
            self._add(None, "the generator of polars", self._polars_generator)
        self._take_first_digests()

    def _take_first_digests(self) -> None:
        found = None
        while found != (found := (len(self._variables), len(self._changes))):
            for variable in self._variables:
                try:
                    variable.fixed = None
                    variable.first = variable.digest = self._digest(variable, SMALL_BYTES)
                except TooLarge:
                    variable.is_large = True
        self.is_known = not any(variable.is_large for variable in self._variables)

    def _polars_generator(self) -> bytes | None:
        """Polars does not show its generator, so code that may draw from it always changes it."""
        return None if self._names.isdisjoint(("sample", "shuffle")) else _never_the_same()

    def changed(self, most_bytes: float, by: "State | None" = None) -> list[str]:
        """The names of the variables that differ from the last look. May raise `TooLarge`.

        If only another function has run since, `by` is its state.
        """
        if self._module_count != (now := len(sys.modules)):  # a call may import the user's module
            self._module_count = now
            self._follow_modules()
        variables = self._variables
        if by and self.is_known:
            variables = [each for each in variables if each.place in by._found]
        else:
            self._library_objects.begin_later_look()
        digests = [self._digest(variable, most_bytes) for variable in variables]
        names = []
        for variable, digest in zip(variables, digests, strict=True):
            if variable.digest != digest:
                names += [variable.name] * (self.is_known or not variable.is_large)
                variable.digest = digest
        if names or not self.is_known:
            self.is_known = True
            differing = [v for v in self._variables if v.is_in_keys and v.digest != v.first]
            (hasher := Hasher(math.inf)).add(sorted((v.name, v.digest) for v in differing))
            self.key = hasher.digest() if differing else b""
        return names

    def _digest(self, variable: _Variable, most_bytes: float) -> bytes:
        if (value := variable.get()) is None:
            return b""
        if variable.fixed and variable.fixed[0] is value:
            return variable.fixed[1]
        hasher = _WithoutFolder(most_bytes, self._code.folder)
        try:
            if (contents := self.contents_of(value, variable.name)) is not None:
                _StatePickler(hasher, self).dump(contents)
        except TooLarge:
            raise
        except Exception:  # what cannot be examined may have changed
            return _never_the_same()
        digest = b"" if contents is None else hasher.digest()
        is_fixed = type(value) in _SCALARS or contents is None
        variable.fixed = (value, digest) if is_fixed else None
        return digest

    def contents_of(self, value: Any, name: str = "") -> Any:
        """The plain values in it that a call could change, or None if there are none.

        The user's functions, classes and modules have none, but lead to further variables.
        """
        kind = type(value)
        if kind in _SCALARS or kind in (dict, list, set, frozenset, tuple, bytearray):
            return value
        if isinstance(value, FunctionType | type | ModuleType | CachedFunction):
            return self._follow(value)
        if isinstance(value, MethodType | BuiltinMethodType | partial | staticmethod | classmethod):
            parts = ("__self__", "__func__", "func", "args", "keywords")
            return self._attributes({part: getattr(value, part, None) for part in parts}) or None
        if isinstance(value, property):
            return self._attributes({"get": value.fget, "set": value.fset}) or None
        if kind.__module__.startswith("podreduce."):
            return None
        if self._is_own(kind) or kind in (SimpleNamespace, threading.local):
            self._follow(kind)
            state = (
                vars(value) if isinstance(value, threading.local) else object.__getstate__(value)
            )
            dicts: Any = state if isinstance(state, tuple) else (state,)
            return [self._attributes(each or {}) for each in dicts], items_of(value)
        if isinstance(value, CONTAINERS):
            return items_of(value)
        contents = self._library_objects.contents_of(value, name in self._changes.in_place)
        # A replay of the call that loaded it would count what the next call then counts again.
        return True if contents is None and name in self._changes.set_while_counting else contents

    def _attributes(self, values: dict[str, Any]) -> dict[str, Any]:
        counting = (n for n, v in values.items() if v is not None and self._counts(n, v))
        return {n: _Named(values[n], n) for n in counting}

    def _counts(self, name: str, value: Any) -> bool:
        return self._is_own(type(value)) or self.contents_of(value, name) is not None

    def _is_own(self, value: Any) -> bool:
        name = value.__name__ if isinstance(value, ModuleType) else value.__module__
        return self._code.is_own_module(name)

    def _add(self, owner: object, name: str, get: Callable[[], Any]) -> _Variable:
        variable = _Variable(name, (id(owner), name), get)
        if self._found.setdefault(variable.place, variable) is variable:
            self._variables.append(variable)
        return variable

    def _follow(self, value: Any) -> None:
        if id(value) in self._found:
            return
        self._found[id(value)] = value
        if isinstance(value, CachedFunction):
            self._follow_cached(value)
        elif isinstance(value, FunctionType):
            self._follow_function(value)
        elif isinstance(value, ModuleType) and self._is_own(value):
            self._modules.append(value)
            self._follow_modules()
        elif isinstance(value, type) and self._is_own(value):
            for base in value.__bases__:
                self._follow(base)
            self._add(value, value.__name__, partial(_members_of, value))

    def _follow_cached(self, function: Any) -> None:
        self.contents_of(inner := function.__wrapped__)
        if isinstance(inner, FunctionType):
            name = f"{inner.__name__}()"
            self._add(function, name, partial(self._cached_state, function, name))

    def _cached_state(self, function: Any, name: str) -> Any:
        """The results that a function has cached, unless they only save work."""
        if not function.cache_info().currsize:
            return None
        if not function.__wrapped__.__code__.co_argcount:
            return function()
        changes, sample = self._changes, islice(_results_of(function), _SAMPLED_RESULTS)
        is_state = name in changes.in_place or name in changes.set_while_counting
        if not is_state and not any(map(self._may_change, sample)):
            return None
        return [_Named(result, name) for result in _results_of(function)]

    def _may_change(self, value: object) -> bool:
        if not self._is_own(type(value)):
            return is_a_generator(value)
        self._follow(type(value))
        changed = self._changes.in_place | self._changes.assigned_attributes
        attributes = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
        return not changed.isdisjoint(attributes)

    def _follow_function(self, function: FunctionType) -> None:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        if not self._code.is_own_module(function.__globals__.get("__name__")):
            # A library's decorator may hold the user's function.
            for each in (vars(function).get("__wrapped__"), *(_held_by(c) for _, c in cells)):
                if isinstance(each, FunctionType | MethodType | CachedFunction | partial):
                    self._add(each, function.__name__, partial(lambda held: held, each))
            return
        for name, cell in cells:
            self._add(cell, name, partial(_held_by, cell))
        self._add(function, f"an attribute of {function.__name__}", lambda: vars(function) or None)
        if defaults := [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]:
            self._add(function, f"a default of {function.__name__}", lambda: defaults)
        for code in codes_in(function.__code__):
            self._names.update(code.co_names)
            self._changes.read(code, function.__globals__)
            for name in code.co_names:
                self._add(function.__globals__, name, partial(function.__globals__.get, name))
        self._follow_modules()

    def _follow_modules(self) -> None:
        for name in [each for each in self._names if each in sys.modules]:
            self._follow(sys.modules[name])
        for namespace in map(vars, self._modules):
            for name in sorted(self._names & namespace.keys()):
                self._add(namespace, name, partial(namespace.get, name))


@dataclass(frozen=True, slots=True)
class _Named:
    """An attribute's value, with the name by which the code may call a method on it."""

    value: Any
    name: str


class _StatePickler(pickle.Pickler):
    """Writes only what `State.contents_of` finds in each object. Plain values cost no Python."""

    def __init__(self, file: Hasher, state: State) -> None:
        super().__init__(file, 5)
        self.fast = True
        self._state = state
        self._seen: dict[int, object] = {}

    def reducer_override(self, given: Any) -> Any:
        if given is tuple:
            return NotImplemented
        value, name = (given.value, given.name) if type(given) is _Named else (given, "")
        if type(value) not in _SCALARS and self._seen.setdefault(id(value), given) is not given:
            return NOTHING
        self._seen[id(value)] = [value]  # so that an object which holds itself ends here
        return tuple, ([self._state.contents_of(value, name)],)


class _WithoutFolder(Hasher):
    """Each attempt has its code in another folder."""

    def __init__(self, most_bytes: float, folder: str) -> None:
        super().__init__(most_bytes)
        self._folder = folder.encode(errors="surrogatepass")

    def write(self, data: Any) -> None:
        super().write(data.replace(self._folder, b"") if isinstance(data, bytes) else data)


def _never_the_same() -> bytes:
    return random.SystemRandom().randbytes(16)


def _members_of(kind: type) -> Any:
    members = {n: v for n, v in vars(kind).items() if not n.startswith("_abc_")}
    return SimpleNamespace(**{n: v for n, v in members.items() if n[:2] != "__" or callable(v)})


def _held_by(cell: Any) -> Any:
    with suppress(ValueError):  # the variable has no value yet
        return cell.cell_contents
    return None


def _results_of(function: Any) -> Iterator[Any]:
    """Only the garbage collector sees into a cache.

    It lists a type; a key, a result and a type for each entry of a bounded cache; and then a dict.
    """
    held = gc.get_referents(function)
    *entries, by_key = takewhile(lambda each: each is not function.__wrapped__, held)
    return iter(by_key.values() if function.cache_info().maxsize is None else entries[2::3])


def _numpy_generator() -> Any:
    module = sys.modules.get("numpy.random")
    return module and pickle.dumps(module.get_state())


def _torch_generator() -> Any:
    module = sys.modules.get("torch")
    return module and module.get_rng_state().numpy().tobytes()


_GENERATORS: dict[str, Callable[[], Any]] = {
    "the generator of random": lambda: hash(random.getstate()[1]),
    "the generator of numpy.random": _numpy_generator,
    "the generator of torch": _torch_generator,
}
