"""What a call could change in an object whose class is a library's.

A table, a generator and a small object of plain values count by their value. A model or a client
has no value that counts: it is large, or holds something compiled, such as a lock or a socket.
"""

import datetime
import io
import math
import pickle
import random
import re
import struct
import threading
from array import array
from collections import OrderedDict, deque
from collections.abc import Iterator
from decimal import Decimal
from enum import Enum
from itertools import count
from operator import attrgetter, itemgetter
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any
from zoneinfo import ZoneInfo

from podreduce.worker.journal.entries import Hasher, TooLarge

SMALL_BYTES = 64 << 10
CONTAINERS = (dict, list, set, frozenset, tuple, deque, bytearray, array)
NOTHING = (tuple, ())  # as a pickler takes it

_SMALL_ROWS = 1000
_TABLE_LIBRARIES = ("pandas", "pyarrow", "polars")
_ONLY_SHOWING = ("tqdm", "rich", "logging")
_PRINTED_WHOLE = (
    *(datetime.date, datetime.time, datetime.timedelta, datetime.timezone, ZoneInfo),
    *(Decimal, PurePath, Enum, count, range, slice, itemgetter, attrgetter),
)
_CODE = (type, FunctionType, BuiltinFunctionType, MethodType, ModuleType)


class LibraryObjects:
    """Remembers, from one look at the variables to the next, which objects are too large."""

    def __init__(self) -> None:
        self.is_first_look = True
        self._large: dict[int, tuple[object, Any]] = {}
        self._earlier_large = self._large
        self._first_seen: dict[int, tuple[object, int]] = {}

    def identity_of(self, value: Any) -> str:
        """What tells an object with no value from another, and is the same in every attempt."""
        if isinstance(value, _CODE):
            line = getattr(getattr(value, "__code__", None), "co_firstlineno", "")
            name = getattr(value, "__qualname__", None) or value.__name__
            return f"{getattr(value, '__module__', '')}.{name}:{line}"
        if self.is_first_look:
            self._first_seen.setdefault(id(value), (value, len(self._first_seen)))
        return f"{type(value).__qualname__}:{self._first_seen.get(id(value), (0, ''))[1]}"

    def begin_later_look(self) -> None:
        self.is_first_look = False
        self._earlier_large, self._large = self._large, {}

    def contents_of(self, value: Any, is_changed: bool) -> Any:
        """Plain values, or None. `is_changed` says that the code visibly changes the object."""
        library = _library_of(value)
        if library in _ONLY_SHOWING:
            return None
        if library == "sqlite3":
            return getattr(getattr(value, "connection", value), "total_changes", None)
        if isinstance(value, io.IOBase):
            is_read = not value.closed and value.readable() and value.seekable()
            return value.tell() if is_read else None
        if (plain := _plain_form(value)) is not None:
            return plain
        is_a_table = library in _TABLE_LIBRARIES and hasattr(type(value), "__len__")
        if is_changed or is_a_generator(value) or (is_a_table and len(value) <= _SMALL_ROWS):
            return _digest_of(value)
        if known := self._large.get(id(value)) or self._earlier_large.get(id(value)):
            self._large[id(value)] = known
            return known[1]
        if not is_a_table and (digest := _digest_if_small(value)):
            return digest
        # A large table that was there before the first call cannot have come from a record.
        digest = _digest_of(value) if is_a_table and not self.is_first_look else None
        self._large[id(value)] = value, digest
        return digest


def is_a_generator(value: object) -> bool:
    is_numpys = type(value).__module__.startswith("numpy.random")
    return is_numpys or type(value) is random.Random or isinstance(value, Iterator)


def items_of(value: Any) -> Any:
    if isinstance(value, OrderedDict):
        return list(OrderedDict.items(value))
    if isinstance(value, dict):
        return dict(dict.items(value))
    return list(value) if isinstance(value, CONTAINERS) else None


def _library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def _plain_form(value: Any) -> Any:
    if isinstance(value, _PRINTED_WHOLE):
        return repr(value)
    if isinstance(value, re.Pattern):
        return value.pattern, value.flags
    if isinstance(value, re.Match):
        return value.string, value.regs
    if isinstance(value, struct.Struct):
        return value.format
    if isinstance(value, threading.Event):
        return value.is_set()
    if _library_of(value) != "numpy":
        return None
    if type(value).__name__ != "ndarray":
        return repr(value) if getattr(value, "shape", None) == () else None
    is_plain = value.flags.forc and value.dtype.kind in "biufc"
    if value.flags.writeable or value.nbytes <= SMALL_BYTES:
        return pickle.PickleBuffer(value) if is_plain else value.tolist()
    return None


def _digest_of(value: Any) -> bytes:
    if _library_of(value) == "polars" and hasattr(value, "shape"):  # its pickle is a whole copy
        rows = value.hash_rows() if hasattr(value, "hash_rows") else value.hash()
        value = rows.implode().hash().item(), repr(value.head(0))
    hasher = Hasher(math.inf)
    pickle.dump(value, hasher, 5)
    return hasher.digest()


def _digest_if_small(value: object) -> bytes | None:
    hasher = Hasher(SMALL_BYTES)
    try:
        _AttributePickler(hasher).dump(value)
    except (TooLarge, _Compiled, RuntimeError, ValueError):  # it is deep, cyclic or in use
        return None
    return hasher.digest()


class _Compiled(Exception):
    """An object has a part that Python cannot look into."""


class _AttributePickler(pickle.Pickler):
    """Runs none of a library's own code for pickling, which may copy a whole model."""

    def __init__(self, file: Hasher) -> None:
        super().__init__(file, 5)
        self.fast = True
        self._seen: dict[int, object] = {}

    def reducer_override(self, value: Any) -> Any:
        if value is tuple:
            return NotImplemented
        if isinstance(value, _CODE) or type(value) is object or id(value) in self._seen:
            return NOTHING
        self._seen[id(value)] = value
        if (plain := _plain_form(value)) is not None:
            return tuple, ([plain],)
        if type(value) is random.Random:
            return tuple, ([hash(value.getstate()[1])],)
        if _is_compiled(value) or len(self._seen) > _SMALL_ROWS:
            raise _Compiled
        return tuple, ([object.__getstate__(value), items_of(value)],)


def _is_compiled(value: object) -> bool:
    if isinstance(value, CONTAINERS):
        return False
    constructors = (vars(kind).get("__new__") for kind in type(value).__mro__[:-1])
    has_attributes = type(value).__dictoffset__ or hasattr(type(value), "__slots__")
    return not has_attributes or any(isinstance(new, BuiltinFunctionType) for new in constructors)
