"""Redirects, rate limits and proxies."""

from email.utils import formatdate
from itertools import pairwise

import pytest

from podreduce.errors import Unavailable
from podreduce.storage import Router
from tests.support.loopback import Answer, serving
from tests.support.recorder import refusal
from tests.support.web import ranged, site

BODY = bytes(200_000)


@pytest.mark.parametrize(
    "headers",
    [
        {"RateLimit": '"resolvers";r=0;t=280'},
        {"Retry-After": "280"},
        {"Retry-After": formatdate(1280), "Date": formatdate(1000)},
    ],
)
def test_a_told_wait_is_kept_and_is_no_stall(waited, headers):
    signs_of_life = []
    store = Router(
        retry_timeout=20, outwaits_limits=True, on_activity=lambda: signs_of_life.append(waited.now)
    )
    with site({"a": BODY}) as served:
        served.fault = lambda request: Answer(429, headers=headers) if waited.now < 280 else None
        assert store.get(f"{served.url}/a") == BODY
    assert len(served.requests) == 2 and 280 <= waited.now < 281
    assert set(map(int, signs_of_life)) >= set(range(280))


def test_other_requests_keep_that_wait_too(waited):
    store = Router(retry_timeout=20)
    with serving(lambda request: asked.append(request) or limit) as url:
        asked, limit = [], Answer(429, headers={"Retry-After": "300"})
        for name in "ab":
            with pytest.raises(Unavailable, match="429"):
                store.get(f"{url}/{name}")
    assert (len(asked), waited.now) == (1, 40)


def test_a_wait_of_over_an_hour_is_refused_at_once(waited):
    limit = Answer(429, headers={"Retry-After": "86400"})
    with serving(lambda request: limit) as url, pytest.raises(Unavailable, match="over an hour"):
        Router(outwaits_limits=True).get(f"{url}/a")
    assert not waited.now


def test_a_bare_403_for_a_planned_file_is_a_rate_limit(waited):
    with site({"a": BODY}) as served:
        entry, store = Router().stat(f"{served.url}/a"), Router(outwaits_limits=True)
        served.fault = lambda request: Answer(403, b"Blocked.") if waited.now < 290 else None
        assert b"".join(store.stream(entry.url, etag=entry.etag)) == BODY
        assert len(served.requests) < 40
        served.fault = lambda request: Answer(403, b"<Error><Code>ExpiredToken</Code></Error>")
        assert "status 403" in refusal(store.get, entry.url)


def test_a_redirect_is_remembered_until_its_target_expires():
    def answer(request):
        if request.path == "/a":
            signatures.append(f"/cdn?{len(signatures)}")
            return Answer(302, headers={"Location": signatures[-1]})
        return ranged(request, BODY) if request.path == signatures[-1] else Answer(403)

    signatures, store = [], Router()
    with serving(answer) as url:
        assert [store.get(f"{url}/a", at, at + 1) for at in range(5)] == [b"\0"] * 5
        assert len(signatures) == 1
        signatures.append("newer")
        assert store.get(f"{url}/a") == BODY


@pytest.mark.parametrize(
    "location", ["/a", "file:///a", "http://[bad/a", "http://127.0.0.1:99999/a"]
)
def test_a_redirect_that_leads_nowhere_is_refused(location):
    with serving(lambda request: Answer(302, headers={"Location": location})) as url:
        assert "redirects" in refusal(Router().get, f"{url}/a")


def test_a_proxy_gets_its_password(monkeypatch):
    def proxy(request):
        is_known = request.headers.get("proxy-authorization") == "Basic bWU6cEBzcw=="
        return ranged(request, request.path.encode()) if is_known else Answer(407)

    with serving(proxy) as url:
        monkeypatch.delenv("no_proxy")
        monkeypatch.delenv("NO_PROXY", raising=False)
        monkeypatch.setenv("http_proxy", url.replace("//", "//me:p%40ss@"))
        assert Router().get(f"{url}/a") == f"{url}/a".encode()
        monkeypatch.setenv("http_proxy", url.replace("//", "//me:hunter2@"))
        assert "asks for a password" in refusal(Router().get, f"{url}/a")


def test_the_systems_proxy_settings_are_never_asked_for(monkeypatch):
    for name in ("getproxies", "proxy_bypass"):
        monkeypatch.setattr(f"urllib.request.{name}", lambda *_: pytest.fail("unsafe after fork"))
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    with site({"a": BODY}) as served:
        assert Router().get(f"{served.url}/a") == BODY


def test_a_503_is_waited_out_for_minutes_with_at_most_one_try_a_second(waited):
    with site({"a": BODY}) as served:
        tried = []
        served.fault = lambda _: (
            tried.append(waited.now) or (Answer(503) if waited.now < 200 else None)
        )
        assert Router(retry_timeout=20, outwaits_limits=True).stat(f"{served.url}/a")
        refused = [moment for moment in tried if moment < 200]
        assert min(later - earlier for earlier, later in pairwise(refused)) >= 1
