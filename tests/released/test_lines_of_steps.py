"""What users stored with the last release whose jobs were lines of steps opens, and goes on."""

import pickle
import zipfile
from itertools import count

import pytest

from podreduce.client.local.history import find_run
from podreduce.client.views.local import view_of_run
from podreduce.job.step import SETTINGS, Step
from podreduce.spec.status import JobStatus
from podreduce.storage import Router
from tests.released.copying import copy_release
from tests.support.dying import Death
from tests.support.inline import WORD_COUNT, InlineJob, job_spec, run_inline


@pytest.fixture
def stored(tmp_path, monkeypatch):
    copy_release("db2ff32", tmp_path)
    (tmp_path / "done/history.json").rename(tmp_path / "done/.podreduce-history")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_history_has_every_stage_and_task(stored, podreduce):
    view = view_of_run(Router(), find_run(Router(), str(stored / "done")))
    assert [(each.label, each.kind, each.done) for each in view.latest_stages] == [
        ("", "map", 1),
        ("", "reduce", 2),
        ("step2", "map", 2),
        ("step2", "reduce", 2),
    ]
    assert "reduce 4/4" in podreduce("status ./done").out


def test_a_failed_run_is_resumed_with_its_frozen_code(stored, podreduce, monkeypatch):
    assert "ValueError: not mended" in podreduce("status ./failed").out
    (stored / "job.py").unlink()
    monkeypatch.setenv("MENDED", "1")
    assert podreduce("resume ./failed").status == 0
    assert podreduce("cat failed").out == podreduce("cat done").out != ""


def test_a_failed_run_takes_mended_code(stored, podreduce):
    (stored / "job.py").write_text((stored / "job.py").read_text().replace("not os.", "os."))
    assert podreduce("resume ./failed --code job.py").status == 0
    assert podreduce("cat failed").out == podreduce("cat done").out


@pytest.mark.usefixtures("clock")
def test_a_commit_that_is_upgraded_at_any_point_ends_right(tmp_path):
    replanned = set()
    for call in count(1):
        output = {"path": f"{tmp_path}/{call}", "overwrite": True}
        run_inline(WORD_COUNT, ["old"], output, reducers=3)
        job, death = InlineJob(job_spec(WORD_COUNT, ["b a b"], output)), Death(call, True)
        death.run(job.spec, job.run(until="commit"), "first")
        old = {"steps": [{"maps": 1, "reducers": 1}], "manifests": [job.status.checkpoint.code]}
        fields = job.status.to_fields() | {"checkpoint": {"version": 1, "stage": 4, **old}}
        job.status, job.ran = JobStatus.model_validate(fields), []
        assert job.run().lines() == ["a\t1", "b\t2"]
        replanned.add("plan" in job.ran)
        if not death.struck:
            break
    assert replanned == {True, False}


def test_the_pickled_steps_of_a_bundle_form_a_line(tmp_path):
    steps = Step(map=None), Step(reducers=1)
    for step in steps:
        for name in vars(step).keys() - set(SETTINGS):
            del vars(step)[name]
    with zipfile.ZipFile(bundle := tmp_path / "code.zip", "w") as archive:
        archive.writestr("podreduce.json", '{"variable": "", "carries": true}')
        archive.writestr("podreduce.pickle", pickle.dumps(([], steps)))
    job = run_inline("", ["a"], tmp_path / "out", code={"python": None, "bundle": str(bundle)})
    assert job.result().counters["step2.reduce.output_records"] == 1
