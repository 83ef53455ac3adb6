"""The S3 store behind a proxy that fails."""

import os
import threading
from dataclasses import replace

import pytest
import urllib3

from podreduce.errors import JobError
from podreduce.storage import Changed, NotFound, Router, Unavailable
from tests.support.faulty_proxy import answer, cut_at, error, hang_up, lose_answer, no_fault
from tests.support.seaweedfs import free_ports

DATA = bytes(range(100))
COMPLETION = "/a?uploadId"
PASSING_FAULTS = {
    "slow down": error(503, "SlowDown"),
    "bad gateway": answer(502, b"<html>\xff no upstream"),
    "too many requests": answer(429),
    "request timeout": error(400, "RequestTimeout"),
    "hang up": hang_up,
    "answer lost": lose_answer,
    "answer cut": cut_at(3),
}


@pytest.fixture
def store(proxy):
    return Router(proxy.settings, retry_timeout=30)


def finished(store, url, stamp="stamp"):
    upload = store.begin_upload(url, stamp)
    upload.write(DATA)
    return upload.finish()


@pytest.mark.parametrize("fault", PASSING_FAULTS.values(), ids=PASSING_FAULTS)
def test_every_call_outlasts_a_passing_fault(store, proxy, s3, fault):
    def despite_fault(call, *arguments):
        proxy.inject(fault)
        result = call(*arguments)
        assert proxy.is_spent
        return result

    despite_fault(store.put, f"{s3}/a", b"first")
    assert despite_fault(store.get, f"{s3}/a") == b"first"
    assert list(despite_fault(store.list, s3)) == [despite_fault(store.stat, f"{s3}/a")]
    upload = despite_fault(store.begin_upload, f"{s3}/a", "stamp")
    upload.write(DATA)
    pending = despite_fault(upload.finish)
    assert despite_fault(store.is_pending, pending)
    despite_fault(store.complete, pending)
    assert despite_fault(store.is_completed, pending)
    loser = finished(store, f"{s3}/a", "loser")
    despite_fault(store.abort, loser)
    assert not store.is_pending(loser)
    assert store.get(f"{s3}/a") == DATA
    despite_fault(store.delete, [f"{s3}/a"])
    assert store.stat(f"{s3}/a") is None
    assert store.requests == len(proxy.seen)


def test_each_try_is_announced_and_may_be_forbidden(proxy, s3):
    def allow_three():
        if len(proxy.seen) == 3:
            raise ConnectionError("ours, not the network's")

    proxy.inject(*[hang_up] * 4)
    with pytest.raises(ConnectionError, match="ours"):
        Router(proxy.settings, on_activity=allow_three).put(f"{s3}/a", DATA)
    assert len(proxy.seen) == 3


def test_an_outage_is_outlasted(store, proxy, s3):
    proxy.inject(*[hang_up, error(503, "ServiceUnavailable")] * 3)
    store.put(f"{s3}/a", DATA)
    assert store.requests == 7
    assert store.get(f"{s3}/a") == DATA


def test_a_silent_server_times_out_and_is_asked_again(proxy, s3, monkeypatch):
    monkeypatch.setattr("podreduce.storage.connections.TIMEOUT", urllib3.Timeout(0.5))
    done = threading.Event()
    proxy.inject(lambda forward: done.wait() and None)
    assert list(Router(proxy.settings).list(s3)) == []
    done.set()


def test_past_its_retry_timeout_the_store_names_the_endpoint():
    endpoint = f"http://127.0.0.1:{free_ports(1)[0]}"
    keys = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"}
    store = Router({**keys, "AWS_ENDPOINT_URL": endpoint}, retry_timeout=0.05)
    for call in (store.get, store.stat, store.list):
        with pytest.raises(Unavailable, match=f"{endpoint} .*s3://b/a.*refused"):
            call("s3://b/a")


@pytest.mark.parametrize(("start", "end"), [(0, None), (10, None), (10, 90)])
def test_a_body_cut_short_resumes_where_it_broke(store, proxy, s3, monkeypatch, start, end):
    monkeypatch.setattr("podreduce.storage.s3.store.CHUNK_BYTES", 10)
    store.put(f"{s3}/a", DATA)
    proxy.inject(cut_at(20), cut_at(0), cut_at(30))
    assert store.get(f"{s3}/a", start, end) == DATA[start:end]
    assert proxy.seen[-1].headers["Range"].startswith(f"bytes={start + 50}-")


