"""What editors and type checkers know of the library."""

import inspect
from pathlib import Path

from mypy import api

import podreduce as mr
from podreduce.client.api.options import Options
from podreduce.spec.data import READING_OPTIONS
from podreduce.spec.job import JobSpec
from podreduce.spec.options import NESTED_OPTIONS

PROGRAM = """
import podreduce as mr
job = mr.Job(map=lambda path, line: [(line, 1)], reduce=sum)
job.run("in", "out", reducers=2, memory="1Gi", columns=["a"]).to_arrow()
job.run("in", "out", reducer=2)  # wrong
job.submit("in", "out", output_format="xlsx")  # wrong
job.preview("in", parallelism="2")  # wrong
job.then(reduse=sum)  # wrong
mr.Jbo  # wrong
"""


def test_every_field_and_flag_is_an_option():
    fields = JobSpec.model_fields.keys() - {"inputs", "output", "revision"}
    of_files = {"inputs_from", "files", "requirements", "requirements_from", "find_links"}
    flags = {*READING_OPTIONS, *NESTED_OPTIONS, *of_files, "env", "secrets", "gpus", "until"}
    assert Options.__optional_keys__ == fields | flags


def test_then_takes_all_that_a_job_does_but_read():
    own, later = (inspect.signature(each).parameters for each in (mr.Job.__init__, mr.Job.then))
    assert own.keys() - later.keys() == {"read"}


def test_mypy_finds_a_wrong_name_or_value(monkeypatch):
    monkeypatch.setenv("MYPYPATH", str(Path(mr.__file__).parents[1]))
    options = [
        "--config-file=",
        "--follow-imports=silent",
        "--no-site-packages",
        "--ignore-missing-imports",
    ]
    report = api.run([*options, "--cache-dir=/dev/null", "-c", PROGRAM])[0]
    found = {int(line.split(":")[1]) for line in report.splitlines() if ": error:" in line}
    assert found == {n for n, line in enumerate(PROGRAM.splitlines(), 1) if "# wrong" in line}


def test_dir_lists_the_public_names():
    assert dir(mr) == sorted(mr.__all__) and all(hasattr(mr, name) for name in dir(mr))
