import time

from podreduce.storage import Router
from podreduce.workdir import upload_cache
from podreduce.workdir.upload_cache import UploadCache, upload_cache_folder

A, B, C = "a" * 64, "b" * 64, "c" * 64


def keep(folder, digest, days_ago, monkeypatch):
    then = time.time() - days_ago * 24 * 3600
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: then)
        url = UploadCache(Router(), folder).url_of(digest)
    Router().put(url, digest[:10].encode())


def test_what_is_a_week_old_is_not_used_and_is_removed(root, monkeypatch):
    keep(f"{root}/kept", A, 8, monkeypatch)
    keep(f"{root}/kept", B, 6, monkeypatch)
    Router().put(f"{root}/kept/someone's", b"")
    found = UploadCache(Router(), f"{root}/kept")
    assert (A in found, B in found) == (False, True)
    assert found.copy(B, f"{root}/a copy+é") and not found.copy(C, f"{root}/none")
    assert Router().get(f"{root}/a copy+é") == b"b" * 10
    found.make_room()
    assert [each.url for each in Router().list(f"{root}/kept")] == [
        f"{root}/kept/someone's",
        found.url_of(B),
    ]


def test_the_oldest_that_is_not_needed_makes_room(tmp_path, monkeypatch):
    monkeypatch.setattr(upload_cache, "UPLOAD_CACHE_BYTES", 30)
    for digest, age in ((A, 3), (B, 2), (C, 1)):
        keep(str(tmp_path), digest, age, monkeypatch)
    UploadCache(Router(), str(tmp_path)).make_room(10, needed=[A])
    assert [each in UploadCache(Router(), str(tmp_path)) for each in (A, B, C)] == [
        True,
        False,
        True,
    ]


def test_namespaces_share_nothing():
    assert (
        len({upload_cache_folder("s3://bucket/_podreduce", each) for each in ("a", "b", "")}) == 3
    )
