"""Retrying one request to S3 or the web, with exponential backoff and jitter.

A call keeps trying for `retry_timeout` seconds after its first failure, and then raises
`Unavailable`. These retries happen inside an attempt. The scheduler's retries of whole attempts are
in `scheduler/failures.py`.
"""

import random
import re
import sys
from collections.abc import Callable, Mapping
from time import monotonic, sleep, time
from typing import NamedTuple

from podreduce.errors import Unavailable

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 5
_LIMIT_SECONDS = 330  # rate limits are commonly counted over five minutes
_LEAST_LIMIT_PAUSE_SECONDS = 1  # as Common Crawl asks
_LONGEST_LIMIT_PAUSE_SECONDS = 30
_MOST_RETRY_AFTER_SECONDS = 3600
_LOGGED_WAIT_SECONDS = 10


class RetryPolicy(NamedTuple):
    """How long a store keeps retrying a request, and whom it tells that it is still active."""

    retry_timeout: float  # for how many seconds a call keeps trying after its first fault
    on_activity: Callable[[], None]
    outwaits_limits: bool = False  # the time spent under a rate limit does not count


class RequestFailure(Exception):
    """One try of a request failed. `retry_after` is the seconds that the server asks us to wait."""

    def __init__(
        self, server: str, cause: str, retry_after: float = 0, is_rate_limit: bool = False
    ) -> None:
        super().__init__(cause)
        self.server = server
        self.retry_after = retry_after
        self.is_rate_limit = is_rate_limit


class Backoff:
    """Paces the tries of one call."""

    def __init__(self, shown_url: str, policy: RetryPolicy) -> None:
        self._url = shown_url
        self._policy = policy
        self.reset()

    def reset(self) -> None:
        self._since: float | None = None
        self._extra_seconds = 0.0
        self._pause = _FIRST_PAUSE_SECONDS

    def wait(self, failure: RequestFailure) -> None:
        """Return when it is time for another try, or raise if there should be none."""
        allowed, longest = self._policy.retry_timeout, _LONGEST_PAUSE_SECONDS
        self._since = monotonic() if self._since is None else self._since
        if self._policy.outwaits_limits and failure.retry_after:
            self._extend_deadline(failure)
        elif self._policy.outwaits_limits and failure.is_rate_limit:
            allowed, longest = max(allowed, _LIMIT_SECONDS), _LONGEST_LIMIT_PAUSE_SECONDS
        if (left := self._since + allowed + self._extra_seconds - monotonic()) <= 0:
            raise Unavailable(
                f"{failure.server} was unavailable for {allowed:g} s ({self._url}): {failure}"
            ) from None
        # Not the shared generator, which the user's code may have seeded.
        pause = min(self._pause, longest) * random.SystemRandom().uniform(0.5, 1)
        self._pause = 2 * min(self._pause, longest)
        least = _LEAST_LIMIT_PAUSE_SECONDS if failure.is_rate_limit else 0
        self._sleep(max(least, min(left, failure.retry_after + pause)))

    def _extend_deadline(self, failure: RequestFailure) -> None:
        self._extra_seconds += failure.retry_after
        if self._extra_seconds > _MOST_RETRY_AFTER_SECONDS:
            raise Unavailable(
                f"{failure.server} asks for a wait of over an hour ({self._url}): {failure}"
            ) from None
        if failure.retry_after >= _LOGGED_WAIT_SECONDS:
            note = f"Waiting {failure.retry_after:.0f} s, as {failure.server} asks: {failure}\n"
            sys.stderr.write(note)

    def _sleep(self, seconds: float) -> None:
        """Reports activity every second, so that a long wait is not mistaken for a stall."""
        while seconds > 1:
            sleep(1)
            seconds -= 1
            self._policy.on_activity()
        sleep(seconds)


def retry_after_seconds(headers: Mapping[str, str]) -> float:
    """The wait that `Retry-After` asks for, or the IETF's `RateLimit`, which Hugging Face sends."""
    after = headers.get("Retry-After", "").strip()
    if after.isdecimal():
        return int(after)
    if moment := moment_of(after):
        return max(0, moment - (moment_of(headers.get("Date", "")) or time()))
    spent = re.findall(r";\s*r=0\s*;\s*t=(\d{1,9})", headers.get("RateLimit", ""))
    return max(map(int, spent), default=0)


def moment_of(http_date: str) -> float | None:
    from email.utils import mktime_tz, parsedate_tz  # slow, and a local run has no use for it

    return mktime_tz(parts) if (parts := parsedate_tz(http_date)) else None
