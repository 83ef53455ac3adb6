import pytest

from podreduce.tasks import claim


class SkippingClock:
    """Passes only when slept on, so a claim never lapses by chance and a dead one costs no wait."""

    def __init__(self):
        self.now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += claim.LEASE_SECONDS * 0.6


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(claim, "time", SkippingClock())
    return claim.time
