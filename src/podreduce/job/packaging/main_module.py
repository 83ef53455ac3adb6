"""Carrying to the tasks what loading the job's file would not give them.

That is functions that no file defines at its top level, and globals that the caller has changed.
"""

import io
import os
import sys
from collections.abc import Sequence
from pathlib import PosixPath
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from podreduce.errors import JobError, LimitExceeded
from podreduce.job.packaging.annotations import NAMED_TYPES, readable_annotations, reduce_annotation
from podreduce.job.packaging.caller import Caller
from podreduce.job.packaging.loading import cached_again, find_in_job_file
from podreduce.job.packaging.notebook_cells import SourceCollector, code_in_file
from podreduce.job.packaging.reach import DEFAULTS, CachedFunction, Reach
from podreduce.job.packaging.sources import file_of, root_of_module
from podreduce.job.step import Step

_MOST_BYTES = 256 << 20


class Pickled(NamedTuple):
    """The values that travel to the tasks, as one pickle."""

    data: bytes
    has_bytecode: bool
    modules: set[str]  # that it refers to


def carried(caller: Caller, steps: Sequence[Step] | None) -> Pickled | None:
    """The changed globals, the steps and their source. None if there is nothing to carry."""
    changed = []
    for (owner, name), value in sorted(caller.changed_values().items(), key=_by_name):
        try:
            pickled(caller, value)
        except Exception as error:  # a value's own methods may raise anything
            if caller.must_carry(owner, name, value):
                raise _refusal(name, error) from None
        else:
            changed.append((owner, name, value))
    return _with_blame(caller, (changed, steps)) if changed or steps else None


def holds_changes(caller: Caller) -> bool:
    """Whether the steps must travel, because of what the caller has put into them."""
    held = caller.handled_steps()
    try:
        pickled(caller, held)
    except Exception:
        return any(map(caller.has_altered, held))
    return bool(held)


def pickled(caller: Caller, value: object) -> Pickled:
    pickler = _Pickler(buffer := _BoundedBuffer(), caller)
    pickler.dump(value)
    pickler.dump(pickler.cells.sources)
    return Pickled(buffer.getvalue(), pickler.has_bytecode, pickler.modules)


def _with_blame(caller: Caller, value: object) -> Pickled:
    try:
        return pickled(caller, value)
    except Exception as error:
        # What holds code, such as a method or an instance, fails for a global that the code uses.
        for (_, name), each in sorted(caller.job.values.items(), key=_holds_code):
            try:
                pickled(caller, each)
            except Exception as own_error:
                if not name.startswith("__") or name in DEFAULTS:
                    raise _refusal(name, own_error) from None
        raise _refusal(None, error) from None


def _holds_code(item: tuple[object, object]) -> bool:
    (reach := Reach()).add(item[1])
    return bool(reach.values)


def _by_name(item: tuple[tuple[Any, str], object]) -> tuple[str, str]:
    return item[0][0].__name__, item[0][1]


def _refusal(name: str | None, error: Exception) -> JobError:
    what = f"the global `{name}`" if name else "a value"
    return JobError(
        "CodeError",
        f"The job's functions use {what}, which cannot be sent to the tasks ({error}). Make it "
        "inside a function with @functools.cache, or at the top level of a file.",
    )


class _BoundedBuffer(io.BytesIO):
    def write(self, data: Any, /) -> int:
        if self.tell() + memoryview(data).nbytes > _MOST_BYTES:
            raise LimitExceeded(f"it takes more than {_MOST_BYTES >> 20} MiB")
        return super().write(data)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle copies all of a script's functions. Here, those that its file gives are named."""

    def __init__(self, file: io.BytesIO, caller: Caller) -> None:
        super().__init__(file, protocol=5)
        self.has_bytecode = False
        self.modules: set[str] = set()
        self.cells = SourceCollector()
        main = sys.modules["__main__"]
        self._main = main if file_of(main) else None
        self._top_level = {
            id(value): name
            for name, value in (vars(main).items() if self._main else ())
            if _is_known_by_name(value) and not caller.has_assigned(name)
        }
        path = file_of(main)
        self._root = f"{root_of_module(main, path)}{os.sep}" if path else None

    def persistent_id(self, value: object) -> tuple[Any, ...] | None:
        """A path beside the script is sent in two pieces, so a task can find the file's copy."""
        if self._root and type(value) in (str, PosixPath):
            text = str(value)
            if len(text) > len(self._root) and text.startswith(self._root):
                return type(value), self._root, text.removeprefix(self._root)
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType | CachedFunction | type):
            self.modules.add(getattr(value, "__module__", None) or "")
        elif isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        elif isinstance(value, CodeType):
            self.has_bytecode = True
            if file := self.cells.add(value):
                return code_in_file, (file, *self.dispatch_table[CodeType](value))
        if id(value) in self._top_level or (self._main and value is self._main):
            return find_in_job_file, (self._top_level.get(id(value)),)
        if isinstance(value, CachedFunction) and not _has_a_name(value):
            return cached_again, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, FunctionType):
            with readable_annotations(value):
                return super().reducer_override(value)
        return reduce_annotation(value) or super().reducer_override(value)


def _is_known_by_name(value: object) -> bool:
    is_code = isinstance(value, (FunctionType, CachedFunction, type, NAMED_TYPES))
    # A bare object is a marker, which would not be itself if it were copied.
    return type(value) is object or (is_code and value.__module__ == "__main__")


def _has_a_name(function: Any) -> bool:
    module = sys.modules.get(function.__module__)
    return function.__module__ != "__main__" and getattr(module, function.__name__, 0) is function
