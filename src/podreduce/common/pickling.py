"""Pickling values whose class pickle cannot find by its name, as one from a notebook or a function.

A class that loading the job has made exists in every task, so a pickle only refers to it. Any other
is made while a task runs, and travels whole.
"""

import gc
import io
import os
import pickle
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

# An audit event. It tells the cache that a result depends on a class that it cannot name.
FOUND_CLASS = "podreduce.find_class"

_Signature = tuple[str, ...]
_Reduced = tuple[Callable[..., type], tuple[Any, ...]]

_loaded: dict[_Signature, list[type]] = {}  # a function that is called twice makes namesakes
_references: WeakKeyDictionary[type, _Reduced] = WeakKeyDictionary()
_by_token: WeakValueDictionary[bytes, type] = WeakValueDictionary()


def dumps(value: Any) -> bytes:
    with suppress(pickle.PicklingError, AttributeError):
        return pickle.dumps(value, 5)
    Pickler(buffer := io.BytesIO(), 5).dump(value)
    return buffer.getvalue()


@contextmanager
def noting_classes(is_own: Callable[[str], bool]) -> Iterator[None]:
    """Registers the classes without an importable name that are made while the job is loaded.

    `is_own` says whether a module, given by name, belongs to the job.
    """
    before = _all_classes()
    yield

    def made() -> dict[_Signature, list[type]]:
        found = defaultdict(list)
        for identity, kind in _all_classes().items():
            if identity not in before and not _has_a_name(kind) and is_own(_module_of(kind)):
                found[_signature(kind)].append(kind)
        return found

    found = made()
    if any(len(kinds) > 1 for kinds in found.values()):
        found.clear()
        gc.collect()  # a namesake that is garbage would count in some tasks and not in others
        found = made()
    for signature, kinds in found.items():
        _loaded[signature] = kinds
        for number, kind in enumerate(kinds):
            _references[kind] = _loaded_class, (signature, number, len(kinds))


def _all_classes() -> dict[int, type]:
    """Every class by its `id`. Those with the same base are in order of creation."""
    found: list[type] = [object]
    for kind in found:
        found += type.__subclasses__(kind)
    return dict(zip(map(id, found), found, strict=True))


def _module_of(kind: type) -> str:
    """The name of the class's module. A compiled class may have none, or one that is no string."""
    return str(getattr(kind, "__module__", ""))


def _has_a_name(kind: type) -> bool:
    found: object = sys.modules.get(_module_of(kind))
    for name in kind.__qualname__.split("."):
        found = getattr(found, "__dict__", {}).get(name)
    return found is kind


def _signature(kind: type) -> _Signature:
    fields = (vars(kind).get(name, ()) for name in ("_fields", "__slots__"))
    return kind.__qualname__, *(str(name) for each in fields for name in each)


class Pickler(pickle.Pickler):
    """A pickler that also takes the classes that have no name to be found by."""

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, type) or value.__module__ == "builtins" or _has_a_name(value):
            return NotImplemented
        if value not in _references:
            import cloudpickle

            _by_token[token := os.urandom(16)] = value
            _references[value] = _sent_class, (token, cloudpickle.dumps(value))
        elif len(_loaded.get(_signature(value), ())) > 1:  # its number depends on other code
            sys.audit(FOUND_CLASS)
        return _references[value]


def _loaded_class(signature: _Signature, number: int, count: int) -> type:
    sys.audit(FOUND_CLASS)
    if len(kinds := _loaded.get(signature, [])) != count:
        raise pickle.UnpicklingError(
            f"a value has the class {signature[0]}, which this task did not make as the one before "
            "it did; define the class at the top level of a file"
        )
    return kinds[number]


def _sent_class(token: bytes, pickled: bytes) -> type:
    """Unpickles a class once. In the process that made it, that would replace its methods."""
    if (kind := _by_token.get(token)) is None:
        kind = _by_token[token] = pickle.loads(pickled)
        _references[kind] = _sent_class, (token, pickled)
    return kind
