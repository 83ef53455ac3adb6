"""Keeping a slow cluster or store from holding up a page."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

WAIT_SECONDS = 2.0
_OVERDUE_SECONDS = 15

T = TypeVar("T")


class SlowRead(Generic[T]):
    """A read that runs in a daemon thread, one call at a time, so that callers can give up."""

    def __init__(self, read: Callable[[], T]) -> None:
        self._read = read
        self._lock = threading.Lock()
        self._began = 0.0
        self._current: Future[T] | None = None
        self._previous: Future[T] | None = None

    def result(self) -> T:
        """Starts a read unless one is running, and waits briefly for it.

        If it is not ready, the previous read's outcome is used. Raises `TimeoutError` if there is
        none, or if the running read is long overdue.
        """
        with self._lock:
            if self._current is None or self._current.done():
                self._previous, self._current = self._current, Future()
                self._began = time.monotonic()
                threading.Thread(target=self._run, args=[self._current], daemon=True).start()
            previous, current = self._previous, self._current
        is_ready = wait([current], WAIT_SECONDS).done
        if previous and not is_ready and time.monotonic() < self._began + _OVERDUE_SECONDS:
            return previous.result()
        return current.result(timeout=0)

    def _run(self, future: Future[T]) -> None:
        try:
            future.set_result(self._read())
        except Exception as error:
            future.set_exception(error)
