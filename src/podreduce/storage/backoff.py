"""How long to keep trying a request, and how long to wait between the tries."""

import random
import re
import sys
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from time import monotonic, sleep, time
from typing import NamedTuple

from podreduce.errors import Unavailable

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 5
_LIMIT_SECONDS = 330  # rate limits are commonly counted over five minutes
_LONGEST_LIMIT_PAUSE_SECONDS = 30
_MOST_TOLD_SECONDS = 3600
_TOLD_IN_THE_LOG_SECONDS = 10


class Patience(NamedTuple):
    retry_timeout: float  # for how many seconds a call keeps trying after its first fault
    on_activity: Callable[[], None]
    outwaits_limits: bool = False  # the time spent under a rate limit does not count


class Setback(Exception):
    """One try failed. `told` is how many seconds the server has asked us to wait."""

    def __init__(self, server: str, cause: str, told: float = 0, is_limit: bool = False) -> None:
        super().__init__(cause)
        self.server = server
        self.told = told
        self.is_limit = is_limit


class Backoff:
    """Paces the tries of one call."""

    def __init__(self, shown_url: str, patience: Patience) -> None:
        self._url = shown_url
        self._patience = patience
        self.reset()

    def reset(self) -> None:
        self._since: float | None = None
        self._excused = 0.0
        self._pause = _FIRST_PAUSE_SECONDS

    def wait(self, setback: Setback) -> None:
        """Return when it is time for another try, or raise if there should be none."""
        allowed, longest = self._patience.retry_timeout, _LONGEST_PAUSE_SECONDS
        self._since = monotonic() if self._since is None else self._since
        if self._patience.outwaits_limits and setback.told:
            self._excuse(setback)
        elif self._patience.outwaits_limits and setback.is_limit:
            allowed, longest = max(allowed, _LIMIT_SECONDS), _LONGEST_LIMIT_PAUSE_SECONDS
        if (left := self._since + allowed + self._excused - monotonic()) <= 0:
            raise Unavailable(
                f"{setback.server} was unavailable for {allowed:g} s ({self._url}): {setback}"
            ) from None
        # Not the shared generator, which the user's code may have seeded.
        pause = min(self._pause, longest) * random.SystemRandom().uniform(0.5, 1)
        self._pause = 2 * min(self._pause, longest)
        self._sleep(min(left, setback.told + pause))

    def _excuse(self, setback: Setback) -> None:
        self._excused += setback.told
        if self._excused > _MOST_TOLD_SECONDS:
            raise Unavailable(
                f"{setback.server} asks for a wait of over an hour ({self._url}): {setback}"
            ) from None
        if setback.told >= _TOLD_IN_THE_LOG_SECONDS:
            note = f"Waiting {setback.told:.0f} s, as {setback.server} asks: {setback}\n"
            sys.stderr.write(note)

    def _sleep(self, seconds: float) -> None:
        """In steps, so that a long wait is not taken for a stall."""
        while seconds > 1:
            sleep(1)
            seconds -= 1
            self._patience.on_activity()
        sleep(seconds)


def told_seconds(headers: Mapping[str, str]) -> float:
    """From `Retry-After`, or from the IETF's `RateLimit`, which Hugging Face sends."""
    after = headers.get("Retry-After", "").strip()
    if after.isdecimal():
        return int(after)
    if moment := moment_of(after):
        return max(0, moment - (moment_of(headers.get("Date", "")) or time()))
    spent = re.findall(r";\s*r=0\s*;\s*t=(\d{1,9})", headers.get("RateLimit", ""))
    return max(map(int, spent), default=0)


def moment_of(http_date: str) -> float | None:
    return mktime_tz(parts) if (parts := parsedate_tz(http_date)) else None
