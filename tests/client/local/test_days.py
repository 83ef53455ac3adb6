"""Runs for different days of one table leave each other alone."""

import json
import os
import re
from pathlib import Path

import pytest

from podreduce.cli.dashboard.local_runs import LocalRuns
from podreduce.client.local import runner
from podreduce.io.outputs import folder
from tests.support.inline import InlineJob, job_spec

JOB = """
import os
import podreduce as mr
def total(day, values):
    if os.path.exists(f"{mr.params['outages']}/{day}"):
        raise OSError(f"no service on day {day}")
    mr.count(f"day {day}")
    yield None, {"day": day, "n": sum(values)}
job = mr.Job(map=lambda path, line: [(line, 1)], reduce=total)
"""
SHAPE = {"format": "jsonl", "partitionBy": ["day"], "overwritePartitions": True}


@pytest.fixture
def run_day(podreduce):
    def run(day, more=""):
        Path(f"{day}.txt").write_text("\n".join(day))
        shape = "--output-format jsonl --partition-output-by day --overwrite-partitions"
        fields = f"--param outages={os.getcwd()}/outages --max-attempts 1"
        return podreduce(f"run job.py -i {day}.txt -o t {shape} {fields} {more}")

    Path("job.py").write_text(JOB)
    Path("outages").mkdir()
    return run


def spec_of(day):
    return job_spec(JOB, [day], {"path": os.path.abspath("t"), **SHAPE}, params={"outages": "/no"})


def test_the_command_names_the_partitions_that_it_replaced(run_day, podreduce):
    run_day("abc")
    said = run_day("bd").err
    assert re.search(r"succeeded.*: 2 parts in ", said)
    assert "replaced day=b; added day=d; kept 2" in said
    assert "replaced day=b; added day=d; kept 2" in podreduce("status ./t").out


def test_each_run_reports_its_own_outcome():
    others = [InlineJob(spec_of("2"))]

    def commit_another_day(status):
        if status.phase == "Succeeded" and others:
            others.pop().run().result()

    result = runner.run(spec_of("1"), "first", on_status=commit_another_day)
    assert "day 2" in json.loads(Path("t/_SUCCESS").read_text())["counters"]
    assert "day 1" in result.counters and result.partitions == ["day=1"]


def test_a_plan_is_not_misled_by_a_commit_that_passes_while_it_looks(monkeypatch):
    InlineJob(spec_of("1")).run()
    (Path("t/day=1") / "part-00000.jsonl").rename("t/day=1/part-00007.jsonl")
    summary = Path("t/_SUCCESS")
    summary.write_text(summary.read_text().replace("00000", "00007"))
    other, read_summary = InlineJob(spec_of("1")), folder.read_summary
    other.run(until="commit")

    def late(store, path):
        monkeypatch.setattr(folder, "read_summary", read_summary)
        other.run().result()
        return read_summary(store, path)

    monkeypatch.setattr(folder, "read_summary", late)
    assert len(InlineJob(spec_of("2")).run().result().parts) == 2


def test_failed_days_outlast_other_days_and_each_has_its_own_address(run_day, podreduce):
    for day in "12":
        Path(f"outages/{day}").touch()
    logs = [re.search("podreduce (logs .*)", run_day(day).err)[1] for day in "12"]
    assert run_day("3").status == 0
    for day, command in zip("12", logs, strict=True):
        assert f"no service on day {day}" in podreduce(command).out
    assert podreduce("status ./t").out.count("Another run to this table has not succeeded") == 2
    runs = LocalRuns(os.getcwd())
    phases = sorted(runs.job(job.key).status.phase for job in runs.listing().jobs)
    assert phases == ["Failed", "Failed", "Succeeded"]

    for day in "12":
        Path(f"outages/{day}").unlink()
    assert podreduce(f"resume {logs[0].split()[1]}").status == 0
    assert sorted(path.name for path in Path("t").glob("day=*")) == ["day=1", "day=3"]
    assert podreduce("resume ./t").status == 0
    assert len(podreduce("cat t").out.splitlines()) == 3 and not os.path.exists("_podreduce")


def test_resume_continues_only_the_run_of_the_same_day(run_day):
    Path("outages/1").touch()
    assert run_day("1").status == 1 and "Resuming" not in run_day("2", "--resume").err
    Path("outages/1").unlink()
    assert "Resuming" in run_day("1", "--resume").err and not os.path.exists("_podreduce")


def test_running_a_failed_day_again_removes_its_earlier_run(run_day):
    Path("outages/1").touch()
    assert [run_day("1").status, run_day("1").status, len(os.listdir("_podreduce"))] == [1, 1, 1]
    Path("outages/1").unlink()
    assert run_day("1").status == 0 and not os.path.exists("_podreduce")


@pytest.mark.parametrize("side", ["{path: side}", "{path: side, partitionBy: [day]}"])
def test_no_advice_leads_to_replacing_earlier_days_of_a_named_output(run_day, side):
    Path("job.py").write_text(JOB.replace("mr.count(", "mr.emit('side', 1, {'day': day}) or str("))
    Path("spec.yaml").write_text(f"namedOutputs: {{side: {side}}}")
    assert run_day("1", "--spec spec.yaml").status == 0
    said = run_day("2", "--spec spec.yaml").err
    assert "overwritePartitions in namedOutputs.side" in said and "--overwrite" not in said
