import pytest

from podreduce.storage import backoff
from podreduce.storage.web import client


class Clock:
    def __init__(self):
        self.now = 0

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture(autouse=True)
def waited(monkeypatch):
    """Pauses take no time. `waited.now` is how long they would have taken."""
    clock = Clock()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(backoff, "sleep", clock.sleep)
    for module in (backoff, client):
        monkeypatch.setattr(module, "monotonic", lambda: clock.now)
    return clock
