"""Waiting for a pipe, a child's end or a request to stop, whichever comes first."""

import os
import select
import signal
import time


class Wakeups:
    """Turns SIGCHLD and SIGTERM into something that `select` can wait for."""

    def __init__(self) -> None:
        self.terminated = False
        self._readable, writable = os.pipe()
        os.set_blocking(writable, False)
        signal.set_wakeup_fd(writable, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, self._on_terminate)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})

    def _on_terminate(self, *_: object) -> None:
        self.terminated = True

    def wait(self, descriptor: int, seconds: float | None) -> bool:
        """Returns True if `descriptor` can be read."""
        ready, _, _ = select.select([descriptor, self._readable], [], [], seconds)
        if self._readable in ready:
            os.read(self._readable, 4096)
        return descriptor in ready


class Timer:
    """Tells a loop that wakes often when it is time for something that it does now and then."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._due = time.monotonic() + seconds

    def is_due(self) -> bool:
        if is_due := (now := time.monotonic()) >= self._due:
            self._due = now + self._seconds
        return is_due
