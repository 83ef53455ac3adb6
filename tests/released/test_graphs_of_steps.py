"""What users stored with 0.2.0 opens, and its unfinished runs end with the right output."""

from itertools import count
from pathlib import Path
from unittest import mock

import pytest

import podreduce as mr
from podreduce.cli.debugger import debug_attempt
from podreduce.errors import JobError
from podreduce.spec.migrations.bundle import current_steps
from podreduce.spec.protocol import NextStage
from podreduce.storage import Router
from podreduce.storage.documents import save
from podreduce.workdir.history import AttemptRecord
from tests.released.copying import copy_release
from tests.support.dying import Death
from tests.support.inline import WORD_COUNT, InlineJob, job_spec


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    copy_release("d2f6385", tmp_path)
    (tmp_path / "done/history.json").rename(tmp_path / "done/.podreduce-history")
    monkeypatch.chdir(tmp_path)


def test_an_output_and_its_history_open(podreduce):
    assert podreduce("cat done").out == "-99\t[true,[1]]\n-98\t[true,[1]]\n-97\t[true,[1]]\n"
    assert "in.txt, line 3: 'a x': ValueError" in podreduce("status ./done").out
    assert "Skipped" in podreduce("logs ./done").out


def test_the_output_can_be_replaced_with_its_history(podreduce, tmp_path, monkeypatch):
    monkeypatch.setenv("MENDED", "1")
    assert podreduce("run job.py -i in.txt -o done --overwrite --skip-bad-records 1").status == 0
    assert {path.name for path in tmp_path.glob("done/*")} == {"_SUCCESS", "part-00000"}


@pytest.mark.parametrize("output", ["failed", "pickled"])
def test_a_failed_run_keeps_none_of_its_wrong_sums(podreduce, monkeypatch, output):
    monkeypatch.setenv("MENDED", "1")
    assert podreduce(f"resume ./{output}").status == 0
    assert podreduce(f"cat {output}").out == "-99\t[2,[1]]\n-98\t[2,[1]]\n-97\t[2,[1]]\n"


def test_debug_says_that_the_attempt_is_from_before_an_upgrade(tmp_path):
    job = InlineJob(job_spec(WORD_COUNT, ["a"], tmp_path / "out"))
    assignment = job.run(until="map")
    outdate(job)
    with pytest.raises(JobError, match="Resume the job, and debug"):
        debug_attempt(Router(), assignment)


def outdate(job):
    for manifest in Path(job.scratch, "work/manifests").glob("*.json"):
        manifest.write_text('{"version": 2}')


@pytest.mark.usefixtures("clock")
def test_a_resumed_commit_is_finished_without_the_input(tmp_path):
    Path("text").write_text("b a b")
    for call in count(1):
        job = InlineJob(job_spec(WORD_COUNT, [{"path": f"{tmp_path}/text"}], tmp_path / str(call)))
        Death(call, True).run(job.spec, commit := job.run(until="commit"), "first")
        if list(Path(job.scratch).glob("work/intents/*")):
            break
    last = NextStage(job.status.checkpoint.work.number, "reduce", 1, is_last=True)
    times = {"started": 0, "updated": 0, "ended": True, "records": 0, "log_bytes": 0}
    record = AttemptRecord(uid="seal", assignment=commit, node=None, next=last, **times)
    save(Router(), f"{job.scratch}/history/seal.json", record)
    outdate(job)
    Path("text").unlink()
    job.status.phase = "Failed"
    assert job.resume().lines() == ["a\t1", "b\t2"]
    assert job.ran == ["plan", "commit", "cleanup"]


def test_a_pickled_total_order_is_sampled_after_its_map():
    def build():
        numbers = mr.Job(map=lambda path, line: [(line, int(line))])
        ordered = numbers.repeat(lambda j: j.then(lambda k, n: [(n, n)], total_order=True), times=2)
        return ordered.join(numbers).then(lambda *pair: [pair], side={"s": ordered})

    def numbering(steps):
        return [(s.origins, s.side, s.loop, s.only_sorts, s.outputs) for s in steps], steps[-2].map

    with mock.patch("podreduce.job.graph._maps_before_sampling", return_value=False):
        old = build().steps
    assert numbering(current_steps(old)) == numbering(build().steps) != numbering(old)
