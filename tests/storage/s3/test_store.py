"""What is particular to S3: requests, parts and names."""

import random
import threading

import pytest
from msgspec.structs import replace

from podreduce.errors import JobError, NotFound
from podreduce.storage import Pending, Router, etags
from podreduce.storage.base import PART_BYTES
from podreduce.storage.s3.multipart import part_bytes
from tests.support.faulty_proxy import error
from tests.support.waiting import wait_for


@pytest.fixture
def store(proxy):
    return Router(proxy.settings, retry_timeout=30)


def test_small_calls_cost_one_request_each_on_one_connection(store, proxy, s3):
    with store.create(f"{s3}/a") as writer:
        writer.write(b"hello")
    store.get(f"{s3}/a")
    store.get(f"{s3}/a", 1, 3)
    store.list(s3)
    store.stat(f"{s3}/a")
    store.stat(f"{s3}/missing")
    store.delete([f"{s3}/a", f"{s3}/b"])
    store.prune(s3)
    methods = [request.method for request in proxy.seen]
    assert methods == ["PUT", "GET", "GET", "GET", "HEAD", "HEAD", "POST"]
    assert len({request.client_port for request in proxy.seen}) == 1


def test_parts_travel_in_the_background_and_keep_their_order(store, proxy, s3, monkeypatch):
    monkeypatch.setattr("podreduce.storage.s3.listing.PAGE_SIZE", 2)
    data = random.Random(0).randbytes(2 * PART_BYTES + 5)
    release = threading.Event()
    proxy.inject(lambda forward: release.wait() and forward(), on="partNumber=1")
    upload = store.begin_upload(f"{s3}/a", "stamp")
    upload.write(data)
    wait_for(lambda: len(proxy.seen) == 3, "two parts to be on their way")
    release.set()
    pending = upload.finish()
    assert store.is_pending(pending)
    assert not store.is_pending(replace(pending, part_etags=(*pending.part_etags, "lost")))
    store.complete(pending)
    assert store.get(f"{s3}/a") == data


def test_a_writer_runs_at_most_three_parts_ahead_of_the_store(store, proxy, s3, monkeypatch):
    monkeypatch.setattr("podreduce.storage.s3.multipart.PART_BYTES", 100)
    proxy.inject(error(403, "AccessDenied"), on="partNumber=1")
    upload = store.begin_upload(f"{s3}/a", "stamp")
    upload.write(bytes(299))
    with pytest.raises(JobError, match="AccessDenied"):
        upload.write(b"x")  # fills the third part, and so must wait for the first
    upload.cancel()


def test_ten_thousand_legal_parts_hold_a_tebibyte_and_are_even_at_first():
    sizes = [part_bytes(number) for number in range(1, 10_001)]
    assert sum(sizes) > 1.3 * 2**40
    assert len(set(sizes[:9000])) == 1
    assert 5 << 20 <= min(sizes) <= max(sizes) <= 5 << 30


def test_a_failed_creation_aborts_after_its_last_part(store, proxy, s3):
    begun = []
    with pytest.raises(ZeroDivisionError), store.create(f"{s3}/a", begun.append) as writer:
        writer.write(bytes(PART_BYTES + 1))
        raise ZeroDivisionError
    assert proxy.seen[-1].method == "DELETE"
    assert begun[0].upload_id in proxy.seen[-1].path


def test_folder_markers_are_not_listed(store, s3, s3_server):
    prefix = s3.rpartition("/")[2]
    for key in ("in/", "in/empty/", "in/a"):
        s3_server.client._put_object(s3_server.bucket, f"{prefix}/{key}", b"", {})
    assert [entry.url for entry in store.list(f"{s3}/in")] == [f"{s3}/in/a"]


def test_amazon_is_asked_for_all_folders_at_once(store, proxy, s3):
    def as_amazon(forward):
        answer = forward()
        answer.headers["Server"] = "AmazonS3"
        return answer

    urls = [f"{s3}/{name}" for name in ("a.txt", "a/b/c", "d/e", "f/g")]
    for url in urls:
        store.put(url, b"")
    proxy.seen.clear()
    proxy.inject(as_amazon)
    assert [entry.url for entry in store.list(s3)] == urls
    assert len(proxy.seen) == 2


def test_a_walk_asks_for_a_page_only_when_it_is_needed(store, proxy, s3, monkeypatch):
    monkeypatch.setattr("podreduce.storage.s3.listing.PAGE_SIZE", 1)
    for name in "abc":
        store.put(f"{s3}/in/{name}", b"")
    proxy.seen.clear()
    assert next(store.walk(s3)).url == f"{s3}/in/a"
    assert len(proxy.seen) == 2


def test_an_upload_whose_etags_are_lost_cannot_be_completed_unless_it_has_been(
    store, s3, monkeypatch
):
    monkeypatch.setattr(etags, "_MOST_INLINE", 0)

    def finished(name):
        upload = store.begin_upload(f"{s3}/{name}", "stamp")
        upload.write(b"x")
        return etags.without_etags(store, upload.finish(), f"{s3}/{name}.etags")

    early, late = finished("early"), finished("late")
    assert not early.part_etags and store.is_pending(early)
    store.complete(early)
    store.delete([early.etags_url, late.etags_url])
    store.complete(early)
    assert store.get(early.url) == b"x"
    with pytest.raises(NotFound, match="etags is missing"):
        store.complete(late)


def test_deleting_many_keys_takes_several_requests(store, proxy, s3, monkeypatch):
    monkeypatch.setattr("podreduce.storage.s3.listing.PAGE_SIZE", 2)
    urls = [f"{s3}/{number}" for number in range(6)]
    for url in urls:
        store.put(url, b"")
    store.delete(urls[:5])
    assert [entry.url for entry in store.list(s3)] == urls[5:]
    assert [request.method for request in proxy.seen].count("POST") == 3


@pytest.mark.parametrize(
    "url", ["s3://", "s3:///a", "s3://a b/c", "s3://b", "s3://b/a/", "s3://b/a//c", "s3://b/a/../c"]
)
def test_a_bad_name_is_refused_before_any_request(store, url):
    with pytest.raises(JobError, match=url):
        store.put(url, b"")
    with pytest.raises(JobError, match=url):
        store.begin_upload(url, "stamp")
    assert store.requests == 0


def test_no_slip_turns_into_deleting_a_bucket_or_an_object(store, s3):
    with pytest.raises(JobError, match="not an object"):
        store.delete(["s3://tests"])
    store.abort(Pending(f"{s3}/a", "", "stamp"))
    assert store.requests == 0
