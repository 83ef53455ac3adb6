"""What the journal spends costs no slow call, and what it saves hides no state."""

import time
from itertools import count

import pytest

from podreduce.worker.journal import budget, journal, wrappers
from podreduce.worker.journal.outbox import Outbox
from tests.support.logged_calls import KINDS, Jobs, outcome, with_state

JOBS = {kind: KINDS[kind] for kind in ("map", "batches", "concurrent", "reduce")}
JOBS["read"] = """mr.Job(
    read=lambda path, file: ((path, int(line[6:-1])) for line in file.read().splitlines()),
    map=lambda _, n: [(n, call(n))],
)"""


def set_clocks(monkeypatch, of_calls, of_the_journal):
    """They are simulated, so that this machine's speed does not count."""
    monkeypatch.setattr(wrappers, "perf_counter", of_calls)
    for module in (journal, wrappers):
        monkeypatch.setattr(module, "thread_time", of_the_journal)


def calls_after_two_records_are_put_first(folder, kind):
    jobs, source = Jobs(folder), f"job = {JOBS[kind]}"
    for first in (102, 100):
        jobs.fill(0, range(first, 300))
        job = jobs.cached(source, splitSize="1Mi")
    calls = jobs.calls
    assert outcome(job)[:2] == outcome(jobs.job(source, splitSize="1Mi").run())[:2]
    return calls


@pytest.mark.parametrize("kind", JOBS)
def test_calls_are_replayed_after_the_time_for_misses_is_spent(tmp_path, monkeypatch, kind):
    set_clocks(monkeypatch, count(step=1).__next__, count(step=0.001).__next__)
    monkeypatch.setattr(journal, "_SHARE_FOR_MISSES", 0)
    assert calls_after_two_records_are_put_first(tmp_path, kind) == 2


def test_calls_that_cannot_each_pay_for_a_write_share_one(tmp_path, monkeypatch):
    """A call takes 20 ms, and a write 1 ms."""
    writes, append = [], Outbox.append
    monkeypatch.setattr(Outbox, "append", lambda *given: writes.append(append(*given)))
    set_clocks(monkeypatch, count(step=0.01).__next__, lambda: 0.001 * len(writes))
    assert calls_after_two_records_are_put_first(tmp_path, "map") == 2


def test_a_search_among_many_fast_records_leaves_no_debt(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_SHARE_FOR_MISSES", 1e12)
    set_clocks(monkeypatch, time.perf_counter, lambda: 0)
    slow_or_fast = "r['n'] < 9 and (time.sleep(0.01) or call(r['n']))"
    jobs, source = Jobs(tmp_path), f"job = mr.Job(lambda _, r: [(1, {slow_or_fast})])"
    for numbers in ([1, 2], [*range(9, 3000), 0, 1, 2], [0, 1, 2]):
        jobs.fill(0, numbers)
        jobs.cached(source, splitSize="1Mi")
    assert jobs.calls == 0


# Each has a first value, a statement for the record 2, one that undoes it, and what shows it.
UNDONE = {
    "flag": ("False", "H = True", "H = False", "H"),
    "unseen in the code": ("[]", "heapq.heappush(H, 1)", "heapq.heappop(H)", "len(H)"),
    "large": ("list(range(99_999))", "H.append(1)", "H.pop()", "len(H)"),
    "library's": ("threading.Event()", "H.set()", "H.clear()", "H.is_set()"),
}


@pytest.mark.parametrize("name", UNDONE)
def test_a_change_that_is_undone_before_the_next_write_is_seen(tmp_path, monkeypatch, name):
    monkeypatch.setattr(budget, "_FIRST_SECONDS", 1e6)
    monkeypatch.setattr(budget.Budget, "group_seconds", 1e6)
    set_clocks(monkeypatch, count(step=1).__next__, lambda: 0)
    first, change, undo, shown = UNDONE[name]
    source = with_state(
        f"import heapq, threading\nH = {first}\n"
        f"def show(n):\n global H\n if n == 2: {change}\n if n == 3: {undo}\n return {shown}",
        "show(n)",
    )
    (jobs := Jobs(tmp_path)).cached(source)
    jobs.write([0, 1, 2, 9])
    assert jobs.cached(source).parts() == jobs.job(source).run().parts()
