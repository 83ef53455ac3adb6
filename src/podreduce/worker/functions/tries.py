"""Running one try of `mr.concurrent` to its end, or to its timeout.

An `async def` runs on the process's one event loop, where it can be cancelled. Python cannot stop a
thread, so with a timeout each try runs in a daemon thread, which is left behind if it hangs.
"""

import asyncio
import contextvars
import inspect
import os
import sys
import threading
import traceback
from collections.abc import AsyncIterable, Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache, partial
from itertools import takewhile
from queue import SimpleQueue
from time import monotonic
from types import TracebackType
from typing import Any

from podreduce.common.frames import is_ours
from podreduce.common.spool import Spool
from podreduce.job.attribution import Call
from podreduce.shuffle import checked_pairs

_TICK_SECONDS = 0.2
_loop_lock = threading.Lock()


class Try:
    """One run of a function, which leaves its pairs in `pairs`."""

    def __init__(self, function: Callable[[], Any], pairs: Spool, held: Call) -> None:
        self._function, self._pairs, self._held = function, pairs, held
        self._is_abandoned = False
        self._on_the_loop: Future[Any] | None = None

    def run(self) -> None:
        result = self._function()
        if inspect.isawaitable(result) or isinstance(result, AsyncIterable):
            with _loop_lock:
                loop = _event_loop(os.getpid())
            self._on_the_loop = asyncio.run_coroutine_threadsafe(self._awaited(result), loop)
            if self._is_abandoned:
                self._on_the_loop.cancel()
            result = self._on_the_loop.result()
        for pair in checked_pairs(result, "map"):
            if self._is_abandoned:
                return
            self._pairs.add(pair)

    async def _awaited(self, result: Any) -> Any:
        if not isinstance(result, AsyncIterable):
            return await result
        async for pair in result:
            if self._is_abandoned:
                break
            self._pairs.add(*checked_pairs([pair], "map"))
        return None

    def abandon(self) -> None:
        """What it counts from now on is never released, and `mr.emit` raises in it."""
        self._is_abandoned = True
        with self._held.lock:
            self._held.emitted = None
        if self._on_the_loop:
            self._on_the_loop.cancel()

    def stack_in(self, thread: threading.Thread) -> TracebackType | None:
        """Where the function is now, for the message."""
        trace, frame = None, sys._current_frames().get(thread.ident or 0)
        if frame and not self._on_the_loop:
            levels = traceback.walk_stack(frame)
            for each, line in takewhile(lambda at: not is_ours(at[0].f_code.co_filename), levels):
                trace = TracebackType(trace, each, each.f_lasti, line)
        return trace


class _Daemon(threading.Thread):
    """A thread that runs tries until it is given None. Their thread-local clients stay usable."""

    def __init__(self) -> None:
        super().__init__(name="map", daemon=True)
        self.work = SimpleQueue[tuple[Callable[[], None], Future[None]] | None]()
        contextvars.Context().run(self.start)  # or it would belong to the call that needed it first

    def run(self) -> None:
        for function, future in iter(self.work.get, None):
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)


class Timeout:
    """Runs tries for at most `seconds` each. Until then they are no stall, so it calls `tick`."""

    def __init__(self, seconds: float, tick: Callable[[], None]) -> None:
        self._seconds, self._tick = seconds, tick
        self._idle: list[_Daemon] = []
        self._lock = threading.Lock()
        self._is_closed = False

    def run(self, one_try: Try) -> None:
        with self._lock:
            thread = self._idle.pop() if self._idle else _Daemon()
        future, deadline = Future[None](), monotonic() + self._seconds
        thread.work.put((partial(contextvars.copy_context().run, one_try.run), future))
        while not wait([future], max(0, min(_TICK_SECONDS, deadline - monotonic()))).done:
            self._tick()
            if monotonic() >= deadline:
                stack = one_try.stack_in(thread)
                one_try.abandon()
                thread.work.put(None)
                message = f"the call did not end within its timeout of {self._seconds:g} s"
                raise TimeoutError(message).with_traceback(stack)
        with self._lock:
            self._idle.append(thread)
        if self._is_closed:
            self.close()
        future.result()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            while self._idle:
                self._idle.pop().work.put(None)


@cache
def _event_loop(process: int) -> asyncio.AbstractEventLoop:
    """One for each process, so that a client that a function has cached stays usable."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=_keep_running, args=[loop], daemon=True).start()
    return loop


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    """asyncio stops a loop at `sys.exit`, before it tells whoever waits for that call."""
    while True:
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
