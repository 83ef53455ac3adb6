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
    """Runs one read at a time, in a thread that never keeps the program from ending."""

    def __init__(self, read: Callable[[], T]) -> None:
        self._read = read
        self._lock = threading.Lock()
        self._began = 0.0
        self._current: Future[T] | None = None
        self._previous: Future[T] | None = None

    def result(self) -> T:
        """A new read's outcome if it comes soon, or else the last one's, or `TimeoutError`."""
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
