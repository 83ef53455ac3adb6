"""A backup of a whole task repeats no call while the first attempt's journal grows."""

from types import SimpleNamespace

import pytest

from podreduce.workdir.journals import Found
from podreduce.worker.sharing import owner


@pytest.fixture
def follower(monkeypatch):
    clock, journal = SimpleNamespace(now=0), SimpleNamespace(found=Found())
    monkeypatch.setattr(owner, "monotonic", lambda: clock.now)
    monkeypatch.setattr(owner, "sleep", lambda seconds: setattr(clock, "now", clock.now + 1))
    workdir = SimpleNamespace(
        assignment=SimpleNamespace(scratch="/work"),
        scratch=SimpleNamespace(folder="/work"),
        progress=SimpleNamespace(tick=lambda: None),
    )
    return owner.Follower(workdir, journal), journal


def test_it_waits_while_the_journal_grows_and_takes_over_once_it_stops(follower):
    backup, journal = follower
    for calls in range(3, 50):
        journal.found = Found(calls, seconds=calls, longest=1)
        assert backup.should_look_again(b"")
    assert [backup.should_look_again(b"") for _ in range(5)] == [True] * 4 + [False]


def test_it_does_not_wait_for_a_function_that_is_fast(follower):
    backup, journal = follower
    journal.found = Found(3, seconds=5.1, longest=5)
    assert not backup.should_look_again(b"")
