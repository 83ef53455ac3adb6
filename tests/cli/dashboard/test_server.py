import re
import socket
from urllib.parse import urlsplit

import pytest

from podreduce.cli.dashboard import serve
from podreduce.cli.dashboard.site import open_site
from podreduce.errors import JobError
from tests.support.dashboard import fetch, page, record, serving, status, write_run


@pytest.fixture
def url(tmp_path):
    write_run(tmp_path / "counts", status(), [record("map", 0, 0, 1)])
    with serving(open_site(None, None, None)) as url:
        yield url


def start(target, port=0):
    """Gives the address that `serve` announces."""

    def interrupt(url):
        raise InterruptedError(url)

    with pytest.raises(InterruptedError) as stop:
        serve(target, namespace=None, context=None, port=port, on_ready=interrupt)
    return str(stop.value)


def test_each_start_has_its_own_token_on_loopback():
    addresses = [urlsplit(start(None)) for _ in range(2)]
    assert {address.hostname for address in addresses} == {"127.0.0.1"}
    assert addresses[0].path != addresses[1].path
    assert len(addresses[0].path) > 20


def test_a_port_in_use_is_a_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(JobError, match=f"Cannot listen on port {port}"):
            start(None, port)


@pytest.mark.parametrize("path", ["/", "/static/page.css", "/" + "x" * 22 + "/", "/é/"])
def test_nothing_is_served_without_the_token(url, path):
    response = fetch(f"http://{urlsplit(url).netloc}{path}")
    assert response.status == 403
    assert urlsplit(url).path.strip("/").encode() not in response.data


@pytest.mark.parametrize(
    ("host", "expected"),
    [("localhost:9", 200), ("example.test", 403), ("127.0.0.1.example.test:80", 403), ("", 403)],
)
def test_only_its_own_host_names_are_answered(url, host, expected):
    assert fetch(url, Host=host).status == expected


def test_pages_may_load_nothing_from_elsewhere(url):
    headers = fetch(url).headers
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert set(re.findall(r" ([^ ;]+)(?:;|$)", headers["Content-Security-Policy"])) == {
        "'none'",
        "'self'",
    }
    assert headers["Referrer-Policy"] == "no-referrer"


@pytest.mark.parametrize(
    "path",
    [
        "static/%2e%2e/server.py",
        "base",
        "job",
        "job?in=elsewhere&job=counts",
        "job?in=local&job=absent",
        "job?in=local&job=%00%ff",
        "attempt?in=local&job=counts&uid=absent",
    ],
)
def test_what_does_not_exist_is_not_found(url, path):
    assert fetch(url + path).status == 404


def test_runs_outside_the_folder_cannot_be_asked_for(url, tmp_path):
    write_run(tmp_path / "counts", status())
    assert fetch(f"{url}job?in=local&job=../{tmp_path.name}/counts").status == 404


@pytest.mark.parametrize("query", ["page=-1", "page=" + "9" * 5000, "page=²", "show=x&order=y"])
def test_a_mistyped_search_still_shows_the_attempts(url, query):
    assert ">map-0</a>" in page(f"{url}attempts?in=local&job=counts&{query}")