def test_progress_renews_retry_timeout(proxy, s3, monkeypatch):
    monkeypatch.setattr("podreduce.storage.s3.store.CHUNK_BYTES", 10)
    store = Router(proxy.settings, retry_timeout=0.001)
    store.put(f"{s3}/a", DATA)
    clock = iter(range(1000))
    # One tick at each fault, between setting the deadline and looking at it.
    monkeypatch.setattr("podreduce.storage.backoff.monotonic", lambda: next(clock) // 2)
    proxy.inject(*[cut_at(10)] * 9)
    assert store.get(f"{s3}/a") == DATA


@pytest.mark.parametrize("honours_if_match", [True, False])
def test_a_resumed_body_never_mixes_two_versions(store, proxy, s3, monkeypatch, honours_if_match):
    monkeypatch.setattr("podreduce.storage.s3.store.CHUNK_BYTES", 10)
    store.put(f"{s3}/a", DATA)
    newer = no_fault if honours_if_match else answer(206, DATA[10:], {"ETag": '"newer"'})
    proxy.inject(cut_at(10), newer, on="GET")
    stream = store.stream(f"{s3}/a")
    assert next(stream) == DATA[:10]
    store.put(f"{s3}/a", DATA[::-1])
    with pytest.raises(Changed):
        next(stream)


def test_an_ignored_range_is_not_taken_for_the_range(store, proxy, s3):
    proxy.inject(answer(200, DATA))
    with pytest.raises(JobError, match="ignored a byte range"):
        store.get(f"{s3}/a", 10, 20)


@pytest.mark.parametrize(
    "fault",
    [
        error(200, "InternalError"),
        answer(200, b"   "),
        answer(200, b"<CompleteMultipartUploadResult/>"),
        error(404, "NoSuchUpload"),
    ],
    ids=["error body", "no body", "false success", "false loss"],
)
def test_completion_believes_only_the_stamp(store, proxy, s3, fault):
    store.put(f"{s3}/a", DATA[::-1])
    pending = finished(store, f"{s3}/a")
    proxy.inject(fault, on=COMPLETION)
    store.complete(pending)
    assert store.get(f"{s3}/a") == DATA


def test_no_such_upload_after_a_lost_answer_is_success(store, proxy, s3):
    pending = finished(store, f"{s3}/a")
    proxy.inject(lose_answer, error(404, "NoSuchUpload"), on=COMPLETION)
    store.complete(pending)
    assert proxy.is_spent
    assert store.get(f"{s3}/a") == DATA


def test_a_failed_part_fails_the_upload_for_good(store, proxy, s3):
    upload = store.begin_upload(f"{s3}/a", "stamp")
    upload.write(DATA)
    proxy.inject(error(403, "AccessDenied"))
    for _ in range(2):
        with pytest.raises(JobError, match="AccessDenied"):
            upload.finish()


def test_a_key_that_was_not_deleted_is_retried_or_reported(store, proxy, s3):
    def failing(code):
        body = f"<DeleteResult><Error><Key>k</Key><Code>{code}</Code></Error></DeleteResult>"
        return answer(200, body.encode())

    store.put(f"{s3}/a", DATA)
    proxy.inject(failing("AccessDenied"), failing("InternalError"))
    with pytest.raises(JobError, match=r"/k: AccessDenied"):
        store.delete([f"{s3}/a"])
    store.delete([f"{s3}/a"])
    assert store.stat(f"{s3}/a") is None


@pytest.mark.parametrize("status", [200, 404])
def test_a_web_server_is_not_taken_for_an_empty_store(store, proxy, s3, status):
    proxy.inject(answer(status, b"<!doctype html><html>Console</html>"))
    with pytest.raises(JobError, match=proxy.settings["AWS_ENDPOINT_URL"]):
        store.list(s3)


def test_a_listing_that_cannot_go_on_is_an_error(store, proxy, s3):
    page = b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"
    proxy.inject(answer(200, page))
    with pytest.raises(JobError, match="no new NextContinuationToken"):
        store.list(s3)


@pytest.mark.skipif(os.environ.get("PODREDUCE_TEST_S3") == "garage", reason="it has one region")
def test_a_bucket_in_another_region_is_followed_once(store, proxy, s3):
    proxy.inject(error(301, "PermanentRedirect", {"x-amz-bucket-region": "eu-west-2"}))
    store.put(f"{s3}/a", DATA)
    assert store.get(f"{s3}/a") == DATA
    regions = [request.headers["Authorization"].split("/")[2] for request in proxy.seen]
    assert regions == ["us-east-1", "eu-west-2", "eu-west-2"]


def test_an_object_keeps_its_bytes_whatever_encoding_it_claims(store, proxy, s3):
    def claim_gzip(forward):
        real = forward()
        return replace(real, headers={**real.headers, "Content-Encoding": "gzip"})

    store.put(f"{s3}/a", DATA)
    proxy.inject(claim_gzip)
    assert store.get(f"{s3}/a") == DATA


def test_an_object_deleted_during_a_break_is_missing_not_short(store, proxy, s3):
    store.put(f"{s3}/a", DATA)
    proxy.inject(cut_at(10), error(404, "NoSuchKey"))
    with pytest.raises(NotFound):
        store.get(f"{s3}/a")
