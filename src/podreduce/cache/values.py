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
import threading
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import PurePath
from types import CodeType, FunctionType, GenericAlias, MappingProxyType, ModuleType
from typing import Any, ForwardRef

from podreduce.cache import data_models
from podreduce.cache.digests import Fingerprint, digest
from podreduce.job.graph import JobDefinition
from podreduce.job.mappers import Concurrent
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
    "__classdictcell__",
}
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
# What a `type` alias, a `NewType` or a `TypeVar` says. Each is pickled by its name alone.
_OF_A_TYPE = (
    *("__value__", "__type_params__", "__supertype__", "__bound__", "__constraints__"),
    *("__default__", "__covariant__", "__contravariant__"),
)
_REDUCERS = ("__reduce_ex__", "__reduce__")
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8  # of `type.__flags__`
_FILLERS = ("NOP", "EXTENDED_ARG")
_MEANINGFUL_FLAGS = 0x3FF  # the kind of function and its arguments
_DEEPEST_NAME = 8
# Code with one of these could reach anything.
_DYNAMIC_GLOBALS = {"globals", "eval", "exec", "__import__", "__builtins__", "getsource"}
_DYNAMIC_ATTRIBUTES = {"f_globals", "__globals__", "__subclasses__", "getsource", "getmodule"}
_EVALUATORS = {"query", "eval", "evaluate", "sql", "execute"}
_MENTION = re.compile(r"(?<!\w)@(\w+)")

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

    def is_own_definition(self, value: object) -> bool:
        """Whether the user's code has defined it, in a file or in a notebook."""
        home = getattr(value, "__module__", None)
        return home in (MODULE_NAME, "__main__") or self.is_own_module(sys.modules.get(home or ""))

    def of_value(self, label: str, value: object) -> "Walk":
        return Walk(self, label).run(lambda walk: walk.add(value))

    def of_code(self, label: str, code: CodeType, namespace: _Namespace) -> "Walk":
        return Walk(self, label).run(lambda walk: walk.add_code(code, namespace))

    def fingerprint(self, roots: Iterable["Walk"]) -> Fingerprint | None:
        """Of these, and of each global that they lead to. None if that cannot be told."""
        walks, seen = list(roots), set[tuple[int, str]]()
        evaluating, mentioned = list[_Namespace](), set[str]()
        for walk in walks:
            evaluating += walk.evaluating
            mentioned |= walk.mentioned
            in_text = ((each, n) for each in evaluating for n in sorted(mentioned) if n in each)
            for namespace, name in (*walk.named, *in_text):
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
        self.evaluating: list[_Namespace] = []  # of code that has a library evaluate some text
        self.mentioned: set[str] = set()  # in text, as pandas takes them: `price > @LIMIT`
        self.docs: list[object] = []
        self.reads_docs = self.is_opaque = False
        self._digester = digester
        self._seen: dict[int, tuple[int, object]] = {}  # holding each keeps its id its own
        self._objects = 0
        self._is_in_definition = False
        # `typing` shares one `Optional["Row"]` among all modules, and a walk sees it only once.
        # So each name in a quoted type is looked up in each module of a definition.
        self._quoted: dict[str, None] = {}
        self._scopes: dict[int, _Namespace] = {}

    def run(self, start: Callable[["Walk"], None]) -> "Walk":
        try:
            start(self)
        except Exception:  # a value's own methods may raise anything
            self.is_opaque = True
        self._seen.clear()
        for scope in self._scopes.values():
            self.named += [(scope, name) for name in self._quoted if name in scope]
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
            self.mentioned.update(_MENTION.findall(value) if "@" in value else ())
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
        elif kind is Concurrent:  # its other settings change no result
            self._add_all("concurrent", [value.function, value.size])
        elif kind in _LOCKS:
            self._note("lock")
        elif kind is ForwardRef:
            self._add_quoted_type(value.__forward_arg__, value.__forward_module__)
        elif kind is GenericAlias:
            self._add_all("generic", [value.__origin__, value.__args__, value.__unpacked__])
            for text in (each for each in value.__args__ if isinstance(each, str)):
                self._add_quoted_type(text)
        elif data_models.is_compiled(value):
            raise _Opaque
        elif (parts := data_models.parts_of(value)) is not None:
            self._add_all("parts", [kind, *parts])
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
            self._add_pickled_by_name(value, reduced)
        else:
            parts = (list(part) if isinstance(part, Iterator) else part for part in reduced)
            self._add_all("object", parts)
        if self._digester.is_own_definition(type(value)):
            self._add_what_pickle_leaves_out(value, has_reducer=bool(reducer))

    def _add_pickled_by_name(self, value: Any, name: str) -> None:
        inner = getattr(value, "__wrapped__", None)  # a decorator's object may hold users' code
        self._add_all((getattr(value, "__module__", None), name), [inner])
        if _is_found_by_name(value, name) and not self._digester.is_own_definition(value):
            return
        if type(value).__module__ in ("typing", "typing_extensions"):
            with self._in_definition(_globals_of(value.__module__)):
                self._add_all("type", (getattr(value, each, None) for each in _OF_A_TYPE))
        elif self._digester.is_own_definition(value):
            self.add(object.__getstate__(value))

    def _add_what_pickle_leaves_out(self, value: object, has_reducer: bool) -> None:
        """A model may be pickled as its path alone, while its weights decide the results."""
        kind = type(value)
        hooks = {
            name: next(base for base in kind.__mro__ if name in vars(base))
            for name in (*_REDUCERS, "__getstate__")
        }
        is_own = self._digester.is_own_definition
        is_reduced_by_user = has_reducer or any(is_own(hooks[name]) for name in _REDUCERS)
        if is_reduced_by_user and any(map(_is_native, kind.__mro__[:-1])):
            raise _Opaque  # the items of a `dict`, for one, are in no attribute
        if has_reducer or any(base is not object for base in hooks.values()):
            self._add_all("state", [kind, object.__getstate__(value)])

    def _add_module(self, module: ModuleType) -> None:
        if not self._digester.is_own_module(module):
            self._add_from_a_library(module.__name__)
            return
        names = [name for name in vars(module) if not name.startswith("__") or "getattr" in name]
        self._note("own module", names)
        self.named += [(vars(module), name) for name in names]

    def _is_a_librarys(self, value: Any) -> bool:
        """Such a thing counts by its name. Its package's digest covers the rest."""
        if not _is_found_by_name(value, getattr(value, "__qualname__", "")):
            return False
        if self._digester.is_own_module(sys.modules[value.__module__]):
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
        with self._in_definition(namespace):
            self.add(annotations)
            for text in (each for each in annotations.values() if isinstance(each, str)):
                self._add_quoted_type(text)

    def _add_quoted_type(self, text: str, module: str | None = None) -> None:
        """As in `list["Row"]`. Outside a definition, nothing tells whose `Row` that is."""
        if module:
            scope = _globals_of(module)
            self._scopes[id(scope)] = scope
        elif not self._is_in_definition:
            raise _Opaque
        self._note("quoted", text)
        self._quoted |= dict.fromkeys(re.findall(r"\w+", text))

    @contextmanager
    def _in_definition(self, scope: _Namespace) -> Iterator[None]:
        self._scopes[id(scope)] = scope
        outer, self._is_in_definition = self._is_in_definition, True
        yield
        self._is_in_definition = outer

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
        is_generic = data_models.has_type_arguments(kind)
        if kind.__module__ == "builtins" or (not is_generic and self._is_a_librarys(kind)):
            self._note(kind.__qualname__)
            return
        if (declared := data_models.members_of(kind)) is None:
            raise _Opaque
        self.docs.append(kind.__doc__)
        home = _globals_of(kind.__module__)
        self._add_annotations(inspect.get_annotations(kind), home)
        members = [(name, each) for name, each in declared.items() if name not in _BOOKKEEPING]
        with self._in_definition(home):
            self._add_all(("class", kind.__qualname__), [kind.__bases__, *sorted(members)])

    def add_code(self, code: CodeType, namespace: _Namespace) -> None:
        """Neither its lines nor its docstring count, though they move its constants and jumps."""
        if not _DYNAMIC_ATTRIBUTES.isdisjoint(code.co_names):
            raise _Opaque
        self.reads_docs |= not {"__doc__", "getdoc"}.isdisjoint(code.co_names)
        if not _EVALUATORS.isdisjoint(code.co_names):
            self._add_names_in_text(code, namespace)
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

    def _add_names_in_text(self, code: CodeType, namespace: _Namespace) -> None:
        """pandas, numexpr and DuckDB look an expression's words up in their caller's globals."""
        self.evaluating.append(namespace)
        text = " ".join(each for each in code.co_consts if isinstance(each, str))
        for name in re.findall(r"\w+", text):
            value = namespace.get(name)
            if name in namespace and not (callable(value) or isinstance(value, JobDefinition)):
                self.named.append((namespace, name))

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


def _globals_of(module: str) -> _Namespace:
    return getattr(sys.modules.get(module), "__dict__", {})


def _is_found_by_name(value: object, name: str) -> bool:
    found: object = sys.modules.get(getattr(value, "__module__", None) or "")
    for part in name.split("."):
        found = getattr(found, part, None)
    return found is value


def _is_native(kind: type) -> bool:
    """Whether it is written in C, so that its objects may have state outside their attributes."""
    return kind.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) != _HEAP_TYPE
