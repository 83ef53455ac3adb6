"""`--resume`: a stopped job takes a whole new spec, and ends as a fresh run of it would."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from podreduce.errors import JobError
from podreduce.spec.job import parse_spec
from podreduce.spec.revision import Revision
from podreduce.storage import Router
from tests.support.inline import InlineJob, interrupting, job_spec, run_attempt

JOB = """
import os
def numbers(path, line):
    side = int(open("side").read()) if os.path.exists("side") else 0
    yield os.path.basename(path), int(line) * int(mr.params["times"]) + side
def total(key, values):
    if os.path.exists(mr.params["outage"]):
        raise OSError("the service is down")
    yield key, sum(values) + int(mr.params.get("plus", 0))
job = mr.Job(map=numbers, reduce=total)
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for name, text in {"in/a": "1\n2\n", "in/b": "3\n", "side": "10", "outage": ""}.items():
        Path(name).write_text(text)


def spec_of(source=JOB, folder="out", output=(), reading=(), params=(), side="side", **fields):
    here = Path.cwd()
    return job_spec(
        source,
        [{"path": f"{here}/in", **dict(reading)}, "5"],
        {"path": f"{here}/{folder}", **dict(output)},
        code={"files": [f"{here}/{side}"] if side else []},
        params={"times": "1", "outage": f"{here}/outage", **dict(params)},
        **{"maxAttempts": 1, "splitSize": 4, **fields},
    )


def failed():
    job = InlineJob(spec_of()).run()
    assert (job.status.phase, job.status.maps) == ("Failed", "3/3")
    return job


def write(name, text):
    return lambda: Path(name).write_text(text)


KEPT = "Keeps the finished tasks: 3 of map"
CHANGES = {
    "nothing": ({}, None, KEPT),
    "overwrite": ({"output": {"overwrite": True}}, None, KEPT),
    "the reducer's param": ({"params": {"plus": "7"}}, None, KEPT),
    "the reducer": ({"source": JOB.replace("sum(", "max(")}, None, KEPT),
    "the map's param": ({"params": {"times": "2"}}, None, "the param times changed"),
    "a side file": ({}, write("side", "20"), "the file side changed"),
    "no side file": ({"side": None}, Path("side").unlink, "Runs map again"),
    "a new file": ({}, write("in/c", "4"), "in/c is new"),
    "a changed file": ({}, write("in/b", "4\n"), "in/b changed"),
    "a removed file": ({}, Path("in/a").unlink, "in/a is gone"),
    "a limit": ({"reading": {"limit": 1}}, None, "the inputs or their options changed"),
    "the format": ({"output": {"format": "jsonl"}}, None, "the outputs or their options changed"),
    "reducers": ({"reducers": 3}, None, "the number of reducers changed"),
    "the split size": ({"splitSize": 99}, None, "the split size changed"),
    "steps": ({"source": JOB + "job = job.numbered()"}, None, "the job's steps changed"),
}


@pytest.mark.repeat_except(change="the reducer's param")
@pytest.mark.repeat_except(change="no side file")
@pytest.mark.repeat_except(change="a new file")
@pytest.mark.repeat_except(change="the format")
@pytest.mark.repeat_except(change="steps")
@pytest.mark.parametrize("change", CHANGES)
def test_the_output_is_that_of_a_fresh_run(change):
    (fields, edit, verdict), job = CHANGES[change], failed()
    Path("outage").unlink()
    if edit:
        edit()
    job.rerun(spec_of(**fields))
    fresh = InlineJob(spec_of(folder="fresh", **fields)).run()
    assert (job.parts(), job.result().counters) == (fresh.parts(), fresh.result().counters)
    assert verdict in job.status.revision.message
    assert ("map-0" in job.ran) == (verdict != KEPT)


def test_overwrite_lets_it_replace_an_output_that_came_meanwhile():
    job = failed()
    Path("outage").unlink()
    InlineJob(spec_of(params={"plus": "100"})).run().result()
    assert "already exists" in job.rerun(spec_of()).status.revision.message
    assert "b\t13" in job.rerun(spec_of(output={"overwrite": True})).lines()
    assert "map-0" not in job.ran


@pytest.mark.repeat_except(later="lost manifest")
@pytest.mark.parametrize("later", ["resume", "fixed code", "refused rerun", "lost manifest"])
def test_later_plans_hold_to_what_was_accepted(later):
    job = failed().rerun(spec_of(params={"times": "2"}, reading={"limit": 1}))
    assert job.status.phase == "Failed"
    Path("outage").unlink()
    if later == "refused rerun":
        assert not job.rerun(spec_of("def (")).status.revision.accepted
    if later == "lost manifest":
        Router().delete([each.url for each in Router().list(f"{job.scratch}/work/manifests")])
    job.resume(JOB if later == "fixed code" else None)
    assert job.lines() == ["a\t12", "inputs[1]\t20"]


def test_keep_finished_keeps_changed_code_but_not_other_inputs():
    job = failed()
    Path("outage").unlink()
    Path("in/c").write_text("4")
    refused = job.rerun(spec_of(), keep_finished=True).status.revision
    assert not refused.accepted and "is new. Leave out --keep-finished" in refused.message
    Path("in/c").unlink()
    assert "b\t13" in job.rerun(spec_of(params={"times": "2"}), keep_finished=True).lines()
    assert "Two versions" in job.result().notes[0]


@pytest.mark.parametrize("times", ["1", "2"])
def test_a_commit_that_has_begun_is_finished_with_what_is_asked_now(times, clock):
    def refuse():
        raise JobError("StorageError", "no more")

    Path("outage").unlink()
    job = InlineJob(spec_of())
    job.execute = lambda assignment, uid: run_attempt(
        job.spec, assignment, uid, interrupting("put_durably", "out/_SUCCESS", refuse)
    )
    assert job.run().status.phase == "Failed" and Path("out/part-00000").exists()
    del job.execute
    named = {"more": {"path": f"{Path.cwd()}/more"}}
    assert "commit has begun" in job.rerun(spec_of(namedOutputs=named)).status.revision.message
    assert f"b\t{3 * int(times) + 10}" in job.rerun(spec_of(params={"times": times})).lines()
    assert ("map-0" in job.ran) == (times == "2")


def test_a_worker_image_that_would_see_only_the_code_is_refused():
    job = failed()
    execute = job.execute
    job.execute = lambda assignment, uid: replace(execute(assignment, uid), took_rerun=False)
    verdict = job.rerun(spec_of()).status.revision
    assert not verdict.accepted and "image is too old" in verdict.message


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"output": {"path": "/elsewhere"}}, "rerun.output.path must be"),
        ({"splitSize": 0}, "with revision.rerun, .* at least 1 byte"),
    ],
)
def test_a_rerun_must_fit_its_job(fields, cause):
    revision = spec_of().as_revision(False).to_fields()
    revision["rerun"] |= fields
    with pytest.raises(JobError, match=cause):
        parse_spec(spec_of().to_fields() | {"revision": revision})


def test_a_stored_verdict_still_names_its_revision():
    assert Revision(code={"python": "x"}).id == "1427e8a329523033"
