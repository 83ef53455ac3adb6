"""Running the calls of `mr.concurrent`: in threads, on one event loop, at a bounded rate."""

import asyncio
import decimal
import inspect
import os
import threading
import time
from collections.abc import AsyncIterable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from podreduce.common.spool import Spool

T = TypeVar("T")


class Calls:
    """The threads, the event loop and the rate limit that run one task's concurrent calls."""

    def __init__(
        self, at_once: int, per_second: float | None, new_spool: Callable[[], Spool]
    ) -> None:
        self._new_spool = new_spool
        self._pool = ThreadPoolExecutor(at_once, "map", _round_as, (decimal.getcontext(),))
        self._interval = 1 / per_second if per_second else 0
        # The first call waits too, or a job of many short tasks would pass its rate.
        self._latest = time.monotonic()
        self._lock = threading.Lock()

    def start(self, work: Callable[[], T]) -> Future[T]:
        return self._pool.submit(work)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Waits its turn. An `async def` runs to its end, beside the other calls."""
        with self._lock:
            self._latest = end_round = max(self._latest + self._interval, time.monotonic())
        time.sleep(max(0, end_round - time.monotonic()))
        result = function(*arguments)
        if inspect.isawaitable(result) or isinstance(result, AsyncIterable):
            with self._lock:
                loop = _event_loop(os.getpid())
            return asyncio.run_coroutine_threadsafe(self._awaited(result), loop).result()
        return result

    async def _awaited(self, result: Any) -> Any:
        if not isinstance(result, AsyncIterable):
            return await result
        pairs = self._new_spool()
        async for pair in result:
            pairs.add(pair)
        return iter(pairs)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


def _round_as(context: decimal.Context) -> None:
    """A new thread would start from Python's default."""
    decimal.setcontext(context.copy())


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
