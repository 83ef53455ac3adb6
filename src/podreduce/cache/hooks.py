"""Hearing of what Python reads that is no file: variables, params, and modules and classes by name.

Each is noted in the tracer's log, so that forked processes need no other way to report theirs.
"""

import importlib
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, all_suffixes
from types import FrameType
from typing import Any

from podreduce.cache.own_code import OwnCode
from podreduce.cache.uses import Kind, Use
from podreduce.common import tracer
from podreduce.common.pickling import FOUND_CLASS
from podreduce.job import runtime

Statement = tuple[str, int]  # the file and the line, at the top level of a user's module

# These go through all variables only to find their own, which change no result.
_SEARCHERS = ("urllib.request", "tqdm.utils")
_PASSING_ON = ("os", "collections.abc", "_collections_abc", __name__)
_EVENTS = frozenset(("open", "pickle.find_class", "socket.connect", "ctypes.dlsym", FOUND_CLASS))
# ctypes finds these in the C library itself, and so passes the tracer by.
_TRACED_FUNCTIONS = re.compile("f?open(at|dir)?(64)?|l?stat(x|64)?|access|getenv")

_listener: "PythonReads | None" = None


class PythonReads:
    """Listens to one attempt. `import_path` is the one that the job was started with."""

    def __init__(
        self, log: tracer.Log, code: OwnCode, folder: str, import_path: Sequence[str]
    ) -> None:
        self._log, self._code, self._folder, self._import_path = log, code, folder, import_path
        self._is_loading = False
        self._noted: set[tuple[Kind, str]] = set()
        # Which statements have read each param or variable, or opened each path.
        self._readers = defaultdict[str, set[Statement | None]](set)

    @contextmanager
    def listening(self, is_loading: bool) -> Iterator[None]:
        global _listener
        _install()
        self._is_loading = is_loading
        self._noted.clear()
        earlier, _listener = _listener, self
        try:
            with runtime.watching_params(self.on_param):
                yield
        finally:
            _listener = earlier

    def readers_of(self, use: Use) -> set[Statement | None]:
        """The statements that have read it while the job was loaded. None is any other code."""
        if use.kind in ("file", "status", "shipped"):
            names = [os.path.join(self._folder, use.subject)]
        else:
            names = [f"{use.kind}:{use.subject}", f"{use.kind}s:"]
        return {each for name in names for each in self._readers.get(name, ())} or {None}

    def note(self, kind: Kind, subject: str = "") -> None:
        if self._is_loading:
            self._readers[f"{kind}:{subject}"].add(self._statement())
        if (kind, subject) not in self._noted and "\0" not in subject:
            self._noted.add((kind, subject))
            self._log.note(f"{kind}:{subject}")

    def _statement(self) -> Statement | None:
        for frame in _frames():
            if _module_of(frame) == "podreduce.job.packaging.loading":
                break
            file = frame.f_code.co_filename
            if frame.f_code.co_name == "<module>" and file[0] != "<":
                with tracer.paused:
                    return (file, frame.f_lineno) if self._code.is_own(file) else None
        return None

    def on_param(self, name: str | None) -> None:
        """None means all of them, here and for variables."""
        self.note("params" if name is None else "param", name or "")

    def on_variable(self, name: str | None) -> None:
        readers = (each for each in map(_module_of, _frames()) if each not in _PASSING_ON)
        if not tracer.is_paused() and next(readers, "") not in _SEARCHERS:
            self.note("variables" if name is None else "variable", name or "")

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if isinstance(path := arguments[0], str | os.PathLike):
                self._on_open(os.fsdecode(path))
        elif event == "pickle.find_class":
            self.on_look_up(*arguments)
        elif event == "ctypes.dlsym":
            library, name = arguments
            if _TRACED_FUNCTIONS.fullmatch(str(name)) and "libc." in str(library):
                self._log.note(f"{name} in ctypes", tracer.HIDDEN)
        elif event == FOUND_CLASS:
            self.note("code")
        elif not any(_module_of(frame).startswith("podreduce.storage") for frame in _frames()):
            self.note("network")

    def _on_open(self, path: str) -> None:
        """The tracer sees the file. This only tells which code has opened it."""
        if self._is_loading:
            self._readers[os.path.abspath(path)].add(self._statement())
        elif path.endswith(".py") and (path := os.path.abspath(path)) in self._code.files:
            is_for_a_traceback = "linecache" in map(_module_of, _frames())
            if not is_for_a_traceback:
                self.note("shipped", path.removeprefix(f"{self._folder}/"))

    def on_import(self, name: str, folders: Sequence[str] | None, is_found: bool) -> None:
        if self._is_loading or name.partition(".")[0] in sys.stdlib_module_names:
            return
        if folders is None:
            self.note("module", name)
            folders = [each for each in sys.path if each not in self._import_path]
        # In folders that a plan does not know, the tracer notes where the module might appear.
        for folder in () if is_found else folders:
            for suffix in ("", *all_suffixes()):
                os.access(os.path.join(folder, name.rpartition(".")[2] + suffix), os.F_OK)

    def on_look_up(self, module: str, name: str = "") -> None:
        """By pickle or importlib. A module that is not loaded yet has its file recorded."""
        if module in self._code.names:
            is_class = isinstance(vars(sys.modules[module]).get(name.partition(".")[0]), type)
            self.note("classes" if is_class else "code")


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS and _listener and not tracer.is_paused():
        _listener.on_event(event, arguments)


class _Environ(os._Environ):  # type: ignore[type-arg]
    def __getitem__(self, name: Any) -> Any:
        if _listener and isinstance(name, str | bytes):
            _listener.on_variable(os.fsdecode(name))
        return super().__getitem__(name)

    def __iter__(self) -> Iterator[Any]:
        if _listener:
            _listener.on_variable(None)
        return super().__iter__()


@cache
def _install() -> None:
    """For good, since an audit hook cannot be removed."""
    sys.addaudithook(_audit)
    os.environ.__class__ = os.environb.__class__ = _Environ
    # `import_module` raises no event, and libraries hold it under names of their own.
    machinery = vars(importlib)["_bootstrap"]
    plain_import, plain_find = machinery._gcd_import, PathFinder.find_spec

    def heard_import(name: str, *rest: Any, **named: Any) -> Any:
        if _listener:
            _listener.on_look_up(name)
        return plain_import(name, *rest, **named)

    def heard_find(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # It lists whole folders, and would make a result depend on every name in them.
        with tracer.paused:
            spec = plain_find(name, path, target)
        if _listener and not tracer.is_paused():
            _listener.on_import(name, path, spec is not None)
        return spec

    machinery._gcd_import = heard_import
    PathFinder.find_spec = staticmethod(heard_find)  # type: ignore[method-assign, assignment]
