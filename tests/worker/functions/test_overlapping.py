"""How far `mr.concurrent` runs ahead of a slow call, and what it does once one has failed."""

import threading
import weakref

import pytest

import podreduce as mr
from podreduce.common.progress import Place, Progress
from podreduce.io.formats.records import Batch
from podreduce.worker.functions import calls, overlapping, retries
from podreduce.worker.functions.calls import CallContext
from podreduce.worker.functions.mapping import MapRun
from tests.support.inline import run_inline


def mapped(mapper, values, context=None, spill_dir=None):
    batches = (Batch([at], [value], Place("in", first=at + 1)) for at, value in enumerate(values))
    run = MapRun(mapper, Progress(), call_context=context, spill_dir=spill_dir)
    return list(run.pairs(batches))


@pytest.fixture
def only_the_first_is_left(monkeypatch):
    """Set once the task waits for one call, and will start no other before that has ended."""
    event, start_calls = threading.Event(), overlapping.OverlappingCalls._start_calls

    def watched(self, chunks):
        start_calls(self, chunks)
        if self._unended == 1:
            event.set()

    monkeypatch.setattr(overlapping.OverlappingCalls, "_start_calls", watched)
    return event


@pytest.fixture
def cancelled(monkeypatch):
    event, cancel = threading.Event(), calls.ConcurrentCaller.cancel
    monkeypatch.setattr(calls.ConcurrentCaller, "cancel", lambda self: (cancel(self), event.set()))
    return event


def test_calls_run_far_ahead_of_a_slow_one_and_give_up_their_records(only_the_first_is_left):
    class Record:
        pass

    alive, started = weakref.WeakSet(), []

    def ask(number, record):
        alive.add(record)
        started.append(number)
        if number == 0:
            assert only_the_first_is_left.wait(60)
            assert len(started) == 500 and len(alive) < 20
        yield number, None

    found = mapped(mr.concurrent(ask, 2), (Record() for _ in range(500)))
    assert found == [(number, None) for number in range(500)]


@pytest.mark.parametrize(("size", "least", "most"), [(1, 85, 105), (10_000, 35, 55)])
def test_bytes_bound_the_calls_that_wait(
    only_the_first_is_left, monkeypatch, tmp_path, size, least, most
):
    monkeypatch.setattr(overlapping, "_WAITING_BYTES", 200_000)
    monkeypatch.setattr(overlapping, "_WAITING_DISK_BYTES", 300_000)
    started = []

    def ask(number, value):
        started.append(number)
        if number == 0:
            assert only_the_first_is_left.wait(60)
            assert least <= len(started) <= most
        yield number, bytes(size)

    found = mapped(mr.concurrent(ask, 2), range(200), spill_dir=str(tmp_path))
    assert found == [(number, bytes(size)) for number in range(200)]


def test_after_a_failure_no_call_starts_and_those_under_way_end(cancelled):
    together, started, ended = threading.Barrier(3, timeout=60), [], []

    def ask(number, value):
        started.append(number)
        together.wait()
        if number == 1:
            raise ValueError
        cancelled.wait(60)
        threading.Event().wait(0.05 * number)  # the last is slower than the first
        ended.append(number)

    with pytest.raises(ValueError):
        mapped(mr.concurrent(ask, 3), range(100))
    assert (sorted(started), sorted(ended)) == ([0, 1, 2], [0, 2])


def test_neither_a_hung_call_nor_a_waiting_retry_hides_a_failure(monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_PAUSE_SECONDS", 60)
    together, is_over, started = threading.Barrier(3, timeout=60), threading.Event(), []

    def ask(number, value):
        started.append(number)
        together.wait()
        if number == 0:
            is_over.wait()
        raise [ValueError, ValueError, MemoryError][number]

    try:
        with pytest.raises(MemoryError):
            mapped(mr.concurrent(ask, 3, retries=1), range(9), CallContext(grace_seconds=0.05))
    finally:
        is_over.set()
    assert sorted(started) == [0, 1, 2]


def test_no_call_starts_once_too_many_records_are_bad(tmp_path, capsys):
    source = """
    def ask(path, line):
        print("asked")
        raise ConnectionError
    job = mr.Job(map=mr.concurrent(ask, 1))
    """
    job = run_inline(source, ["a\n" * 50], tmp_path / "out", skipBadRecords=2)
    assert job.status.reason == "TooManyBadRecords"
    assert capsys.readouterr().out.count("asked\n") == 3 * 2
