"""However many new records come first, the slow calls that a journal has are all replayed."""

from itertools import count

import pytest

from podreduce.worker.journal import journal, wrappers
from tests.support.logged_calls import KINDS, Jobs, outcome

WITH_READ = """mr.Job(
    read=lambda path, file: ((path, int(line[6:-1])) for line in file.read().splitlines()),
    map=lambda _, n: [(n, call(n))],
)"""
JOBS = {kind: KINDS[kind] for kind in ("map", "batches", "concurrent", "reduce")}
JOBS["read"] = WITH_READ


@pytest.fixture(autouse=True)
def _with_slow_calls(monkeypatch):
    """A call seems to take a second or two, and each thing that the journal does a millisecond."""
    monkeypatch.setattr(wrappers, "perf_counter", count().__next__)
    for module in (journal, wrappers):
        monkeypatch.setattr(module, "thread_time", count(step=0.001).__next__)


@pytest.mark.parametrize("kind", JOBS)
def test_they_are_replayed_after_the_time_for_misses_is_spent(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(journal, "_SHARE_FOR_MISSES", 0)
    jobs, source = Jobs(tmp_path), f"job = {JOBS[kind]}"
    for first in (102, 100):
        (tmp_path / "in/0.jsonl").write_text("".join(f'{{"n": {n}}}\n' for n in range(first, 250)))
        job = jobs.cached(source, splitSize="1Mi")
    assert jobs.calls == 2
    assert outcome(job)[:2] == outcome(jobs.job(source, splitSize="1Mi").run())[:2]
