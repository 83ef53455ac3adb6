"""The cache, mended code and the merge stage, as pods."""

import tempfile
from pathlib import Path

import pytest

from podreduce.planner.merging import OVERRIDE_VARIABLE
from tests.cluster.jobs import unique
from tests.cluster.test_command import adopt, podreduce
from tests.support.cluster import ROOT, kubectl

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("side_by_side")]

TYPO = """
import podreduce as mr

def numbers(path, line):
    yield "n", int(line)

def total(key, values):
    yield key, sum(valeus)

job = mr.Job(map=numbers, reduce=total)
"""


@pytest.mark.repeat
def test_a_second_run_starts_pods_only_for_the_new_files(cluster):
    cache = f"s3://podreduce/tests/{unique('cache')}"
    with tempfile.TemporaryDirectory() as here:
        Path(here, "in").mkdir()

        def run(**files):
            for file, text in files.items():
                Path(here, "in", file).write_text(text)
            name = unique("daily")
            options = f"-i in -o out --overwrite --cache {cache} --name {name}"
            podreduce(f"submit {options}", ROOT / "examples/wordcount.py", cwd=here)
            return adopt(cluster, name), Path(here, "out/part-00000").read_text()

        assert run(a="x y\n", b="x\n")[1] == "x\t2\ny\t1\n"
        job, counts = run(c="y z\n")
    assert counts == "x\t2\ny\t2\nz\t1\n"
    shown = podreduce(f"status {job.name}").stdout
    assert "Reused 1 of 2 map tasks" in shown and job.status["counters"]["map.reused_bytes"] == 6
    assert {record.assignment.task for record in job.history()} & {"map-0", "map-1"} == {"map-1"}


LOOKS_UP = """
import os, subprocess
import pyarrow
import podreduce as mr

READERS = {
    "compiled": lambda path: pyarrow.OSFile(os.path.realpath(path)).read(),
    "program": lambda path: subprocess.check_output(["sh", "-c", f"cat {path}"]),
}
job = mr.Job(map=lambda _, name: [(name, int(READERS[name](f"/rates/{name}")))])
"""


def test_a_pod_sees_what_compiled_code_and_programs_read_from_a_volume(cluster):
    cache = {"path": f"s3://podreduce/tests/{unique('cache')}"}
    for rate in "12":
        cluster.create(
            "ConfigMap", name := unique("rates"), data={"compiled": rate, "program": "1"}
        )
        pod = {
            "volumes": [{"name": "rates", "configMap": {"name": name}}],
            "volumeMounts": [{"name": "rates", "mountPath": "/rates"}],
        }
        texts, code = ["compiled", "program"], {"python": LOOKS_UP}
        job = cluster.submit("rates", texts=texts, code=code, cache=cache, pod=pod)
        job.wait(phase="Succeeded")
        assert job.output() == [["compiled", rate], ["program", "1"]]
    assert job.status["reuse"] == (
        "Reused 1 of 2 map tasks from the cache; 1 to map: the file /rates/compiled changed"
    )


def test_a_mended_reducer_starts_no_map_pod(cluster):
    name = unique("typo")
    with tempfile.TemporaryDirectory() as here:
        for file, text in {"job.py": TYPO, "broken.py": "def (", "n": "1\n2\n"}.items():
            Path(here, file).write_text(text)
        submit = f"submit job.py -i n -o out --name {name} --max-attempts 1"
        assert f"resume {name} --code JOB" in podreduce(submit, status=1, cwd=here).stderr
        job = adopt(cluster, name)
        assert (
            "does not load"
            in podreduce(f"resume {name} --code broken.py", status=2, cwd=here).stderr
        )
        assert (job.status["phase"], job.status["maps"]) == ("Failed", "1/1")

        Path(here, "job.py").write_text(TYPO.replace("valeus", "values"))
        resumed = podreduce(f"resume {name} --code job.py --wait", cwd=here)
    assert "Keeps the finished tasks: 1 of map" in resumed.stderr and job.output() == [["n", "3"]]
    assert [record.assignment.kind for record in job.history()].count("map") == 1


def test_a_repeated_submit_resumes_with_the_code_and_inputs_as_they_are_now(cluster):
    name = unique("retry")
    with tempfile.TemporaryDirectory() as here:
        Path(here, "job.py").write_text(TYPO)
        Path(here, "n").write_text("1\nx\n")
        submit = f"submit job.py -i n -o out --name {name} --max-attempts 1 --resume"
        podreduce(submit, status=1, cwd=here)
        job = adopt(cluster, name)

        Path(here, "n").write_text("1\n2\n")
        assert "the input n changed" in podreduce(submit, status=1, cwd=here).stderr

        Path(here, "job.py").write_text(TYPO.replace("sum(valeus)", "mr.params['p'] * sum(values)"))
        resumed = podreduce(f"{submit} --param p=ab --param a=b", cwd=here)
        assert "Keeps the finished tasks: 1 of map" in resumed.stderr
        assert Path(here, "out/part-00000").read_text() == "n\tababab\n"
    assert [record.assignment.kind for record in job.history()].count("map") == 2


@pytest.mark.repeat
def test_a_merge_is_a_task_like_any_other(cluster):
    pod = {"env": [{"name": OVERRIDE_VARIABLE, "value": "always"}]}
    job = cluster.submit("merge", reducers=2, pod=pod)
    status = job.check_counts()
    assert status["merges"] == "1/1" and status["counters"]["merge.input_bytes"] > 0
    assert "merge-0" in job.pods_ever_made()
    assert "merge 1/1" in kubectl("mr", "status", job.name)
