"""Waiting on conditions, never on the clock."""

import time

from podreduce.io.outputs import lease


def wait_for(condition, what, timeout=60):
    """Poll until `condition()` is truthy, and return that value."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value


class SkippingClock:
    """Passes only when slept on, so a lease never lapses by chance and a dead one costs no wait."""

    def __init__(self):
        self.now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += lease.LEASE_SECONDS * 0.6
