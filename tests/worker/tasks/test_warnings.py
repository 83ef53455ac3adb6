"""Mistakes that let a job succeed, and get a warning; and those that the plan refuses."""

import functools

import pytest

import podreduce as mr
from podreduce.errors import JobError
from tests.support.inline import WORD_COUNT, run_inline


def warnings_of(tmp_path, source, inputs=("a", "b"), **fields):
    job = run_inline(source, inputs, tmp_path / "out", **fields)
    assert job.status.warnings[-1:] == job.result().warnings[-1:]
    return job.result().warnings


@pytest.mark.parametrize(
    ("functions", "culprit"),
    [
        ("map=lambda path, line: None", "map"),
        ("map=lambda path, line: None, reduce=sum", "map"),
        ("reduce=lambda key, values: None", "reduce"),
        (").then(map=lambda key, value: None", "step2's map"),
    ],
)
def test_a_function_that_gave_nothing(tmp_path, functions, culprit):
    (warning,) = warnings_of(tmp_path, f"job = mr.Job({functions})")
    assert warning.startswith(f"{culprit} gave no pair for any of its 2 records")


def test_no_warning_if_one_task_gave_something_or_there_was_no_input(tmp_path):
    assert warnings_of(tmp_path / "one", WORD_COUNT, ["a", " "]) == []
    assert warnings_of(tmp_path / "none", WORD_COUNT, [""]) == []
    source = "job = mr.Job(map=lambda path, line: mr.emit('side', line, 1))"
    assert warnings_of(tmp_path, source, namedOutputs={"side": {"path": f"{tmp_path}/side"}}) == []


def test_files_that_are_left_in_the_working_folder(tmp_path):
    source = """
    import os, pathlib
    pathlib.Path("made-while-loading").touch()
    def save(path, line):
        pathlib.Path(f"{line}.jpg").touch()
        pathlib.Path("temporary").touch()
        os.remove("temporary")
        yield line, 1
    job = mr.Job(map=save)
    """
    (warning,) = warnings_of(tmp_path, source)
    assert "map left files in its working folder" in warning and "2, such as a.jpg" in warning


def test_blank_rows_are_counted_and_reported(tmp_path):
    rows = {"text": "note\nalpha\n\nbeta\n \n", "format": "csv", "alias": "in.csv"}
    job = run_inline("job = mr.Job()", [rows], tmp_path / "out", splitSize=6)
    assert job.result().counters["map.blank_rows"] == 2
    assert "skipped: 2, the first in in.csv" in job.result().warnings[-1]


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ({"map": mr.batched(lambda values: [], 2)}, "(keys, values)"),
        ({"map": mr.tables(lambda table: table)}, "(path, table)"),
        ({"map": mr.per_task(lambda key, value: [])}, "(records)"),
        ({"map": mr.concurrent(lambda a, b, c: [], 2)}, "(key, value)"),
        ({"map": {"in": lambda key, value, *, more: []}}, "(key, value)"),
        ({"combine": lambda values: [], "reduce": sum}, "combine is called with (key, values)"),
        ({"partition_by": lambda key, value: key}, "partition_by is called with (key)"),
        ({"sort_values_by": lambda: 0}, "sort_values_by is called with (value)"),
        ({"read": lambda file: []}, "read is called with (path, file)"),
    ],
)
def test_a_function_with_the_wrong_number_of_arguments(functions, message):
    with pytest.raises(JobError) as refusal:
        mr.Job(**functions).test({"in": []})
    assert message in str(refusal.value)


def test_a_decorator_may_supply_arguments():
    def three(client, key, value):
        yield client, value

    two = functools.wraps(three)(lambda key, value: three("client", key, value))
    assert mr.Job(map=two).test([("k", 1)]) == [("client", 1)]
