"""Noticing when a function's calls change the job's own variables.

Replaying a call that has added to a set, or drawn from a seeded generator, would leave that undone
and change what later calls give. So the journal takes a digest of each variable that the function
can reach, and notes only calls that changed none. The digests are also part of an entry's key, so a
call is replayed only in the state in which it was made.

A model or a client counts as no value at all (`library_objects.py`), so loading one on first use is
no change. Nor is a new entry in the cache of a function with arguments.
"""

import math
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from podreduce.cache.own_code import OwnCode
from podreduce.job.packaging.reach import CachedFunction, codes_in
from podreduce.worker.journal.changes import Changes
from podreduce.worker.journal.entries import Hasher, TooLarge
from podreduce.worker.journal.hidden_state import (
    cached_results,
    globals_of_libraries,
    never_the_same,
)
from podreduce.worker.journal.library_objects import (
    CONTAINERS,
    NOTHING,
    SMALL_BYTES,
    LibraryObjects,
    is_a_generator,
    items_of,
)

_SCALARS = (str, bytes, int, float, bool, complex)
_SAMPLED_RESULTS = 16
_QUICK_BYTES = 4 << 10  # of a variable that is cheap enough to look at after every call
_HOLDERS = (
    MethodType,
    BuiltinMethodType,
    partial,
    staticmethod,
    classmethod,
    property,
    cached_property,
)
_HELD = ("__self__", "__func__", "func", "args", "keywords", "fget", "fset")


