"""Python's side of the file tracer, whose own code is in `native/`.

The tracer is a library that is preloaded into a worker, and inherited by its child processes. It
appends a record to a log for each path that they hand to the C library, whether Python, a compiled
library or another program does so. A path is noted once, just before its first use.

A record is a letter for its event, the path's version, a tab, the path and a zero byte. The version
is the mode, size and two times that `stat` gave, and is empty if the path did not exist.
"""

import mmap
import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Any, NamedTuple

# Events whose subject is a path.
READ, EXAMINED, LISTED, RESOLVED = "r", "s", "d", "l"
CREATED = "c"  # unless it existed
REPLACED = "w"
# Events whose subject is a name.
VARIABLE = "v"
STARTING, NOT_STARTED, STARTED = "x", "n", "h"
HIDDEN = "u"  # something whose reads do not pass the tracer
NOTE = "p"  # from `Log.note`

_LOG_VARIABLE = "PODREDUCE_TRACE_LOG"
_LIBRARY = os.path.join(os.path.dirname(__file__), f"libtracer{EXTENSION_SUFFIXES[0]}")


class Record(NamedTuple):
    """One entry of the log."""

    event: str
    version: str
    subject: str


class _Thread(threading.local):
    pauses = 0


_thread = _Thread()
_tracing: Any = None  # the library, while it is on


def preloading(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The variable that loads the tracer into a new process, if this system has a tracer."""
    others = environment.get("LD_PRELOAD", "")
    if not os.path.exists(_LIBRARY) or _library_path() in others:
        return {}
    return {"LD_PRELOAD": f"{others}:{_library_path()}".lstrip(":")}


@cache
def _library_path() -> str:
    """LD_PRELOAD splits at spaces and colons, so a path that has one is given by a descriptor."""
    if not re.search(r"[\s:]", _LIBRARY):
        return _LIBRARY
    os.set_inheritable(descriptor := os.open(_LIBRARY, os.O_RDONLY), True)
    return f"/proc/{os.getpid()}/fd/{descriptor}"


@cache
def loaded_library() -> Any:
    """None unless the tracer was preloaded into this process."""
    if not os.path.exists(_LIBRARY):
        return None
    import ctypes

    process = ctypes.PyDLL(None)
    return process if hasattr(process, "podreduce_start") else None


class _Paused:
    """Inside it, nothing that this thread does is noted. It is for podreduce's own reads."""

    def __enter__(self) -> None:
        self._change(1)

    def __exit__(self, *_: object) -> None:
        self._change(-1)

    def _change(self, by: int) -> None:
        _thread.pauses += by
        if _tracing:
            _tracing.podreduce_pause(_thread.pauses)


paused = _Paused()


def is_paused() -> bool:
    return _thread.pauses > 0


class Log:
    """The log of one attempt. Without the tracer, it holds only what `note` adds."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._read_to = 0
        with open(path, "wb"):
            self.is_whole = True  # the tracer removes a log that it could not write to

    @contextmanager
    def tracing(self) -> Iterator[None]:
        global _tracing
        if not (library := loaded_library()):
            yield
            return
        _tracing = library
        # `os.system` passes on the C library's environment, of which `os.environ` is only a copy.
        variables = {**preloading(), _LOG_VARIABLE: self._path}
        for name, value in variables.items():
            os.putenv(name, value)
        library.podreduce_start(os.fsencode(self._path), os.fsencode(_library_path()))
        try:
            yield
        finally:
            library.podreduce_note_libraries()
            library.podreduce_stop()
            for name in variables:
                os.putenv(name, os.environ[name]) if name in os.environ else os.unsetenv(name)

    def note(self, subject: str, event: str = NOTE) -> None:
        """Works in forked processes too."""
        with paused, suppress(FileNotFoundError):
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)
            try:
                os.write(descriptor, os.fsencode(f"{event}\t{subject}\0"))
            finally:
                os.close(descriptor)

    def has_news(self) -> bool:
        return self._size() > self._read_to

    def _size(self) -> int:
        try:
            return os.stat(self._path).st_size
        except FileNotFoundError:
            self.is_whole = False
            return 0

    @contextmanager
    def new_records(self) -> Iterator["Records"]:
        """Those that have come since the last call."""
        if (size := self._size()) <= self._read_to:
            yield Records(b"", 0, 0)
            return
        with (
            open(self._path, "rb") as file,
            mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ) as data,
        ):
            start, self._read_to = self._read_to, data.rfind(b"\0") + 1
            yield Records(data, start, self._read_to)


class Records:
    """A stretch of the log, which may be too long to hold in memory."""

    def __init__(self, data: bytes | mmap.mmap, start: int, end: int) -> None:
        self._data, self._start, self._end = data, start, end

    def __iter__(self) -> Iterator[Record]:
        start = self._start
        while start < self._end:
            end = self._data.rfind(b"\0", start, min(start + (1 << 20), self._end))
            for line in os.fsdecode(self._data[start:end]).split("\0"):
                head, _, subject = line.partition("\t")
                yield Record(head[:1], head[1:], subject)
            start = end + 1


def version_of(path: str) -> str:
    """As a record would have it now."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{status.st_mode} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
