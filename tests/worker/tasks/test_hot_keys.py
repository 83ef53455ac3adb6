import pytest

from podreduce.worker.records import hot_keys
from tests.support.inline import run_inline

JOB = """
def count(word, ones):
    yield word, sum(ones)

job = mr.Job(map=lambda _, line: ((word, 1) for word in line.split()), reduce={})
"""
OTHERS = " ".join(f"w{n}" for n in range(2000))
SKEWED = "the " * 3000 + OTHERS
EVEN = " ".join(f"w{n} " * 1000 for n in range(40))


def warnings_of(tmp_path, reduce, text):
    job = run_inline(JOB.format(reduce), [text], tmp_path / "out", reducers=8)
    assert job.status.warnings == job.result().warnings
    return job.status.warnings


def test_a_slow_reducers_hot_key_is_named_with_its_share_and_what_helps(tmp_path, monkeypatch):
    monkeypatch.setattr(hot_keys, "SLOW_SECONDS", 0)
    [warning] = warnings_of(tmp_path, "count", SKEWED)
    assert all(text in warning for text in ("The key 'the' holds 9", "60% of all", "`combine`"))


@pytest.mark.parametrize(
    ("reduce", "text", "slow"),
    [("count", SKEWED, 1e9), ("sum", SKEWED, 0), ("count", EVEN, 0)],
    ids=["quick", "combined", "even"],
)
def test_otherwise_there_is_no_warning(tmp_path, monkeypatch, reduce, text, slow):
    monkeypatch.setattr(hot_keys, "SLOW_SECONDS", slow)
    assert warnings_of(tmp_path, reduce, text) == []
