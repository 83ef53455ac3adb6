"""Digests of the job's loaded functions, and of all the values that they name.

Working from the objects, and not from the source, means that it does not matter where a value came
from: a constant, a param that was read at import, or the program that started the job.
"""

import copyreg
import dis
import functools
import hashlib
import inspect
import os
import re
import sys
from abc import ABCMeta
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from enum import EnumType
from pathlib import PurePath
from types import CodeType, FunctionType, GenericAlias, MappingProxyType, ModuleType
from typing import Any

from podreduce.cache.digests import Fingerprint, digest
from podreduce.job.graph import JobDefinition
from podreduce.job.packaging.loading import MODULE_NAME
from podreduce.job.packaging.reach import CachedFunction

_MOST_OBJECTS = 200_000  # in one value
_SCALARS = (str, bytes, int, float, bool, complex, type(None), type(...), type(NotImplemented))
_HOLDERS = {
    property: ("fget", "fset", "fdel"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    functools.cached_property: ("func",),
}
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__module__", "__doc__", "__slotnames__", "_abc_impl"),
    *("__firstlineno__", "__static_attributes__", "__annotate_func__", "__annotations_cache__"),
}
_FILLERS = ("NOP", "EXTENDED_ARG")
_MEANINGFUL_FLAGS = 0x3FF  # the kind of function and its arguments
_DEEPEST_NAME = 8
# Code with one of these could reach anything.
_DYNAMIC_GLOBALS = {"globals", "eval", "exec", "__import__", "__builtins__", "getsource"}
_DYNAMIC_ATTRIBUTES = {"f_globals", "__globals__", "__subclasses__", "getsource", "getmodule"}

IsOwn = Callable[[str], bool]  # whether a file is the user's, and not a library's
_Namespace = dict[str, Any]


class _Opaque(Exception):
    """No digest can represent this value."""


class Digester:
    """Makes digests of values and code. `folder` is the attempt's, and is left out of them."""

    def __init__(self, folder: str, is_own: IsOwn) -> None:
        self.folder = folder
        self.is_own = is_own
        self._globals: dict[tuple[int, str], Walk] = {}

    def is_own_module(self, value: object) -> bool:
        if not isinstance(value, ModuleType) or value.__name__.partition(".")[0] == "podreduce":
            return False
        places = [vars(value).get("__file__") or "", *vars(value).get("__path__", ())]
        return any(map(self.is_own, filter(None, places)))

    def of_value(self, label: str, value: object) -> "Walk":
        return Walk(self, label).run(lambda walk: walk.add(value))

    def of_code(self, label: str, code: CodeType, namespace: _Namespace) -> "Walk":
        return Walk(self, label).run(lambda walk: walk.add_code(code, namespace))

    def fingerprint(self, roots: Iterable["Walk"]) -> Fingerprint | None:
        """Of these, and of each global that they lead to. None if that cannot be told."""
        walks, seen = list(roots), set[tuple[int, str]]()
        for walk in walks:
            for namespace, name in walk.named:
                if (key := (id(namespace), name)) not in seen:
                    seen.add(key)
                    walks.append(self._of_global(namespace, name))
        if any(walk.is_opaque for walk in walks):
            return None
        reads_docs = any(walk.reads_docs for walk in walks)
        found: Fingerprint = {}
        for walk in walks:
            own = digest(walk.hash.hexdigest(), walk.docs if reads_docs else None)
            found[walk.label] = digest(found[walk.label], own) if walk.label in found else own
        return found

    def _of_global(self, namespace: _Namespace, name: str) -> "Walk":
        if (key := (id(namespace), name)) not in self._globals:
            module = namespace.get("__name__")
            label = name if module in (MODULE_NAME, "__main__") else f"{module}.{name}"
            value = namespace[name]
            if isinstance(value, list | dict | set):  # a change under one name shows under all
                value = value, [other for other, each in namespace.items() if each is value]
            self._globals[key] = self.of_value(label, value)
        return self._globals[key]


