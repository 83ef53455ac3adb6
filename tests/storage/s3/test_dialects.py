"""Stand-ins for stores that are out of reach, which do what their documentation says."""

import gzip
import re

import pytest

from podreduce.errors import LimitExceeded
from podreduce.storage import Router
from podreduce.storage.s3 import multipart
from tests.support.loopback import Answer, serving

KEYS = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"}


def test_gcs_gives_an_object_with_a_content_encoding_as_it_is_stored():
    stored = gzip.compress(b"text" * 100)

    def gcs(request):
        headers = {"ETag": '"1"', "x-goog-stored-content-encoding": "gzip"}
        headers["x-goog-stored-content-length"] = len(stored)
        if request.headers.get("Accept-Encoding") == "gzip":
            return Answer(200, stored, headers | {"Content-Encoding": "gzip"})
        return Answer(200, gzip.decompress(stored), headers)

    with serving(gcs) as url:
        store = Router(KEYS | {"AWS_ENDPOINT_URL": url})
        assert store.stat("s3://b/a.gz").size == len(stored) and store.get("s3://b/a.gz") == stored


def test_a_commit_needs_neither_amazons_name_for_metadata_nor_the_parts_etags(proxy, s3):
    def foreign(request):
        answer = proxy.handle(request)
        answer.headers = {
            re.sub("(?i)amz-meta", "goog-meta", n): v for n, v in answer.headers.items()
        }
        if b"ListPartsResult" in answer.body:
            answer.body = re.sub(
                rb"(?<=<ETag>)[^<]*", lambda etag: b"x" * len(etag[0]), answer.body
            )
        return answer

    with serving(foreign) as url:
        store = Router(proxy.settings | {"AWS_ENDPOINT_URL": url})
        upload = store.begin_upload(f"{s3}/a", "stamp")
        upload.write(b"x")
        part = upload.finish()
        assert store.is_pending(part)
        store.complete(part)
        assert store.is_completed(part)


def test_parts_have_one_size_up_to_70_gib_and_still_reach_a_terabyte():
    sizes = [multipart.part_bytes(number) for number in range(1, 10_001)]
    assert len(set(sizes[:9000])) == 1 and sum(sizes) > 1 << 40


def test_on_r2_a_larger_file_is_refused_before_the_commit(s3, monkeypatch):
    monkeypatch.setattr(multipart, "_R2", "127.0.0.1")
    monkeypatch.setattr(multipart, "_EVEN_PARTS", 0)
    upload = Router().begin_upload(f"{s3}/a", "stamp")
    upload.write(b"x")
    with pytest.raises(LimitExceeded, match="maxFileSize"):
        upload.finish()


def test_r2_gives_a_gzipped_object_as_it_is_stored():
    stored = gzip.compress(b"a\n" * 50)

    def r2(request):
        if "gzip" in request.headers.get("Accept-Encoding", ""):
            return Answer(200, stored, {"ETag": '"1"', "Content-Encoding": "gzip"})
        return Answer(200, gzip.decompress(stored), {"ETag": 'W/"1"'}, is_chunked=True)

    with serving(r2) as url:
        keys = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"}
        store = Router({**keys, "AWS_ENDPOINT_URL": url})
        entry = store.stat("s3://b/a.gz")
        assert (entry.size, entry.etag) == (len(stored), "1")
        assert b"".join(store.stream(entry.url, etag=entry.etag)) == stored
