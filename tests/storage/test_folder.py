"""What is particular to a local folder."""

import subprocess
import sys

import pytest

from podreduce.errors import JobError
from podreduce.storage import Router
from podreduce.storage.base import PART_BYTES

store = Router({})


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_pruning_leaves_only_objects(tmp_path):
    (tmp_path / "job/empty/deeper").mkdir(parents=True)
    (tmp_path / "beside/empty").mkdir(parents=True)
    (tmp_path / "job/link").symlink_to(tmp_path / "beside")
    store.put(f"{tmp_path}/job/kept/a", b"")
    store.begin_upload(f"{tmp_path}/job/stray/a", "stamp").write(b"x")
    store.prune(f"{tmp_path}/job")
    kept = ["beside", "beside/empty", "job", "job/kept", "job/kept/a", "job/link"]
    assert tree(tmp_path) == kept


def test_pruning_removes_the_folder_itself_and_is_safe_to_repeat(tmp_path):
    (tmp_path / "job/empty").mkdir(parents=True)
    store.prune(f"{tmp_path}/job")
    store.prune(f"{tmp_path}/job")
    assert tree(tmp_path) == []


def test_failed_writes_leave_no_file(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(JobError, match=f"{tmp_path}/folder: Is a directory"):
        store.put(f"{tmp_path}/folder", b"x")
    with pytest.raises(ZeroDivisionError), store.create(f"{tmp_path}/a") as writer:
        writer.write(bytes(PART_BYTES + 1))
        raise ZeroDivisionError
    assert tree(tmp_path) == ["folder"]


def test_a_file_in_the_way_is_named_and_kept(tmp_path):
    store.put(f"{tmp_path}/a", b"x")
    with pytest.raises(JobError, match=f"{tmp_path}/a/b: Not a directory"):
        store.put(f"{tmp_path}/a/b", b"y")
    assert store.get(f"{tmp_path}/a") == b"x"


def test_a_link_back_up_is_not_followed(tmp_path):
    store.put(f"{tmp_path}/in/a", b"x")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    assert [entry.url for entry in store.list(f"{tmp_path}/in")] == [f"{tmp_path}/in/a"]


def test_local_work_does_not_import_the_s3_client(tmp_path):
    program = (
        "import sys; from podreduce.storage import Router; "
        "Router().list(sys.argv[1]); print('urllib3' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path]) == b"False\n"
