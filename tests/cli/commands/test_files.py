"""`get`, `put`, `ls` and `rm`."""

import io
import os
from pathlib import Path

import pytest

from podreduce.storage import Router


def test_get_copies_an_output_as_it_is_and_replaces_only_when_told(podreduce, root):
    podreduce(f"run wordcount.py -i in.txt -o {root}/out --reducers 2 --compression gzip")
    assert "2 parts" in podreduce(f"get {root}/out copy").err
    assert sorted(os.listdir("copy")) == ["_SUCCESS", "part-00000.gz", "part-00001.gz"]
    assert all(
        file.read_bytes() == Router().get(f"{root}/out/{file.name}")
        for file in Path("copy").iterdir()
    )

    podreduce(f"run wordcount.py -i in.txt -o {root}/other --reducers 1")
    assert "--overwrite" in podreduce(f"get {root}/other copy").err
    assert podreduce(f"get {root}/other copy --overwrite").status == 0
    assert sorted(os.listdir("copy")) == ["_SUCCESS", "part-00000"]


def test_get_takes_one_file_but_no_folder_that_is_not_whole(podreduce, root):
    Router().put(f"{root}/half/part-00000", b"data")
    assert "has no _SUCCESS" in podreduce(f"get {root}/half copy").err
    assert not Path("copy").exists()
    assert [podreduce(f"get {root}/half/part-00000 copy").status for _ in "12"] == [0, 2]
    assert Path("copy/part-00000").read_bytes() == b"data"


def test_ls_lists_one_level_or_all(podreduce, root):
    for name in ("a b", "deep/er/c", "deep/d"):
        Router().put(f"{root}/{name}", b"12345")
    assert podreduce(f"ls {root}").out == f"     5 B  {root}/a b\n          {root}/deep/\n"
    assert podreduce(f"ls {root}/deep/ -r").out.split()[2::3] == [
        f"{root}/deep/d",
        f"{root}/deep/er/c",
    ]
    assert podreduce(f"ls {root}/deep/d").out.split() == ["5", "B", f"{root}/deep/d"]
    assert podreduce(f"ls {root}/absent").status == 2


def test_a_folder_of_other_jobs_outputs_is_called_that(podreduce):
    podreduce("run wordcount.py -i in.txt -o results/day1")
    refusal = podreduce("run wordcount.py -i in.txt -o results --overwrite").err
    assert "holds other jobs' outputs: day1." in refusal


def names_in(folder):
    return [entry.url.removeprefix(f"{folder}/") for entry in Router().list(folder)]


def test_put_takes_a_file_a_folder_or_a_glob_and_replaces_only_when_told(podreduce, s3):
    for name in ("books/a.txt", "books/deep/b.txt", "books/.env"):
        Router().put(os.path.abspath(name), b"text")
    for words in (f"books {s3}/all", f"books/*.txt {s3}/some", f"in.txt {s3}/x", f"in.txt {s3}/y/"):
        assert podreduce(f"put {words}").status == 0
    assert names_in(s3) == ["all/a.txt", "all/deep/b.txt", "some/a.txt", "x", "y/in.txt"]
    assert "--overwrite" in podreduce(f"put books/a.txt {s3}/x").err
    assert "is a file" in podreduce(f"put books {s3}/x --overwrite").err
    assert Router().get(f"{s3}/x") == Path("in.txt").read_bytes()
    assert podreduce(f"put books/a.txt {s3}/x --overwrite").status == 0
    assert Router().get(f"{s3}/x") == b"text"


def test_put_copies_an_output_whole_and_puts_nothing_into_one(podreduce, s3):
    podreduce("run wordcount.py -i in.txt -o out")
    podreduce(f"put out {s3}/out")
    assert podreduce(f"cat {s3}/out").out == podreduce("cat out").out != ""
    for words in (f"in.txt {s3}/out", f"in.txt {s3}/out/part-00000", f"out {s3}/out"):
        assert "holds a job's output" in podreduce(f"put {words} --overwrite").err


@pytest.mark.parametrize(
    ("words", "answer", "left"),
    [
        ("a --yes", "", 3),
        ("a -r", "", 3),
        ("a -r", "n\n", 3),
        ("a/../a -r --yes", "", 3),
        ("gone -r --yes", "", 3),
        ("a/1", "y\n", 2),
        ("a -r --yes", "", 1),
    ],
)
def test_rm_removes_only_what_is_named_and_agreed(podreduce, s3, monkeypatch, words, answer, left):
    for name in ("a/1", "a/b/2", "ab"):
        Router().put(f"{s3}/{name}", b"x")
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    assert podreduce(f"rm {s3}/{words}").status == (2 if left == 3 else 0)
    assert names_in(s3) == ["a/1", "a/b/2", "ab"][3 - left :]
