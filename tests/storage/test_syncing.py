"""Every file of a large output is synced, by one `syncfs` where that can be trusted."""

import errno
import os
import sys

import pytest

from podreduce.errors import JobError
from podreduce.storage import Router, folder, syncing

EXT4, FUSE = 0xEF53, 0x65735546

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has syncfs")


@pytest.fixture
def synced(monkeypatch, tmp_path):
    """The paths that got an `fsync`, and for each `syncfs` the number of files that it found."""
    events, call = [], syncing._call

    def spy(name, *arguments):
        if name == "syncfs":
            events.append(len(list(tmp_path.glob("*/*"))))
        else:
            call(name, *arguments)

    for module in (folder, syncing):
        monkeypatch.setattr(module, "MANY_PATHS", 100)
    monkeypatch.setattr(syncing, "_call", spy)
    monkeypatch.setattr(syncing, "_kernel", lambda: [6, 1])
    monkeypatch.setattr(syncing, "_type_of", lambda descriptor: EXT4)
    monkeypatch.setattr(folder, "_fsync", events.append)
    return events


def put_many(root, count):
    """Returns the files, and all folders above them."""
    files = [root / str(number % 3) / str(number) for number in range(count)]
    batches = ({str(file): b"x" for file in files[start::2]} for start in range(2))
    Router({}).put_many(str(root), batches)
    assert all(file.read_bytes() == b"x" for file in files)
    return {str(path) for file in files for path in (file, *file.parents)}


def test_many_files_share_one_syncfs_after_the_last(tmp_path, synced):
    put_many(tmp_path, 200)
    # The folders above may be on other disks.
    assert synced[0] == 200 and all(map(tmp_path.is_relative_to, synced[1:]))


def test_many_folders_share_one_too(tmp_path, synced):
    folders = [tmp_path / "table" / str(number) for number in range(200)]
    for each in folders:
        each.mkdir(parents=True)
    Router({}).sync(list(map(str, folders)))
    assert synced[0] == 200 and all(map(tmp_path.is_relative_to, synced[1:]))


def test_few_files_do_not_wait_for_the_whole_disk(tmp_path, synced):
    assert put_many(tmp_path, 5) == set(synced)


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (sys, "platform", "darwin"),
        (syncing, "_kernel", lambda: [5, 15]),
        (syncing, "_type_of", lambda descriptor: FUSE),
    ],
)
def test_elsewhere_each_path_is_synced(tmp_path, synced, monkeypatch, owner, name, value):
    monkeypatch.setattr(owner, name, value)
    assert put_many(tmp_path, 200) == set(synced)


def test_a_disk_that_is_mounted_inside_is_synced_too(tmp_path, synced, monkeypatch):
    inner, device = f"{tmp_path}/1/", tmp_path.stat().st_dev
    monkeypatch.setattr(syncing, "_device_of", lambda path: device + (inner in f"{path}/"))
    paths = put_many(tmp_path, 200)
    assert set(synced) == {200, *(path for path in paths if inner in f"{path}/")}


def test_a_failed_syncfs_fails_the_write(tmp_path, synced, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(syncing, "_call", fail)
    with pytest.raises(JobError, match=f"{tmp_path}: No space left"):
        put_many(tmp_path, 200)


def test_the_system_calls_give_their_results_and_errors():
    with open("/proc/version") as file:
        assert syncing._type_of(file.fileno()) == 0x9FA0
        syncing._call("syncfs", file.fileno())
    with pytest.raises(OSError, match="Bad file descriptor"):
        syncing._call("syncfs", -1)
