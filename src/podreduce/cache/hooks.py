"""Hearing of what Python reads: through audit events, the environment, imports and the params."""

import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any, Protocol

from podreduce.common.pickling import FOUND_CLASS
from podreduce.job import runtime


class Listener(Protocol):
    """Whatever is told of each thing that Python reads."""

    def on_param(self, name: str | None) -> None: ...
    def on_variable(self, name: str | None) -> None: ...
    def on_file(self, path: str, flags: int = ...) -> None: ...
    def on_status(self, path: str) -> None: ...
    def on_folder(self, path: str) -> None: ...
    def on_import(self, name: str) -> None: ...
    def on_look_up(self, module: str, name: str = ...) -> None: ...
    def on_unnamed_class(self) -> None: ...
    def on_connection(self) -> None: ...
    def on_program(self, arguments: Sequence[str], folder: str | None) -> None: ...


# These start programs without an event, and are imported just before they do.
_SPAWNERS = ("multiprocessing.popen_spawn_posix", "multiprocessing.popen_forkserver")

_listener: Listener | None = None
_is_busy = threading.local()  # what a listener reads itself is not heard


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    global _listener
    _install()
    earlier, _listener = _listener, listener
    try:
        with runtime.watching_params(lambda name: _tell("on_param", name)):
            yield
    finally:
        _listener = earlier


def listen_for_good(listener: Listener) -> None:
    global _listener
    _install()
    _listener = listener


def _tell(method: str, *arguments: Any) -> None:
    if _listener and not getattr(_is_busy, "now", False):
        _is_busy.now = True
        try:
            getattr(_listener, method)(*arguments)
        finally:
            _is_busy.now = False


def _is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def _file(path: Any, flags: int = os.O_RDONLY) -> None:
    if _is_path(path):
        _tell("on_file", os.fsdecode(path), flags)


def _folder(path: Any) -> None:
    is_by_an_import = sys._getframe(2).f_code.co_filename.startswith("<frozen importlib")
    if (path is None or _is_path(path)) and not is_by_an_import:
        _tell("on_folder", os.fsdecode(path or "."))


def _program(program: Any, arguments: Any, folder: Any = None) -> None:
    words = [program, *([arguments] if _is_path(arguments) else arguments or ())]
    _tell(
        "on_program",
        list(map(os.fsdecode, filter(_is_path, words))),
        folder and os.fsdecode(folder),
    )


_EVENTS: dict[str, Callable[..., None]] = {
    "open": lambda path, mode, flags: _file(path, flags),
    "import": lambda name, file, *_: _file(file),  # of a compiled module
    "ctypes.dlopen": _file,
    "sqlite3.connect": _file,
    "os.mkdir": lambda path, *_: _file(path, os.O_EXCL),
    "os.listdir": _folder,
    "os.scandir": _folder,
    "pickle.find_class": lambda module, name: _tell("on_look_up", module, name),
    FOUND_CLASS: lambda: _tell("on_unnamed_class"),
    "socket.connect": lambda *_: _tell("on_connection"),
    "subprocess.Popen": lambda program, arguments, folder, _: _program(program, arguments, folder),
    "os.system": lambda command: _program(None, command),
    "os.exec": lambda program, arguments, _: _program(program, arguments),
    "os.posix_spawn": lambda program, arguments, _: _program(program, arguments),
}


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS and _listener:
        _EVENTS[event](*arguments)


class _Environ(os._Environ):  # type: ignore[type-arg]
    def __getitem__(self, name: Any) -> Any:
        if isinstance(name, str | bytes):
            _tell("on_variable", os.fsdecode(name))
        return super().__getitem__(name)

    def __iter__(self) -> Iterator[Any]:
        _tell("on_variable", None)
        return super().__iter__()


class _Finder:
    """Finds nothing, but is asked first."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if path is None:
            _tell("on_import", name)
        elif name in _SPAWNERS:
            _tell("on_program", [sys.executable, name], None)


def _hearing_status(plain: Callable[..., os.stat_result]) -> Any:
    """`os.stat` raises no event, and `exists`, `getsize` and `realpath` rest on it."""

    @wraps(plain)
    def heard(path: Any, **options: Any) -> os.stat_result:
        if _listener and _is_path(path) and options.get("dir_fd") is None:
            _tell("on_status", os.fsdecode(path))
        return plain(path, **options)

    heard.__module__ = "os"  # where pickle will find it
    for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if plain in able:
            able.add(heard)
    return heard


@cache
def _install() -> None:
    """For good, since an audit hook cannot be removed."""
    sys.addaudithook(_audit)
    os.stat, os.lstat = _hearing_status(os.stat), _hearing_status(os.lstat)
    os.environ.__class__ = os.environb.__class__ = _Environ
    sys.meta_path.insert(0, _Finder)
    # `import_module` raises no event, and libraries hold it under names of their own.
    machinery = vars(importlib)["_bootstrap"]
    plain_import = machinery._gcd_import

    def heard_import(name: str, *rest: Any, **named: Any) -> Any:
        _tell("on_look_up", name)
        return plain_import(name, *rest, **named)

    machinery._gcd_import = heard_import
