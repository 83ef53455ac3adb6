"""A later step's total order calls its map once, and a first step's sample keeps to the rate."""

import pytest

from podreduce.planner import total_order
from podreduce.worker.functions.rate import RateLimit
from tests.support.inline import InlineJob, job_spec, run_inline

NUMBERS = "\n".join(str(n * 7919 % 1000) for n in range(300))
LATER = """
def score(key, number):
    print("called")
    return [(number % 101, number)]
def scores(keys, numbers): return [pair for each in numbers for pair in score(None, each)]
job = mr.Job(map=lambda path, line: [(None, int(line))]).then({}, total_order=True, reducers=3)
"""


@pytest.mark.parametrize("mapper", ["score", "mr.batched(scores, 8)", "mr.concurrent(score, 2)"])
def test_a_later_map_is_called_once_and_its_parts_follow_no_split(
    tmp_path, capfd, monkeypatch, mapper
):
    monkeypatch.setattr(total_order, "_RECORDS_PER_PARTITION", 10)
    small, large = (
        run_inline(LATER.format(mapper), [NUMBERS], tmp_path / str(size), splitSize=size)
        for size in (200, 10**6)
    )
    assert capfd.readouterr().out.count("called") == 2 * 300
    assert small.parts() == large.parts() and all(small.parts())
    keys = [int(line.split()[0]) for line in small.lines()]
    assert keys == sorted(keys)


def test_a_first_steps_sample_keeps_to_the_rate(tmp_path, monkeypatch):
    turns = []
    monkeypatch.setattr(RateLimit, "wait_for_turn", lambda self: turns.append(self))
    source = (
        "job = mr.Job(mr.concurrent(lambda *pair: [pair[::-1]], 4, per_second=2), total_order=True)"
    )
    InlineJob(job_spec(source, ["a\nb\nc\nd"], tmp_path / "out", reducers=2)).run(until="map")
    assert turns == turns[:1] * 4 != []