@dataclass(slots=True)
class _Variable:
    name: str  # for the user
    place: tuple[int, str]  # the id of what holds it, and its name
    get: Callable[[], Any]
    is_in_keys: bool = True
    is_large: bool = False  # so that it had no digest before the first call
    first: bytes = b""
    digest: bytes = b""  # empty if it has no value that counts
    size: int = 0  # of what its latest digest was taken of
    may_change_later: bool = False  # as far as the code shows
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
        self._attributes_seen: set[str] = set()  # in the variable that is being digested
        self._run_once: set[object] = set()  # the functions that only load something
        self._own_name = getattr(function, "__name__", "__call__")
        self._modules: list[ModuleType] = []
        self._module_count = len(sys.modules)
        self._add(None, "the function's own object", lambda: function)
        for name, get, is_in_keys in globals_of_libraries(code.words, self._names):
            self._add(None, name, get).is_in_keys = is_in_keys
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

    @property
    def yet_to_change(self) -> str | None:
        """A variable that the code may change at some record, though no call has so far."""
        waiting = (v.name for v in self._variables if v.may_change_later and v.digest == v.first)
        return next(waiting, None)

    def changed(self, most_bytes: float) -> list[str]:
        """The names of the variables that differ from the last look. May raise `TooLarge`."""
        self._library_objects.begin_later_look()
        self._follow_new_modules()
        return self._changed_among(self._variables, most_bytes)

    def is_changed_by(self, other: "State") -> bool:
        """For when only another function has run since the last look."""
        self._follow_new_modules()
        shared = [each for each in self._variables if each.place in other._found]
        return bool(self._changed_among(shared, math.inf))

    def is_changed_at_a_glance(self) -> bool:
        """It leaves out the large variables that the code does not visibly change."""
        self._library_objects.is_first_look = False
        self._follow_new_modules()
        likely = [v for v in self._variables if v.may_change_later or v.size <= _QUICK_BYTES]
        return bool(self._changed_among(likely, math.inf))

    def _follow_new_modules(self) -> None:
        if self._module_count != (now := len(sys.modules)):  # a call may import the user's module
            self._module_count = now
            self._follow_modules()

    def _changed_among(self, variables: list[_Variable], most_bytes: float) -> list[str]:
        held = {id(v): v.fixed for v in variables if v.fixed and type(v.fixed[0]) not in _SCALARS}
        digests = [self._digest(variable, most_bytes) for variable in variables]
        names = []
        for variable, digest in zip(variables, digests, strict=True):
            # Two objects with no value may have the same digest.
            is_another = held.get(id(variable), variable.fixed) is not variable.fixed
            if variable.digest != digest or is_another:
                names += [variable.name] * (self.is_known or not variable.is_large)
                variable.digest = digest
        if names or not self.is_known:
            self.is_known = True
            differing = [v for v in self._variables if v.is_in_keys and v.digest != v.first]
            (hasher := Hasher(math.inf)).add(sorted((v.name, v.digest) for v in differing))
            self.key = hasher.digest() if differing else b""
        return names

    def _digest(self, variable: _Variable, most_bytes: float) -> bytes:
        changes, name = self._changes, variable.name
        variable.may_change_later |= name in changes.rebound_later
        if (value := variable.get()) is None:
            variable.fixed = None
            return b""
        if variable.fixed and variable.fixed[0] is value:
            return variable.fixed[1]
        hasher, self._attributes_seen = _WithoutFolder(most_bytes, self._code.folder), {name}
        try:
            contents = self._contents_of(value, name)
            if (shown := self._stand_in(value, name) if contents is None else contents) is not None:
                _StatePickler(hasher, self).dump(shown)
        except TooLarge:
            raise
        except Exception:  # what cannot be examined may have changed
            return never_the_same()
        digest = b"" if shown is None else hasher.digest()
        is_fixed = type(value) in _SCALARS or (
            contents is None and name not in changes.set_from_a_record
        )
        variable.fixed = (value, digest) if is_fixed else None
        variable.size = 0 if is_fixed else hasher.size
        variable.may_change_later |= not is_fixed and is_a_generator(value)
        variable.may_change_later |= not (
            is_fixed or changes.changed_later.isdisjoint(self._attributes_seen)
        )
        return digest

    def described(self, value: Any, name: str = "") -> Any:
        """Plain values that differ once a call has changed or replaced it."""
        contents = self._contents_of(value, name)
        return self._stand_in(value, name) if contents is None else contents

    def _stand_in(self, value: Any, name: str) -> Any:
        """For what has no value that counts, such as a function or a model."""
        changes = self._changes
        if name in changes.set_from_a_record and not self._library_objects.is_first_look:
            return never_the_same()
        # A replay of a call that counts as it loads would count what the next call counts again.
        is_only_loaded = (
            name in changes.loaded_on_first_use and name not in changes.set_while_counting
        )
        if (
            is_only_loaded
            and name not in changes.rebound_later
            and name not in changes.changed_later
        ):
            return None
        return self._library_objects.identity_of(value)

    def _contents_of(self, value: Any, name: str = "") -> Any:
        """The plain values in it that a call could change, or None if there are none.

        The user's functions, classes and modules have none, but lead to further variables.
        """
        kind = type(value)
        if kind in _SCALARS or kind in (dict, list, set, frozenset, tuple, bytearray):
            return value
        if isinstance(value, FunctionType | type | ModuleType | CachedFunction):
            return self._follow(value)
        if kind is BuiltinMethodType and isinstance(value.__self__, ModuleType | None):
            return None
        if isinstance(value, cached_property):
            self._run_once.add(value.func)
            self._changes.loaded_on_first_use.add(value.attrname or "")
        if isinstance(value, _HOLDERS):
            return self._attributes({part: getattr(value, part, None) for part in _HELD})
        if isinstance(value, ContextVar):
            return [value.get(None)]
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
        return self._library_objects.contents_of(value, name in self._changes.in_place)

    def _attributes(self, values: dict[str, Any]) -> dict[str, Any]:
        self._attributes_seen.update(values)
        counting = (n for n, v in values.items() if v is not None and self._counts(n, v))
        return {n: _Named(values[n], n) for n in counting}

    def _counts(self, name: str, value: Any) -> bool:
        may_be_a_model = name in self._changes.loaded_on_first_use and not self._is_own(type(value))
        return not may_be_a_model or self.described(value, name) is not None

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
        if isinstance(inner := function.__wrapped__, FunctionType):
            name = f"{inner.__name__}()"
            if not inner.__code__.co_argcount:
                self._run_once.add(inner)
                self._changes.loaded_on_first_use.add(name)
            self._add(function, name, partial(self._cached_state, function, name))
        self._contents_of(inner)

    def _cached_state(self, function: Any, name: str) -> Any:
        """The results that a function has cached, unless they only save work."""
        if not function.cache_info().currsize:
            return None
        if not function.__wrapped__.__code__.co_argcount:
            return function()
        changes, sample = self._changes, islice(cached_results(function), _SAMPLED_RESULTS)
        is_state = name in changes.in_place or name in changes.set_while_counting
        if not is_state and not any(map(self._may_change, sample)):
            return None
        return [_Named(result, name) for result in cached_results(function)]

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
            gets_records = code is function.__code__ and code.co_name == self._own_name
            self._changes.read(code, function.__globals__, function in self._run_once, gets_records)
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
    """Writes only what `State.described` finds in each object. Plain values cost no Python."""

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
        return tuple, ([self._state.described(value, name)],)


class _WithoutFolder(Hasher):
    """Each attempt has its code in another folder."""

    def __init__(self, most_bytes: float, folder: str) -> None:
        super().__init__(most_bytes)
        self._folder = folder.encode(errors="surrogatepass")

    def write(self, data: Any) -> None:
        super().write(data.replace(self._folder, b"") if isinstance(data, bytes) else data)


def _members_of(kind: type) -> Any:
    members = {n: v for n, v in vars(kind).items() if not n.startswith("_abc_")}
    return SimpleNamespace(**{n: v for n, v in members.items() if n[:2] != "__" or callable(v)})


def _held_by(cell: Any) -> Any:
    with suppress(ValueError):  # the variable has no value yet
        return cell.cell_contents
    return None
