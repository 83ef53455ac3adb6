"""Slowing a whole task down when the store says that it gets too many requests."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_MOST_AT_ONCE = 32
_PAUSE_SECONDS = 0.05


class Throttle:
    """A limit on concurrent requests. As in TCP, it halves at a refusal and then grows slowly."""

    def __init__(self) -> None:
        self.limit: float = _MOST_AT_ONCE
        self._in_flight = 0
        self._quiet_until = 0.0
        self._changed = threading.Condition()

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._in_flight < int(self.limit))
            self._in_flight += 1
        try:
            if (pause := self._quiet_until - time.monotonic()) > 0:
                time.sleep(pause)
            yield
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify(2)  # the limit may have grown too

    def note_answer(self, status: int) -> None:
        """Adjusts the limit. Call it inside the request's `turn`."""
        with self._changed:
            if status in (429, 503):
                self.limit = max(1, min(self.limit, self._in_flight) / 2)
                self._quiet_until = time.monotonic() + _PAUSE_SECONDS
            else:
                self.limit = min(_MOST_AT_ONCE, self.limit + 1 / (4 * self.limit))
