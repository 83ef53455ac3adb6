"""Requirements that are on this machine."""

from pathlib import Path

import pytest

from tests.support.wheels import wheel_of, write_project

JOB = "import podreduce as mr, tool\njob = mr.Job(map=lambda path, line: [(line, tool.N)])"


@pytest.fixture(autouse=True)
def with_no_package_index(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    Path("job.py").write_text(JOB)
    Path("in").write_text("a")


@pytest.mark.parametrize("requirement", ["./project", "tool-1.0-py3-none-any.whl"])
def test_a_local_project_or_wheel_is_installed(podreduce, requirement):
    write_project(Path("project"), "tool", "N = 7")
    name, wheel = wheel_of("tool", "N = 7")
    Path(name).write_bytes(wheel)
    ran = podreduce(f"run job.py -i in --limit 1 --requirement {requirement}")
    assert ran.out == "a\t7\n", ran.err


@pytest.mark.parametrize(
    ("requirement", "error"),
    [("./gone.whl", "./gone.whl does not exist"), (".", "could not build .")],
)
def test_one_that_cannot_be_had_is_named(podreduce, requirement, error):
    assert error in podreduce(f"run job.py -i in -o out --requirement {requirement}").err
