"""What every store promises, on a local folder and on SeaweedFS."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from podreduce.storage import Changed, NotFound, Router
from podreduce.storage.base import PART_BYTES

LARGE = random.Random(0).randbytes(PART_BYTES + 1000)
ODD_NAMES = [
    "a b",
    " edges ",
    "a+b",
    "100%",
    "%41%2F",
    "a#b",
    "a?b=c&d",
    "naïve 日本語 🙂",
    "<a>&'\"",
    "~*:;,=@$!()[]",
    "line\nbreak\r\t",
    "a dir+%20#/b",
]


@pytest.fixture
def store(root):
    return Router(retry_timeout=10)


def names(store, folder):
    return [entry.url.removeprefix(f"{folder}/") for entry in store.list(folder)]


def finished(store, url, data, stamp="stamp"):
    upload = store.begin_upload(url, stamp)
    upload.write(data)
    return upload.finish()


@pytest.mark.parametrize("data", [b"", b"hello"])
def test_an_object_reads_back_and_is_listed_as_stat_sees_it(store, root, data):
    store.put(f"{root}/a/b", data)
    entry = store.stat(f"{root}/a/b")
    assert entry.size == len(data)
    assert list(store.list(root)) == [entry]
    assert b"".join(store.stream(entry.url, etag=entry.etag)) == data
    assert store.get(entry.url, 0, 100) == data
    assert store.get(entry.url, 1) == data[1:]


def test_every_range_is_a_slice(store, root):
    store.put(f"{root}/a", b"0123")
    for start in range(6):
        for end in [None, *range(6)]:
            assert store.get(f"{root}/a", start, end) == b"0123"[start:end], (start, end)


def test_what_is_missing(store, root):
    assert store.stat(f"{root}/a") is None
    assert names(store, f"{root}/a") == []
    with pytest.raises(NotFound, match=f"{root}/a"):
        store.get(f"{root}/a")
    store.delete([f"{root}/a"])
    store.delete([])


def test_a_folder_is_no_object_and_an_object_no_folder(store, root):
    store.put(f"{root}/in/a", b"x")
    assert store.stat(f"{root}/in") is None
    assert store.stat(f"{root}/in/") is None
    assert store.stat(f"{root}/in/a/b") is None
    assert names(store, f"{root}/in/a") == []
    for url in (f"{root}/in", f"{root}/in/", f"{root}/in/a/b"):
        with pytest.raises(NotFound):
            store.get(url)
    store.delete([f"{root}/in", f"{root}/in/a/b"])
    assert names(store, root) == ["in/a"]


def test_a_listing_is_by_name_across_pages_and_keeps_to_its_folder(store, root, monkeypatch):
    inside = ["B", "a-b", "a.txt", "a/b/c", "a/b/d", "a/b/e", "a/c", "a0", "b/a", "b/b", "é"]
    for name in ["in2/b", "in.txt", *(f"in/{name}" for name in reversed(inside))]:
        store.put(f"{root}/{name}", b"x")
    for page_size in (1, 2, 3, 1000):
        monkeypatch.setattr("podreduce.storage.s3.listing.PAGE_SIZE", page_size)
        assert names(store, f"{root}/in") == inside
    assert list(store.list(f"{root}/in/")) == list(store.list(f"{root}/in"))


def test_emptied_folders_hide_nothing_that_follows_them(store, root, monkeypatch):
    monkeypatch.setattr("podreduce.storage.s3.listing.PAGE_SIZE", 2)
    gone = [f"{root}/d/e{number}/x" for number in range(6)]
    for url in [*gone, f"{root}/d/f", f"{root}/z"]:
        store.put(url, b"")
    store.delete(gone)
    assert names(store, root) == ["d/f", "z"]


def test_what_a_walk_has_given_may_be_deleted_meanwhile(store, root, monkeypatch):
    monkeypatch.setattr("podreduce.storage.s3.listing.PAGE_SIZE", 2)
    urls = [f"{root}/{folder}{name}" for folder in ("", "b/", "b/b/", "d/") for name in "ace"]
    for url in urls:
        store.put(url, b"")
    walked = []
    for entry in store.walk(root):
        walked.append(entry.url)
        store.delete([entry.url])
    assert sorted(walked) == sorted(urls)


def test_odd_names(store, root, monkeypatch):
    monkeypatch.setattr("podreduce.storage.s3.listing.PAGE_SIZE", 2)
    folder = f"{root}/é +%#"
    for name in ODD_NAMES:
        store.put(f"{folder}/put/{name}", name.encode())
        store.complete(finished(store, f"{folder}/uploaded/{name}", name.encode()))
    for way in ("put", "uploaded"):
        assert names(store, f"{folder}/{way}") == sorted(ODD_NAMES)
        assert [store.get(f"{folder}/{way}/{name}").decode() for name in ODD_NAMES] == ODD_NAMES
    store.delete([entry.url for entry in store.list(folder)])
    assert names(store, root) == []


@pytest.mark.parametrize("start", [0, 5])
def test_a_changed_object_is_not_read_as_the_old_one(store, root, start):
    store.put(f"{root}/a", b"the old one")
    etag = store.stat(f"{root}/a").etag
    store.put(f"{root}/a", b"new")
    with pytest.raises(Changed):
        next(store.stream(f"{root}/a", start, etag=etag))


def test_a_stream_left_half_read_does_no_harm(store, root):
    store.put(f"{root}/a", LARGE[: 3 << 20])
    stream = store.stream(f"{root}/a")
    assert LARGE.startswith(next(stream))
    stream.close()
    assert store.get(f"{root}/a", 7, 20) == LARGE[7:20]


@pytest.mark.parametrize("size", [0, 5, PART_BYTES, len(LARGE)])
def test_an_upload_is_hidden_until_another_process_completes_it(store, root, size):
    pending = finished(store, f"{root}/a", LARGE[:size], stamp="é stamp")
    assert pending.size == size
    assert (store.is_pending(pending), store.is_completed(pending)) == (True, False)
    assert names(store, root) == []

    other = Router(retry_timeout=10)
    other.complete(pending)
    other.complete(pending)
    other.abort(pending)
    assert (store.is_pending(pending), store.is_completed(pending)) == (False, True)
    assert store.get(f"{root}/a") == LARGE[:size]
    (entry,) = store.list(root)
    assert entry == store.stat(f"{root}/a")
    assert b"".join(store.stream(entry.url, 0, 3, entry.etag)) == LARGE[: min(size, 3)]


def test_of_two_uploads_to_one_name_only_the_completed_one_counts(store, root):
    store.put(f"{root}/a", b"old")
    winner = finished(store, f"{root}/a", b"one", stamp="winner")
    loser = finished(store, f"{root}/a", b"two", stamp="loser")
    assert store.get(f"{root}/a") == b"old"
    store.complete(winner)
    assert not store.is_completed(loser)
    store.abort(loser)
    store.abort(loser)
    assert not store.is_pending(loser)
    with pytest.raises(NotFound):
        store.complete(loser)
    assert store.get(f"{root}/a") == b"one"


def test_completing_again_does_not_bring_back_a_replaced_object(store, root):
    pending = finished(store, f"{root}/a", b"one")
    store.complete(pending)
    store.put(f"{root}/a", b"second")
    with pytest.raises(NotFound):
        store.complete(pending)
    assert store.get(f"{root}/a") == b"second"


def test_an_upload_can_be_aborted_with_what_was_known_at_its_start(store, root):
    upload = store.begin_upload(f"{root}/a", "stamp")
    at_start = upload.pending
    upload.write(b"x")
    pending = upload.finish()
    store.abort(at_start)
    assert not store.is_pending(pending)


def test_an_upload_aborted_half_way_does_not_finish_as_its_other_half(store, root):
    upload = store.begin_upload(f"{root}/a", "stamp")
    upload.write(b"the start")
    store.abort(upload.pending)
    with pytest.raises(NotFound):
        upload.write(b"the rest")
        upload.finish()


@pytest.mark.parametrize(("size", "uploads"), [(0, 0), (PART_BYTES, 0), (len(LARGE), 1)])
def test_a_created_object_appears_on_a_clean_exit(store, root, size, uploads):
    begun = []
    with store.create(f"{root}/a", begun.append) as writer:
        for start in range(0, size, 1 << 20):
            chunk = LARGE[start : min(size, start + (1 << 20))]
            assert writer.write(chunk) == len(chunk)
        assert store.stat(f"{root}/a") is None
    assert (writer.size, len(begun)) == (size, uploads)
    assert store.get(f"{root}/a") == LARGE[:size]


@pytest.mark.parametrize("size", [5, len(LARGE)])
def test_a_failed_creation_leaves_the_old_object(store, root, size):
    store.put(f"{root}/a", b"old")
    with pytest.raises(KeyboardInterrupt), store.create(f"{root}/a") as writer:
        writer.write(LARGE[:size])
        raise KeyboardInterrupt
    assert store.get(f"{root}/a") == b"old"


def test_threads_share_a_store(store, root):
    def round_trip(number):
        store.put(f"{root}/{number}", b"%d" % number)
        return int(store.get(f"{root}/{number}"))

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(round_trip, range(40))) == list(range(40))


def test_on_activity_can_forbid_a_request(store, root):
    def forbid():
        raise TimeoutError("past the deadline")

    store.put(f"{root}/a", b"old")
    pending = finished(store, f"{root}/a", b"new")
    late = Router(on_activity=forbid)
    for call in (
        lambda: late.put(f"{root}/a", b"new"),
        lambda: late.get(f"{root}/a"),
        lambda: late.delete([f"{root}/a"]),
        lambda: late.complete(pending),
        lambda: late.abort(pending),
    ):
        with pytest.raises(TimeoutError, match="past the deadline"):
            call()
    assert late.requests == 0
    assert store.get(f"{root}/a") == b"old"
    assert store.is_pending(pending)
