"""A run's history lies outside its output, which holds none of the records that it left out."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from podreduce.client.local import runner
from podreduce.worker.records import hot_keys
from tests.support.inline import job_spec, run_inline

SECRET = "bob@example.org"
ANONYMOUS = """
import os, podreduce as mr
def anonymous(path, row):
    print(row)
    open(row["email"], "w").close()
    yield None, {"age": int(row["age"])}
job = mr.Job(map=anonymous)
"""
RUN = "run job.py -i in.jsonl -o out --skip-bad-records 5 --overwrite"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    Path("job.py").write_text(ANONYMOUS)
    rows = [{"email": "z" + SECRET, "age": 31}, {"email": SECRET, "age": SECRET}]
    Path("in.jsonl").write_text("\n".join([*map(json.dumps, rows), SECRET]))


def test_the_output_has_positions_and_types_and_the_history_has_the_rest(podreduce):
    said = podreduce(RUN).err
    assert sorted(os.listdir("out")) == ["_SUCCESS", "part-00000"]
    success = Path("out/_SUCCESS").read_text()
    assert SECRET not in success
    skipped = sorted(json.loads(success)["skipped"])
    assert skipped == ["in.jsonl, line 2: ValueError", "in.jsonl, line 3: BadRecord"]
    os.rename("out", "moved")
    for text in (said, podreduce("logs ./moved").out):
        assert f"line 3: '{SECRET}' is not one JSON value" in text
    assert f"int() with base 10: '{SECRET}'" in podreduce("status ./moved").out


def test_a_hot_key_stays_out_of_the_output(monkeypatch):
    monkeypatch.setattr(hot_keys, "SLOW_SECONDS", 0)
    source = "job = mr.Job(lambda _, key: [(key, 1)] * 2000, reduce=lambda key, _: [(1, 1)])"
    job = run_inline(source, [SECRET], os.path.abspath("out"))
    assert SECRET in job.result().warnings[0]
    assert json.loads(Path("out/_SUCCESS").read_text())["warnings"][0].startswith("The key … holds")


def test_a_history_goes_a_week_after_its_output(podreduce):
    for words in (RUN, RUN, RUN.replace("-o out", "-o other")):
        for file in Path("state").rglob("*.json"):
            os.utime(file, (0, 0))
        podreduce(words)
    assert len(list(Path("state").rglob("*.json"))) == 2
    assert podreduce("status ./out").status == 0


def test_a_run_whose_standard_error_is_closed_leaves_output_and_history(podreduce):
    unread, written = os.pipe()
    os.close(unread)
    assert (
        subprocess.run([sys.executable, "-m", "podreduce", *RUN.split()], stderr=written).returncode
        == 0
    )
    os.close(written)
    assert "Succeeded" in podreduce("status ./out").out


def test_a_run_that_is_interrupted_after_its_commit_leaves_its_history(podreduce):
    def interrupt(status):
        if status.phase == "Succeeded":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runner.run(job_spec("job = mr.Job()", ["a"], "out"), "job", on_status=interrupt)
    assert "Succeeded" in podreduce("status ./out").out