class Walk:
    """The digest of one value. It stops at the globals that code names, and lists them."""

    def __init__(self, digester: Digester, label: str) -> None:
        self.label = label
        self.hash = hashlib.sha256()
        self.named: list[tuple[_Namespace, str]] = []
        self.docs: list[object] = []
        self.reads_docs = self.is_opaque = False
        self._digester = digester
        self._seen: dict[int, tuple[int, object]] = {}  # holding each keeps its id its own
        self._objects = 0

    def run(self, start: Callable[["Walk"], None]) -> "Walk":
        try:
            start(self)
        except Exception:  # a value's own methods may raise anything
            self.is_opaque = True
        self._seen.clear()
        return self

    def _note(self, *facts: object) -> None:
        self.hash.update(ascii(facts).encode())

    def _add_all(self, kind: object, values: Iterable[object]) -> None:
        self._note(kind)
        for value in values:
            self.add(value)
        self._note()

    def add(self, value: Any) -> None:
        self._objects += 1
        if self._objects > _MOST_OBJECTS:
            raise _Opaque
        kind = type(value)
        if kind in _SCALARS:
            self._add_scalar(value)
        elif kind is tuple:
            self._add_all("tuple", value)
        elif id(value) in self._seen:
            self._note("again", self._seen[id(value)][0])
        else:
            self._seen[id(value)] = len(self._seen), value
            self._add_object(value, kind)

    def _add_scalar(self, value: object) -> None:
        if isinstance(value, bytes):
            self._note("bytes", len(value))
            self.hash.update(value)
        elif isinstance(value, str):
            self._note(value.replace(self._digester.folder, ""))
        else:
            self._note(hex(value) if type(value) is int else value)

    def _add_object(self, value: Any, kind: type) -> None:
        if kind is list:
            self._add_all("list", value)
        elif kind is dict or kind is MappingProxyType:
            self._add_all("dict", value.items())
        elif kind is set or kind is frozenset:  # their order follows the hash seed of their maker
            self._note(kind.__name__, sorted(map(self._digest_of, value)))
        elif isinstance(value, ModuleType):
            self._add_module(value)
        elif kind is FunctionType:
            self._add_function(value)
        elif isinstance(value, type):
            self._add_class(value)
        elif kind is CachedFunction:
            self._add_cached_function(value)
        elif kind in _HOLDERS:
            self._add_all(kind.__name__, (getattr(value, name) for name in _HOLDERS[kind]))
        elif isinstance(value, PurePath):
            self._add_all("path", [str(value)])
        elif isinstance(value, JobDefinition):
            self._add_all("job", value.steps)
        elif value is os.environ:  # what is read from it is recorded
            self._note("environ")
        elif kind is GenericAlias and str in map(type, value.__args__):  # as `list["Row"]`
            raise _Opaque
        else:
            self._add_as_pickled(value)

    def _digest_of(self, value: object) -> str:
        outer, seen = self.hash, self._seen
        self.hash, self._seen = hashlib.sha256(), {}
        self.add(value)
        inner, self.hash, self._seen = self.hash, outer, seen
        return inner.hexdigest()

    def _add_as_pickled(self, value: Any) -> None:
        reducer = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            inner = getattr(value, "__wrapped__", None)  # a decorator's object may hold users' code
            self._add_all((getattr(value, "__module__", None), reduced), [inner])
        else:
            parts = (list(part) if isinstance(part, Iterator) else part for part in reduced)
            self._add_all("object", parts)

    def _add_module(self, module: ModuleType) -> None:
        if not self._digester.is_own_module(module):
            self._add_from_a_library(module.__name__)
            return
        names = [name for name in vars(module) if not name.startswith("__") or "getattr" in name]
        self._note("own module", names)
        self.named += [(vars(module), name) for name in names]

    def _is_a_librarys(self, value: Any) -> bool:
        """Such a thing counts by its name. Its package's digest covers the rest."""
        found: Any
        found = module = sys.modules.get(getattr(value, "__module__", None) or "")
        for name in getattr(value, "__qualname__", "").split("."):
            found = getattr(found, name, None)
        if found is not value or self._digester.is_own_module(module):
            return False
        self._add_from_a_library(value.__module__, value.__qualname__)
        return True

    def _add_from_a_library(self, module: str, name: str = "") -> None:
        """A package may put docstrings to use, as in the schema for a language model."""
        self._note("from a library", module, name)
        top = module.partition(".")[0]
        self.reads_docs |= not (top in sys.stdlib_module_names or top == "podreduce")

    def _add_annotations(self, annotations: Mapping[str, object], namespace: _Namespace) -> None:
        """A validator looks up the names in those that are only text."""
        self.add(annotations)
        text = " ".join(each for each in annotations.values() if isinstance(each, str))
        self.named += [(namespace, name) for name in re.findall(r"\w+", text) if name in namespace]

    def _add_function(self, function: FunctionType) -> None:
        if self._is_a_librarys(function):
            return
        home = function.__globals__.get("__name__") or ""
        if home.startswith("podreduce.") or not self._digester.is_own(
            function.__code__.co_filename
        ):
            self._note("made by a library", home, function.__code__.co_qualname)
        else:
            self.add_code(function.__code__, function.__globals__)
            self.docs.append(function.__doc__)
            self._note(function.__name__)
            self._add_annotations(function.__annotations__, function.__globals__)
        cells = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # the variable has no value yet
                cells.append(cell.cell_contents)
        self._add_all("function", (cells, function.__defaults__, function.__kwdefaults__))
        self.add(vars(function))

    def _add_cached_function(self, function: Any) -> None:
        if not self._is_a_librarys(function):
            if function.cache_info().currsize:  # what it read for those calls is not read again
                raise _Opaque
            self._add_all("cached", [function.__wrapped__])

    def _add_class(self, kind: type) -> None:
        if kind.__module__ == "builtins" or self._is_a_librarys(kind):
            self._note(kind.__qualname__)
            return
        if type(kind) not in (type, ABCMeta, EnumType):  # what it has made may differ each time
            raise _Opaque
        self.docs.append(kind.__doc__)
        home = getattr(sys.modules.get(kind.__module__), "__dict__", {})
        self._add_annotations(inspect.get_annotations(kind), home)
        members = [(name, each) for name, each in vars(kind).items() if name not in _BOOKKEEPING]
        self._add_all(("class", kind.__qualname__), [kind.__bases__, *sorted(members)])

    def add_code(self, code: CodeType, namespace: _Namespace) -> None:
        """Neither its lines nor its docstring count, though they move its constants and jumps."""
        if not _DYNAMIC_ATTRIBUTES.isdisjoint(code.co_names):
            raise _Opaque
        self.reads_docs |= not {"__doc__", "getdoc"}.isdisjoint(code.co_names)
        steps = [each for each in dis.get_instructions(code) if each.opname not in _FILLERS]
        offsets = [each.offset for each in steps]
        arguments = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
        self._note("code", arguments, code.co_flags & _MEANINGFUL_FLAGS, code.co_varnames)
        for entry in dis.Bytecode(code).exception_entries:  # type: ignore[attr-defined]
            self._note([bisect_left(offsets, at) for at in entry[:3]], entry[3:])
        for at, step in enumerate(steps):
            if step.opcode in dis.hasjrel:
                self._note(step.opname, bisect_left(offsets, step.argval))
            elif step.opcode in dis.hasconst:
                self._note(step.opname)
                constant = code.co_consts[step.arg or 0]
                is_code = isinstance(constant, CodeType)
                self.add_code(constant, namespace) if is_code else self.add(constant)
            else:
                self._note(step.opname, step.argrepr or step.arg)
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
                self._add_global(namespace, step.argval, steps[at + 1 : at + _DEEPEST_NAME])
            elif step.opname == "IMPORT_NAME":
                self._add_import(namespace, step.argval, steps[at - 2].argval)

    def _add_global(self, namespace: _Namespace, name: str, later: list[dis.Instruction]) -> None:
        """`rules.CUT` names one value of the module `rules`, and not all of them."""
        if name in _DYNAMIC_GLOBALS:
            raise _Opaque
        for step in later:
            module, is_attribute = namespace.get(name), step.opname in ("LOAD_ATTR", "LOAD_METHOD")
            if module is sys and is_attribute and step.argval == "modules":
                raise _Opaque
            is_followed = self._digester.is_own_module(module) or step.argval == "argv"
            if not (
                is_attribute and is_followed and step.argval in getattr(module, "__dict__", ())
            ):
                break
            namespace, name = vars(module), step.argval
        if name in namespace:
            self.named.append((namespace, name))

    def _add_import(self, namespace: _Namespace, name: str, level: int) -> None:
        """If the module is not loaded yet, the attempt records its file."""
        top = (str(namespace.get("__package__")) if level else name).partition(".")[0]
        if self._digester.is_own_module(module := sys.modules.get(top)):
            self.add(module)
