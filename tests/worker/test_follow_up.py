"""Which attempt runs a small stage's seal or commit, and what happens if that goes wrong."""

from itertools import count

import pytest

from podreduce.io.outputs import lease
from podreduce.spec.protocol import Report
from podreduce.storage import Router
from podreduce.worker.follow_up import with_follow_up
from tests.support.dying import Death
from tests.support.inline import WORD_COUNT, InlineJob, job_spec, names_in
from tests.support.waiting import SkippingClock


def small_job(output):
    job = InlineJob(job_spec(WORD_COUNT, ["a b", "b"], output, reducers=2))
    job.has_follow_ups = True
    return job


def test_only_the_last_task_of_each_stage_runs_it(tmp_path):
    job, uids = small_job(tmp_path / "out"), []
    alone = job.execute
    job.execute = lambda assignment, uid: uids.append(uid) or alone(assignment, uid)
    assert sorted(job.run().lines()) == ["a\t1", "b\t2"] and job.status.counters["lines"] == 2
    followed = [task for task, uid in zip(job.ran, uids, strict=True) if f"{uid}-then" in uids]
    assert followed == ["map-1", "reduce-1"] and len(job.ran) == 8


def test_of_two_that_find_all_receipts_only_one_runs_it(tmp_path):
    job = small_job(tmp_path / "out")
    job.spec.inputs.pop()
    assignment = job.run(until="map")
    job.execute(assignment, "first")
    reports = [
        with_follow_up(assignment, uid, Report(), Router(), job.execute) for uid in ("a", "b")
    ]
    assert [bool(each.follow_up and each.next) for each in reports] == [True, False]


@pytest.mark.parametrize("kind", ["seal", "commit"])
def test_it_may_die_at_any_store_call_and_no_task_runs_again(tmp_path, kind, monkeypatch):
    monkeypatch.setattr(lease, "time", SkippingClock())
    for call in count(1):
        job, death = small_job(tmp_path / f"out{call}"), Death(call, after_effect=True)
        alone = job.execute

        def execute(assignment, uid, job=job, death=death, alone=alone):
            if assignment.kind == kind and uid.endswith("-then"):
                return death.run(job.spec, assignment, uid)
            return alone(assignment, uid)

        job.execute = execute
        assert sorted(job.run().lines()) == ["a\t1", "b\t2"] and job.status.retries == 0
        assert names_in(tmp_path / f"out{call}") == ["_SUCCESS", "part-00000", "part-00001"]
        if not death.struck:
            break
    assert call > 5


def test_branches_that_run_side_by_side_have_one_follow_up(tmp_path):
    source = """
    def side(name):
        return mr.Job(map={name: lambda _, line: [(line, 1)]}, reduce=sum, name=name)
    job = mr.Job(map={side("a"): None, side("b"): None}, reduce=sum)
    """
    inputs = [{"name": name, "text": "x"} for name in "ab"]
    job, seals = InlineJob(job_spec(source, inputs, tmp_path / "out")), []
    job.has_follow_ups, alone = True, job.execute

    def execute(assignment, uid):
        seals.extend([uid] * (assignment.kind == "seal"))
        return alone(assignment, uid)

    job.execute = execute
    assert job.run().lines() == ["x\t2"] and job.ran[1:3] == ["a-map-0", "a-map-1"]
    assert all(uid.endswith("-then") for uid in seals)
