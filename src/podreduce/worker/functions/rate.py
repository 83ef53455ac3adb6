"""Spacing the calls of `mr.concurrent`, so that the job keeps to `per_second`."""

import math
import threading
from collections.abc import Callable
from time import monotonic, time

from podreduce.worker.functions.rate_claims import ClaimKeeper, RateClaim, Share

# Calls reach a service less evenly than they start, and it must still count no more than the rate.
_USED = 0.96
_CATCH_UP_SECONDS = 0.01  # a thread wakes late, which would cost a high rate much of its calls
_LOOK_SECONDS = 0.02
_WHOLE = Share(0, 1)


class RateLimit:
    """One attempt's turns to start a call. With no claim, it has the whole rate.

    `pause(seconds)` does the waiting, and may raise to end it.
    """

    def __init__(
        self, per_second: float, claim: RateClaim | None, pause: Callable[[float], None]
    ) -> None:
        self._spacing = 1 / (per_second * _USED)  # between two calls of the job
        self._keeper = ClaimKeeper(claim) if claim else None
        self._pause = pause
        self._lock = threading.Lock()  # held by the call whose turn is next
        self._waiting: set[int] = set()  # that thread, and those behind it
        self._share: Share | None = None
        self._began, self._next, self._latest = monotonic(), 0.0, -math.inf
        self._waited = 0.0

    @property
    def is_bottleneck(self) -> bool:
        """Whether some call was waiting for its turn most of the time."""
        return 2 * self._waited > monotonic() - self._began

    def wait_for_turn(self) -> None:
        self._waiting.add(thread := threading.get_ident())
        try:
            with self._lock:
                began = monotonic()
                while (left := self._take_turn()) > 0:
                    self._pause(min(left, _LOOK_SECONDS))
                self._waited += monotonic() - began
        finally:
            self._waiting.remove(thread)

    def release(self) -> None:
        """Leaves the share to other attempts, unless a call is waiting for it."""
        if self._keeper and not self._waiting and self._lock.acquire(blocking=False):
            try:
                self._keeper.release()
                self._share = None
            finally:
                self._lock.release()

    def close(self) -> None:
        if self._keeper:
            self._keeper.close()

    def _take_turn(self) -> float:
        """Returns 0, or else the seconds until the next turn."""
        earlier, self._share = self._share, self._keeper.share() if self._keeper else _WHOLE
        if not self._share:
            return math.inf
        now, interval = monotonic(), self._spacing * self._share.among
        if self._share != earlier:
            # Attempts take turns by the time of day. If clocks differ, calls are only less even.
            start = max(now, self._latest + self._spacing)
            time_of_day = time() + start - now
            self._next = start + (self._share.rank * self._spacing - time_of_day) % interval
        if now < self._next:
            return self._next - now
        self._latest = max(self._next, now - _CATCH_UP_SECONDS)
        self._next = self._latest + interval
        return 0
