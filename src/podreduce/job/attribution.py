"""Which call of a user's function a thread is working for.

What a call counts and emits is held back when the call may be tried again or skipped, and when
calls overlap. Work that the call hands to other threads must be held with it. Python passes no
context to a thread or an executor, so `following_threads` does that while a task runs.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from podreduce.common.spool import Spool


class Call:
    """What one call has counted and emitted. With no spool, the call may not emit."""

    def __init__(self, emitted: Spool | None) -> None:
        self.counts: dict[str, int] = {}
        self.emitted = emitted
        self.lock = threading.Lock()
        self.is_running = True
        self.is_released = False  # all that it held has taken effect, so it holds no more


@dataclass
class Overlap:
    """What has happened while several calls ran at once."""

    task_thread: int = field(default_factory=threading.get_ident)
    has_shared_thread: bool = False  # one that served no single call has counted or emitted
    has_failed_call: bool = False


_own_call: ContextVar[Call | None] = ContextVar("own call", default=None)
_starter: ContextVar[Call | None] = ContextVar("call that started the thread", default=None)
_lone_call: Call | None = None
_overlap: Overlap | None = None


def current_call() -> Call | None:
    if (call := _own_call.get()) and not call.is_released:
        return call
    # A thread that outlives the call that started it is shared, as a cached pool's threads are.
    if (call := _starter.get()) and call.is_running:
        return call
    if _overlap and threading.get_ident() != _overlap.task_thread:
        _overlap.has_shared_thread = True
    return _lone_call


@contextmanager
def running(call: Call, *, is_alone: bool) -> Iterator[Call]:
    """While no other call runs, every thread of the process works for this one."""
    global _lone_call
    earlier, token = _lone_call, _own_call.set(call)
    if is_alone:
        _lone_call = call
    try:
        yield call
    except BaseException:
        if _overlap:
            _overlap.has_failed_call = True
        raise
    finally:
        call.is_running = False
        _own_call.reset(token)
        if is_alone:
            _lone_call = earlier


@contextmanager
def overlapping() -> Iterator[Overlap]:
    global _overlap
    _overlap = Overlap()
    try:
        yield _overlap
    finally:
        _overlap = None


@contextmanager
def following_threads() -> Iterator[None]:
    """Tells each new thread, and each function given to a thread pool, whom it works for."""
    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start_for_call(thread: threading.Thread) -> None:
        if call := _own_call.get() or _starter.get():
            thread.run = _bound(thread.run, None, call)  # type: ignore[method-assign]
        start(thread)

    def submit_for_call(
        pool: ThreadPoolExecutor, function: Callable[..., Any], /, *arguments: Any, **named: Any
    ) -> Future[Any]:
        return submit(pool, _bound(function, _own_call.get(), _starter.get()), *arguments, **named)

    threading.Thread.start = start_for_call  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit_for_call  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        threading.Thread.start = start  # type: ignore[method-assign]
        ThreadPoolExecutor.submit = submit  # type: ignore[method-assign]


def _bound(
    function: Callable[..., Any], own_call: Call | None, starter: Call | None
) -> Callable[..., Any]:
    def bound(*arguments: Any, **named: Any) -> Any:
        _own_call.set(own_call)
        _starter.set(starter)
        return function(*arguments, **named)

    return bound
