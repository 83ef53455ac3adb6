"""Several calls at once."""

import gc
import threading

from podreduce.common import concurrency
from podreduce.common.concurrency import overlapped


def begun(gate, ended):
    """Its first call has ended, and its second waits at the gate."""
    waiting = threading.Event()

    def call(number):
        if number:
            waiting.set()
            ended.append(gate.wait(60))

    results = overlapped(call, range(2))
    next(results)
    waiting.wait()
    return results


def test_closing_waits_for_the_calls():
    gate, ended = threading.Event(), []
    results = begun(gate, ended)
    gate.set()
    results.close()
    assert ended == [True]


def test_the_garbage_collector_joins_no_thread_and_gives_up_waiting(monkeypatch):
    """It may hold a lock that they need."""
    monkeypatch.setattr(concurrency, "_ABANDONED_SECONDS", 0)
    gate, ended = threading.Event(), []
    cycle = [begun(gate, ended)]
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert ended == []
    gate.set()
