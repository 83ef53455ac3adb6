"""One GET on the web: its redirects, its server's rate limit, and what its status means."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from time import monotonic
from typing import TypeVar
from urllib.parse import urljoin

import urllib3
from urllib3 import BaseHTTPResponse

from podreduce.common.concurrency import BoundedCache
from podreduce.common.urls import is_web, shown_url, without_queries
from podreduce.errors import JobError, NotFound, storage_error
from podreduce.storage import connections
from podreduce.storage.backoff import Backoff, RequestFailure, RetryPolicy, retry_after_seconds
from podreduce.storage.network import network_settings

T = TypeVar("T")

_TIMEOUT = urllib3.Timeout(connect=10, read=60)  # a server may have to make the file first
_TRANSIENT = (408, 429, 500, 502, 503, 504)
_MOST_REDIRECTS = 10
_REMEMBERED_REDIRECTS = 256
_ERROR_BYTES = 4096


class Refused(JobError):
    """A web server answered with a status that a retry cannot fix. `headers` may say why."""

    def __init__(self, url: str, status: int, headers: Mapping[str, str]) -> None:
        super().__init__("StorageError", f"{shown_url(url)} answered with HTTP status {status}")
        self.status = status
        self.headers = headers


def hub_endpoint() -> str:
    url = os.environ.get("HF_ENDPOINT", "").strip().rstrip("/") or "https://huggingface.co"
    if not is_web(url):
        raise storage_error("HF_ENDPOINT is not a URL such as https://huggingface.co")
    return url


def hub_token() -> str:
    token = os.environ.get("HF_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):  # a refused header is quoted in its error
        raise storage_error("HF_TOKEN holds a line break or a character outside ASCII")
    return token


class WebClient:
    """Sends GET requests, follows their redirects and obeys rate limits.

    It is safe to use from several threads. Its proxies and CAs come from this process's
    environment.
    """

    def __init__(self, policy: RetryPolicy) -> None:
        self.policy = policy
        self._connections = connections.Connections(network_settings(os.environ), _TIMEOUT)
        self._targets = BoundedCache[str, str](_REMEMBERED_REDIRECTS)  # where each URL last led
        self._limits: dict[str, tuple[float, str]] = {}  # by server: until when, and the cause
        self._reached: set[str] = set()

    def expect(self, url: str) -> None:
        """This server has answered the job before, so a bare 403 from it is a rate limit."""
        self._reached.add(_server(url))

    def forget_redirect(self, url: str) -> None:
        self._targets.put(url, "")

    def retrying(self, url: str, try_once: Callable[[], T]) -> T:
        backoff = Backoff(shown_url(url), self.policy)
        while True:
            try:
                return try_once()
            except RequestFailure as failure:
                backoff.wait(failure)

    @contextmanager
    def get(self, url: str, headers: Mapping[str, str]) -> Iterator[BaseHTTPResponse]:
        """One try. Its status is 200, 206 or 416."""
        try:
            response = self._at_known_target(url, headers) or self._followed(url, headers)
            try:
                self._check(url, response)
                yield response
            finally:
                _close(response)
        except urllib3.exceptions.LocationValueError:
            raise storage_error(
                f"{shown_url(url)} has no valid host and port, or redirects to none"
            ) from None
        except urllib3.exceptions.HTTPError as error:
            self.forget_redirect(url)
            cause = connections.cause_of(error)
            refusal = connections.permanent_error(cause, _server(url))
            raise refusal or RequestFailure(_server(url), without_queries(str(cause))) from None

    def _at_known_target(self, url: str, headers: Mapping[str, str]) -> BaseHTTPResponse | None:
        """Tries where the URL last redirected to, since rate limits count redirects too.

        Returns None if that fails, as it does once a signed target has expired.
        """
        if target := self._targets.get(url):
            response = self._send(target, headers)
            if response.status in (200, 206):
                return response
            _close(response)
            self.forget_redirect(url)
        return None

    def _followed(self, url: str, headers: Mapping[str, str]) -> BaseHTTPResponse:
        target = url
        for _ in range(_MOST_REDIRECTS + 1):
            response = self._send(target, headers)
            if not (location := response.get_redirect_location()):
                if target != url and response.status in (200, 206):
                    self._targets.put(url, target)
                return response
            _close(response)
            try:
                target = urljoin(target, location)
            except ValueError:
                break
            if not is_web(target):
                break
        raise storage_error(f"{shown_url(url)} redirects without end, or not to the web")

    def _send(self, url: str, headers: Mapping[str, str]) -> BaseHTTPResponse:
        self.policy.on_activity()
        server = _server(url)
        until, cause = self._limits.get(server, (0, ""))
        if (left := until - monotonic()) > 0:  # another thread has hit the rate limit
            raise RequestFailure(server, cause, left)
        headers = {**headers, "Accept-Encoding": "identity", "User-Agent": "podreduce"}
        if server == _server(hub_endpoint()) and (token := hub_token()):
            headers["Authorization"] = f"Bearer {token}"
        response = self._connections.manager_for(url).request(
            "GET", url, headers=headers, preload_content=False, retries=False, redirect=False
        )
        if response.status == 429 and (retry_after := retry_after_seconds(response.headers)):
            self._limits[server] = monotonic() + retry_after, "HTTP status 429"
        return response

    def _check(self, url: str, response: BaseHTTPResponse) -> None:
        status, server = response.status, _server(url)
        if status in (200, 206, 416):
            self._reached.add(server)
        elif status in _TRANSIENT:
            retry_after = retry_after_seconds(response.headers)
            is_rate_limit = status in (429, 503)  # Common Crawl says "Slow Down" with a 503
            raise RequestFailure(server, f"HTTP status {status}", retry_after, is_rate_limit)
        elif status == 403 and server in self._reached and not _gives_a_reason(response):
            cause = "HTTP status 403, which may be a rate limit"  # as it is at Common Crawl
            raise RequestFailure(
                server, cause, retry_after_seconds(response.headers), is_rate_limit=True
            )
        elif status in (404, 410):
            raise NotFound(f"{shown_url(url)} does not exist")
        elif status == 407:
            raise connections.wrong_proxy_password(server)
        else:
            raise Refused(url, status, response.headers)


def _gives_a_reason(response: BaseHTTPResponse) -> bool:
    """Object stores name theirs in XML, such as an expired signature, and the Hub in a header."""
    if "X-Error-Code" in response.headers or "X-Error-Message" in response.headers:
        return True
    return b"<Error>" in response.read(_ERROR_BYTES, decode_content=False)


def _server(url: str) -> str:
    return "/".join(shown_url(url).split("/")[:3]).lower()


def _close(response: BaseHTTPResponse) -> None:
    """Reading the end of a short body keeps its connection."""
    if response.length_remaining is not None and response.length_remaining <= _ERROR_BYTES:
        response.drain_conn()
    response.close()
    response.release_conn()


def _hide_queries(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_queries(record.getMessage()), None
    return True


# A job that turns logging on would otherwise print each link that is fetched.
for _module in ("connection", "connectionpool", "poolmanager", "response", "util.retry"):
    logging.getLogger(f"urllib3.{_module}").addFilter(_hide_queries)
