"""`get` and `ls`."""

import os
from pathlib import Path

from podreduce.store import Router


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
