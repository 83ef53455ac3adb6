"""What the journal spends never costs a slow call. The clocks here are simulated."""

from itertools import count

import pytest

from podreduce.worker.journal import journal, wrappers
from podreduce.worker.journal.outbox import Outbox
from tests.support.logged_calls import KINDS, Jobs, outcome

JOBS = {kind: KINDS[kind] for kind in ("map", "batches", "concurrent", "reduce")}
JOBS["read"] = """mr.Job(
    read=lambda path, file: ((path, int(line[6:-1])) for line in file.read().splitlines()),
    map=lambda _, n: [(n, call(n))],
)"""


def set_clocks(monkeypatch, of_calls, of_the_journal):
    monkeypatch.setattr(wrappers, "perf_counter", of_calls)
    for module in (journal, wrappers):
        monkeypatch.setattr(module, "thread_time", of_the_journal)


def calls_after_two_records_are_put_first(folder, kind):
    jobs, source = Jobs(folder), f"job = {JOBS[kind]}"
    for first in (102, 100):
        (folder / "in/0.jsonl").write_text("".join(f'{{"n": {n}}}\n' for n in range(first, 300)))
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
