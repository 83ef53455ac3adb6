"""What users stored with the first release opens, whole."""

import json
from pathlib import Path

import pytest

import podreduce as mr
from podreduce.client.local.history import find_run
from podreduce.spec.status import JobStatus
from podreduce.storage import Router
from tests.released.copying import copy_release
from tests.support.inline import InlineJob, job_spec

COUNTS = {"be": 2, "not": 1, "or": 1, "to": 2}


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    copy_release("1b26cca", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("format", ["text", "jsonl", "parquet", "pairs"])
def test_an_output_and_its_history(podreduce, format):
    lines = podreduce(f"cat ./{format}").out.splitlines()
    rows = [json.loads(line).values() if line[0] == "{" else line.split() for line in lines]
    assert {word: int(count) for word, count in rows} == COUNTS
    status = json.loads(podreduce(f"status ./{format} --json").out)
    assert (status["phase"], status["counters"]["words"]) == ("Succeeded", 6)
    assert "mapping to be or" in podreduce(f"logs ./{format}").out


def test_pairs_are_read_by_a_program_and_by_a_job(podreduce):
    assert dict(mr.read_pairs("pairs")) == COUNTS
    Path("copy.py").write_text("import podreduce as mr\njob = mr.Job(reduce=sum)")
    assert podreduce("run copy.py -i pairs -o copied").status == 0
    assert podreduce("cat copied").out == "be\t2\nnot\t1\nor\t1\nto\t2\n"


def test_an_output_can_be_replaced(podreduce, monkeypatch):
    monkeypatch.setenv("MENDED", "1")
    assert podreduce("run job.py -i in.txt -o text --overwrite").status == 0
    assert podreduce("cat text").out == "be\t2\nnot\t1\nor\t1\nto\t2\n"
    assert not Path("text/part-00001").exists()


def test_a_failed_run_shows_its_cause(podreduce):
    assert "ValueError: not mended" in podreduce("status ./failed").out
    assert 'raise ValueError("not mended")' in podreduce("logs ./failed --failed").out
    assert "from before an upgrade" in podreduce("debug ./failed").err


def test_todays_tasks_finish_a_failed_job_from_its_frozen_code(tmp_path, monkeypatch):
    run = find_run(Router(), str(tmp_path / "failed"))
    job = InlineJob(job_spec("", [{"path": str(tmp_path / "in.txt")}], run.output, reducers=2))
    job.uid, job.status, job.resume_token = run.uid, JobStatus.model_validate(run.status), "go on"
    monkeypatch.setenv("MENDED", "1")
    assert sorted(job.run().lines()) == [f"{word}\t{n}" for word, n in COUNTS.items()]
