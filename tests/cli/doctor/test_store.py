"""`podreduce doctor FOLDER`, on a real server and on one that is made to lack something."""

import pytest

from podreduce.storage import Router
from tests.support.faulty_proxy import FaultyProxy
from tests.support.inline import names_in
from tests.support.loopback import Answer, serving


def test_a_sound_store_passes_and_keeps_nothing(podreduce, s3):
    status, out, _ = podreduce("doctor", s3)
    assert (status, out.count("ok  "), names_in(s3)) == (0, 8, []), out


def without_metadata(request, answer):
    answer.headers = {n: v for n, v in answer.headers.items() if "meta" not in n.lower()}
    return answer


def without_listing_parts(request, answer):
    denied = Answer(403, b"<Error><Code>AccessDenied</Code></Error>")
    return denied if request.method == "GET" and "uploadId" in request.path else answer


@pytest.mark.parametrize(
    ("change", "failure"),
    [
        (without_metadata, "lacks the metadata"),
        (without_listing_parts, "grant what docs/security.md"),
    ],
)
def test_what_a_store_lacks_is_named(podreduce, s3, s3_server, monkeypatch, change, failure):
    proxy = FaultyProxy(s3_server.port)
    with serving(lambda request: change(request, proxy.handle(request))) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        status, out, _ = podreduce("doctor", s3)
    assert status == 1 and failure in out
    assert not list(Router(s3_server.settings).list(s3))


def test_wrong_keys_are_the_only_finding(podreduce, s3, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    status, out, _ = podreduce("doctor", s3)
    assert status == 1 and out.startswith("FAIL  Objects can be written") and "ok " not in out
