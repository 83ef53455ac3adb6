"""How long a call of `mr.concurrent` waits before it is tried again."""

import random
from contextlib import suppress

from podreduce.storage.backoff import retry_after_seconds
from podreduce.worker.functions.skipping import causes_of

_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 60
_LONGEST_RETRY_AFTER_SECONDS = 3600
_MOST_DOUBLINGS = 30


def pause_after(error: BaseException, failures: int) -> float:
    """The error's `Retry-After`, and then a back-off that doubles with each failure."""
    doubled = _FIRST_PAUSE_SECONDS * 2.0 ** min(failures - 1, _MOST_DOUBLINGS)
    # Not the shared generator, which the user's code may have seeded.
    backoff = min(doubled, _LONGEST_PAUSE_SECONDS) * random.SystemRandom().uniform(0.5, 1)
    return min(max(map(_asked_by, causes_of(error))), _LONGEST_RETRY_AFTER_SECONDS) + backoff


def _asked_by(error: BaseException) -> float:
    """urllib's errors have headers, and those of requests and httpx have a response with them."""
    with suppress(Exception):  # these are any library's objects, and any server's text
        response = getattr(error, "response", None)
        given = getattr(error, "headers", None) or getattr(response, "headers", {})
        headers = {name.title(): str(value) for name, value in given.items()}
        with suppress(ValueError):
            return max(0, float(headers.get("Retry-After", "")))
        return retry_after_seconds(headers)
    return 0
