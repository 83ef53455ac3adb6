import pytest

from podreduce.client.cluster.staging import Staging
from podreduce.errors import JobError
from podreduce.storage import Router
from podreduce.worker.code.side_files import side_files
from tests.support.inline import job_spec, run_inline
from tests.support.web import site


@pytest.fixture
def folder(tmp_path):
    for name in ("a.txt", "b#c.txt", "words/de/x"):
        (path := tmp_path / "own" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name)
    return tmp_path / "own"


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("a.txt#dict", "dict"),
        ("a*#dict", "dict"),
        ("b#c.txt", "b#c.txt"),
        ("b#c.txt#d", "d"),
        ("words#w", "w/de/x"),
    ],
)
def test_a_file_may_be_given_another_name(folder, tmp_path, s3, typed, name):
    source = f"job = mr.Job(map=lambda path, line: [(open({name!r}).read(), None)])"
    code = {"files": [f"{folder}/{typed}"]}
    ((_, entry),) = side_files(Router(), code["files"][0])
    job = run_inline(source, ["x"], tmp_path / "out", code=code)
    assert job.lines() == [entry.url.removeprefix(f"{folder}/")]

    staging = Staging(job_spec(source, ["x"], f"{s3}/out", code=code), f"{s3}/_podreduce/staged/1")
    staging.upload(Router(), str(tmp_path / "kept"))
    assert [found for found, _ in side_files(Router(), staging.spec.code.files[0])] == [name]


def test_several_files_cannot_share_a_name(folder):
    with pytest.raises(JobError, match="several files"):
        side_files(Router(), f"{folder}/*.txt#one")


@pytest.mark.parametrize("name", ["..", "."])
def test_the_name_stays_in_the_working_folder(folder, tmp_path, name):
    code = {"files": [f"{folder}/a.txt#{name}"]}
    assert "no usable name" in run_inline("", ["x"], tmp_path / "out", code=code).status.message


def test_a_sign_in_page_is_no_side_file():
    with site({"a.txt": b"<!DOCTYPE html><html>Sign in", "m.bin": b"PK\3\4\0"}) as served:
        assert side_files(Router(), f"{served.url}/m.bin#model")[0][0] == "model"
        with pytest.raises(JobError, match="HTML"):
            side_files(Router(), f"{served.url}/a.txt")
