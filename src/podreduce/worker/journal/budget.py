"""Deciding whether a function is slow enough for a journal, with no threshold for what is slow.

The journal earns a small share of the time that the function takes, and spends it on digests, on
pickles and on the bytes that will be stored. What it spends is processor time, so that a busy
machine does not stop it.
"""

from time import perf_counter

SLOW_SECONDS = 0.002  # less work than this is not worth a write

_SHARE = 0.015  # of the function's time
_SHARE_FOR_TRIALS = 0.003  # of the time in which no call is journalled
_FIRST_SECONDS = 0.0005  # before the function has earned anything
_MOST_DEBT_SECONDS = 0.02  # for slow calls, so that one long garbage collection costs no entry
_MOST_GROUP_SECONDS = 0.1  # of calls that are written together
_FIRST_BYTES = 4 << 20
_DIGESTED_A_SECOND, _STORED_A_SECOND = 100e6, 200e6  # bytes


class Budget:
    """The seconds that one journal may still spend."""

    def __init__(self) -> None:
        self.seconds = _FIRST_SECONDS
        self._recent_work = 0.0  # a moving average for one call
        self._paused_at = 0.0

    @property
    def is_left(self) -> bool:
        return self.seconds > (-_MOST_DEBT_SECONDS if self._recent_work > SLOW_SECONDS / 2 else 0)

    @property
    def group_seconds(self) -> float:
        """From half of the allowed debt on, more calls share a write, so that none is dropped."""
        share = max(0, -2 * self.seconds / _MOST_DEBT_SECONDS - 1)
        return _MOST_GROUP_SECONDS * share if self.is_left else 0

    @property
    def bytes_to_digest(self) -> float:
        return max(0, self.seconds) * _DIGESTED_A_SECOND

    @property
    def argument_bytes(self) -> float:
        """A first call may be slow, and have a whole image as its record."""
        return _FIRST_BYTES + self.bytes_to_digest

    def can_afford(self, work: float, spent: float) -> bool:
        """For a call that is under way. It may give its first pairs before it waits."""
        return spent <= max(0, self.seconds) + _SHARE * work + SLOW_SECONDS

    def earn(self, work: float) -> None:
        self.seconds += _SHARE * work
        # One slow call, as one that loads a model, must not vouch for many fast ones.
        self._recent_work += (min(work, 8 * SLOW_SECONDS) - self._recent_work) / 4

    def spend(self, seconds: float, stored_bytes: int = 0) -> None:
        self.seconds -= seconds + stored_bytes / _STORED_A_SECOND

    def pause(self) -> None:
        self._paused_at = perf_counter()

    def resume(self) -> None:
        """The time since the pause first pays off any debt, and then pays for a short trial."""
        if self._paused_at:
            paused, self._paused_at = perf_counter() - self._paused_at, 0
            self.seconds = min(self.seconds + _SHARE * paused, _SHARE_FOR_TRIALS * paused)
