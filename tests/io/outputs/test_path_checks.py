"""Links, and disks that ignore case, give one folder two names."""

import os
from pathlib import Path

import pytest

from podreduce.errors import JobError
from podreduce.io.outputs.lease import leases_on
from podreduce.storage import Router
from tests.support.inline import InlineJob, job_spec, run_inline

AS_ROWS = "job = mr.Job(map=lambda path, row: [(None, row)])"


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data/raw/day=1").mkdir(parents=True)
    Path("data/raw/day=1/a.jsonl").write_text('{"v": 1}')


def table_job(given="data/raw", output=(), **fields):
    shape = {"format": "jsonl", "partitionBy": ["day"], "overwritePartitions": True, **dict(output)}
    inputs = [given if isinstance(given, dict) else {"path": os.path.abspath(given)}]
    output = {"path": os.path.abspath("data/clean"), **shape}
    return InlineJob(job_spec(AS_ROWS, inputs, output, **fields))


def rows_of(*days):
    return {"text": "\n".join(f'{{"day": "{day}", "v": 2}}' for day in days), "format": "jsonl"}


@pytest.mark.parametrize("glob", ["data/*/day=*/*.jsonl", "data/*/*/*.jsonl", "d*/*/day=1"])
def test_a_glob_that_would_take_in_the_partitions_is_refused_the_first_time(glob):
    assert table_job(glob).run().status.reason == "OutputOverlapsInput"


@pytest.mark.parametrize("target", ["", "day=1", "day=1/part-00000.jsonl"])
@pytest.mark.parametrize("is_listed", [False, True])
def test_a_link_into_the_output_is_refused(target, is_listed):
    table_job().run().result()
    link = Path("data/raw/old" + ".jsonl" * target.endswith("jsonl"))
    link.symlink_to(os.path.abspath(f"data/clean/{target}"))
    Path("list").write_text(str(next(link.rglob("part-*"), link)))
    job = table_job({"pathsFrom": os.path.abspath("list")} if is_listed else "data/raw").run()
    assert job.status.reason == "OutputOverlapsInput" and "data/raw/old" in job.status.message


def test_a_link_into_the_cache_is_refused():
    cache = {"path": os.path.abspath("cache")}
    table_job(cache=cache).run().result()
    Path("data/raw/old").symlink_to(cache["path"])
    job = table_job({"path": os.path.abspath("data/raw"), "format": "lines"}, cache=cache).run()
    assert "takes in the cache" in job.status.message


@pytest.mark.parametrize("path", ["link", "link/inner"])
@pytest.mark.parametrize("field", ["namedOutputs", "cache", "storage"])
def test_another_name_for_the_output_is_refused(path, field):
    Path("data/clean").mkdir()
    Path("link").symlink_to("data/clean")
    path = os.path.abspath(path)
    fields = {"namedOutputs": {"side": {"path": path}}, "cache": {"path": path}}
    job = table_job(**{field: fields.get(field, {"scratch": path})}).run()
    assert job.ran == ["plan"] and "is another name for" in job.status.message


def test_a_commit_does_not_wait_for_its_own_lease(tmp_path):
    Path("link").symlink_to("data")
    folders = [f"{tmp_path}/data", f"{tmp_path}/link"]
    with pytest.raises(JobError, match="another name"), leases_on(Router(), folders, "job", "uid"):
        pass
    assert os.listdir("data") == ["raw"]


def test_nothing_is_replaced_or_deleted_through_a_link():
    table_job().run().result()
    Path("data/clean/day=1").rename("archived")
    Path("data/clean/day=1").symlink_to(os.path.abspath("archived"))
    assert len(table_job(rows_of("2")).run().result().parts) == 2
    whole = {"overwritePartitions": None, "overwrite": True}
    for job in (table_job(rows_of("1")), table_job(rows_of("2"), whole)):
        assert "day=1 is a link" in job.run().status.message
        job.delete()
    assert table_job("archived").run().status.reason == "OutputOverlapsInput"
    assert [path.read_text() for path in Path("archived").iterdir()] == ['{"v":1}\n']


def test_the_output_itself_may_be_a_link():
    Path("disk").mkdir()
    Path("data/clean").symlink_to("../disk")
    table_job().run().result()
    table_job(rows_of("2"), {"overwritePartitions": None, "overwrite": True}).run().result()
    assert sorted(os.listdir("disk")) == ["_SUCCESS", "day=2"]


def ignore_case(monkeypatch, name, twin):
    """As on a Mac's disk, `twin` leads to the folder `name`, and is neither listed nor a link."""
    Path(f"data/clean/{name}").mkdir(parents=True, exist_ok=True)
    Path(f"data/clean/{twin}").symlink_to(name)
    listdir = os.listdir
    monkeypatch.setattr(os, "listdir", lambda folder: [n for n in listdir(folder) if n != twin])
    monkeypatch.setattr(Path, "is_symlink", lambda path: False)


@pytest.mark.parametrize("output", [{}, {"overwritePartitions": None, "overwrite": True}])
@pytest.mark.parametrize("days", [["paris"], ["Paris", "paris"]])
def test_partitions_that_the_disk_takes_for_one_lose_no_row(monkeypatch, days, output):
    table_job(rows_of("Paris", "Paris")).run().result()
    ignore_case(monkeypatch, "day=Paris", "day=paris")
    job = table_job(rows_of(*days), output).run()
    assert "day=paris and day=Paris as one folder" in job.status.message
    assert Path("data/clean/day=Paris/part-00000.jsonl").read_text() == '{"v":2}\n' * 2


def test_a_partition_column_that_pyarrow_would_not_see_is_refused(tmp_path):
    output = {"path": f"{tmp_path}/out", "format": "parquet", "partitionBy": ["a", "_day"]}
    job = run_inline(AS_ROWS, ["x"], output)
    assert job.ran == ["plan"] and "cannot be partitioned by '_day'" in job.status.message


def test_a_scratch_folder_inside_the_input_is_refused_by_its_cause(podreduce):
    Path("job.py").write_text("import podreduce as mr\njob = mr.Job()")
    assert "takes in the scratch" in podreduce("run job.py -i data --scratch data/tmp -o o").err
    assert podreduce("run job.py -i data --scratch data/_tmp -o o").status == 0
