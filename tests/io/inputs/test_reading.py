"""What reading adds to every format."""

import os
import shutil

import pytest

from podreduce.errors import JobError
from podreduce.storage import Changed, Router
from tests.support.files import plan, read, values, write

FOLDER = "year=2024/x/city=S%C3%A3o %2F%3D/_kind=__HIVE_DEFAULT_PARTITION__/n=9"
FILES = {
    "a.csv": b"n\nown\n",
    "a.jsonl": b'{"n": "own"}',
    "a.json": b'[{"n": "own"}]',
    "m=1.parquet": write([(None, {"n": "own"})], "parquet")[0],
}


@pytest.mark.parametrize("name", FILES)
def test_folders_add_columns(name):
    row = {"n": "own", "year": "2024", "city": "São /=", "_kind": None}
    assert read(f"{FOLDER}/{name}", FILES[name]) == [row]


def test_folders_add_nothing_to_what_is_not_a_row():
    assert read(f"{FOLDER}/a.txt", b"line") == ["line"]
    assert read(f"{FOLDER}/a.jsonl", b"[1]") == [[1]]


def test_a_file_replaced_by_one_of_the_same_size_and_time(tmp_path):
    path, other = tmp_path / "a.txt", tmp_path / "b.txt"
    path.write_text("old")
    planned = plan(Router(), path)
    other.write_text("new")
    shutil.copystat(path, other)
    os.replace(other, path)
    with pytest.raises(JobError, match="changed after the job began"):
        values(Router(), planned)


def test_an_etag_from_another_machine_or_from_the_release_is_only_a_size_and_a_time(tmp_path):
    (path := tmp_path / "a").write_text("old")
    released = f"3-{path.stat().st_mtime_ns}"
    for etag in (released, f"{released}/elsewhere/1-2"):
        assert list(Router().stream(str(path), etag=etag)) == [b"old"]
    with pytest.raises(Changed):
        list(Router().stream(str(path), etag=released[:-1]))
