"""A graph stays right when stored results are lost, or its code or resources change."""

import shutil
from pathlib import Path

import pytest

from tests.support.inline import InlineJob, job_spec

# Both branches must see the same draw of each key.
DIAMOND = """
import os
draws = mr.Job(map=lambda path, line: [(line, os.urandom(8).hex())], name="draws")
left = draws.then(reduce=max, name="left")
right = draws.then(map=lambda key, draw: [(key, draw)], side={"s": left}, name="right")
def agree(key, values):
    mr.count("keys")
    yield key, len(set(values)) == 1
job = mr.Job(map={left: None, right: None}, reduce=agree, name="both")
"""
RIGHT = ["a\ttrue", "b\ttrue"]


def at(job, task):
    """Runs until that task is next."""
    survive = job.execute

    def execute(assignment, uid):
        if assignment.task == task:
            raise StopIteration
        return survive(assignment, uid)

    job.execute = execute
    with pytest.raises(StopIteration):
        job.run()
    job.execute, job.ran = survive, []
    return Path(job.scratch, "work")


@pytest.mark.parametrize("task", ["left-reduce-0", "left-seal", "right-map-0", "both-reduce-0"])
@pytest.mark.parametrize("lost", ["data/*/pairs-0/*", "data/*/shuffle-*/*", "manifests/*.results"])
def test_a_random_result_that_is_lost_leaves_no_branch_with_its_old_values(tmp_path, task, lost):
    job = InlineJob(job_spec(DIAMOND, ["a", "b"], tmp_path / "out"))
    for path in sorted(at(job, task).glob(lost))[:1]:
        path.unlink()
    assert job.run().lines() == RIGHT and job.result().counters["keys"] == 2
    assert job.result().counters["draws.map.input_records"] == 2


def test_only_the_lost_task_and_what_read_it_run_again(tmp_path):
    job = InlineJob(job_spec(DIAMOND, ["a", "b"], tmp_path / "out"))
    min(at(job, "left-reduce-0").glob("data/*/shuffle-1-0/*")).unlink()
    assert job.run().lines() == RIGHT
    assert sum(task.startswith("draws-map") for task in job.ran) == 1


def test_a_branch_that_has_not_read_the_loss_is_kept(tmp_path):
    source = """
    pair = lambda path, line: [(line, 1)]
    one, other = mr.Job(map=pair, name="one"), mr.Job(map=pair, name="other")
    job = mr.Job(map={one: None, other: None}, reduce=sum, name="both")
    """
    job = InlineJob(job_spec(source, ["a"], tmp_path / "out"))
    min(at(job, "both-reduce-0").glob("data/*/shuffle-2-0/*")).unlink()
    assert job.run().lines() == ["a\t2"]
    assert "one-map-0" in job.ran and "other-map-0" not in job.ran


def test_with_no_manifest_left_the_job_begins_again_with_its_frozen_code(tmp_path):
    job = InlineJob(job_spec(DIAMOND, ["a", "b"], tmp_path / "out"))
    shutil.rmtree(at(job, "right-map-0") / "manifests")
    job.spec.code.python = "raise SystemExit"
    assert job.run().lines() == RIGHT


def test_mended_code_keeps_the_branches_that_it_does_not_touch(tmp_path):
    job = InlineJob(job_spec(DIAMOND.replace("== 1", "== one"), ["a", "b"], tmp_path / "out"))
    assert job.run().status.reason == "UserError"
    assert job.resume(DIAMOND).lines() == RIGHT
    assert job.ran == ["plan", "plan", "both-reduce-0", "commit", "cleanup"]


def test_a_fused_step_that_gets_its_own_resources_gets_its_own_tasks(tmp_path):
    source = """
    import os
    def embed(key, value):
        if os.path.exists(mr.params["small"]):
            raise MemoryError
        yield key, value
    job = mr.Job(map=lambda path, line: [(line, 1)], reduce=sum).then(map=embed, name="embed")
    """
    (small := tmp_path / "small").touch()
    job = InlineJob(job_spec(source, ["a"], tmp_path / "out", params={"small": str(small)}))
    assert job.run().status.reason == "OutOfMemory"
    small.unlink()
    steps = {"embed": {"resources": {"limits": {"memory": "64Gi"}}}}
    job.spec = type(job.spec).model_validate(job.spec.to_fields() | {"steps": steps})
    assert job.resume().lines() == ["a\t1"]
    assert job.ran == ["plan", "reduce-0", "seal", "embed-map-0", "commit", "cleanup"]
