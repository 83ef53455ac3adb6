"""Several calls at once."""

import threading

from podreduce.concurrency import overlapped


def test_closing_waits_for_the_calls_but_joins_no_thread(monkeypatch):
    """Joining would deadlock if the garbage collector closed it while a thread was starting."""
    joined, begun, ended = [], threading.Event(), []
    monkeypatch.setattr(threading.Thread, "join", joined.append)

    def call(number):
        if number:
            begun.set()
            ended.append(sum(range(10**6)))
        return begun.wait()

    results = overlapped(call, range(2))
    next(results)
    results.close()
    assert ended and not joined
