"""Files on web servers, which can only be read. No request carries the store's credentials."""

import logging
import os
import random
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from time import monotonic, sleep
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass
from zlib import crc32

import certifi
import urllib3
from urllib3 import BaseHTTPResponse

from podreduce.errors import Changed, JobError, NotFound, Unavailable
from podreduce.store.base import CHUNK_BYTES, Entry
from podreduce.urls import shown_url, without_queries

_TIMEOUT = urllib3.Timeout(connect=10, read=60)
_ONLY_REDIRECTS = urllib3.Retry(None, 0, 0, 10, other=0, respect_retry_after_header=False)
_TRANSIENT = (408, 429, 500, 502, 503, 504)
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 30
_NO_MARK = "None"  # a file's version is its size, and then its ETag, its time or this


class _Broken(Exception):
    def __init__(self, cause: object, retry_after: str = "") -> None:
        super().__init__(cause)
        self.seconds = int(retry_after) if retry_after.isdecimal() else 0


class WebFiles:
    def __init__(self, on_activity: Callable[[], None], retry_timeout: float) -> None:
        self._on_activity = on_activity
        self._retry_timeout = retry_timeout
        self._pools: dict[str | None, urllib3.PoolManager] = {}

    def stat(self, url: str) -> Entry | None:
        """Asks for one byte, since signed links refuse a HEAD and servers hide their ranges."""
        backoff = _Backoff(url, self._retry_timeout)
        while True:
            try:
                with self._response(url, 0, 1) as response:
                    size = _size(response)
                    if size is None:  # only reading it all tells
                        size = sum(map(len, response.stream(CHUNK_BYTES, decode_content=False)))
                    mark = _mark(response)
                    # With no mark of its version, two ranges could be from two versions.
                    has_ranges = response.status == 206 and mark != _NO_MARK
                    return Entry(url, size, f"{size} {mark}", has_ranges)
            except NotFound:
                return None
            except _Broken as fault:
                backoff.wait(fault)

    def stream(
        self, url: str, start: int = 0, end: int | None = None, etag: str | None = None
    ) -> Generator[bytes, None, None]:
        if end is not None and start >= end:
            return
        backoff, given, checksum = _Backoff(url, self._retry_timeout), 0, 0
        while True:
            # With no mark of its version, only the bytes so far show that it is the same file.
            reread = given if etag and etag.endswith(_NO_MARK) else 0
            try:
                with self._response(url, start + given - reread, end) as response:
                    etag = etag or f"{_size(response)} {_mark(response)}"
                    body = self._body(url, response, start + given - reread, end, etag)
                    for chunk in _after(body, reread, checksum, url):
                        given, checksum = given + len(chunk), crc32(chunk, checksum)
                        backoff = _Backoff(url, self._retry_timeout)
                        yield chunk
                    return
            except _Broken as fault:
                backoff.wait(fault)

    def _body(
        self, url: str, response: BaseHTTPResponse, start: int, end: int | None, etag: str
    ) -> Iterator[bytes]:
        """The wanted bytes of one answer, which must be of the version that `etag` stands for."""
        planned, _, mark = etag.partition(" ")
        size, told = int(planned) if planned.isdecimal() else None, _size(response)
        if mark != _mark(response) or (None not in (size, told) and size != told):
            raise _changed(url)
        # An answer that does not tell its size is known to have the planned one only at its end.
        stop = None if told is None and end == size else end
        at = start if response.status == 206 else 0
        for chunk in response.stream(CHUNK_BYTES, decode_content=False):
            self._on_activity()
            wanted = chunk[max(0, start - at) : None if end is None else max(0, end - at)]
            at += len(chunk)
            if size is not None and at > size:
                raise _changed(url)
            if wanted:
                yield wanted
            if stop is not None and at >= stop:
                return
        if size is not None and at < size:
            raise _changed(url) if told is None else _Broken("its answer ended too soon")

    @contextmanager
    def _response(self, url: str, start: int, end: int | None) -> Iterator[BaseHTTPResponse]:
        self._on_activity()
        headers = {
            "Range": f"bytes={start}-{'' if end is None else end - 1}",
            "Accept-Encoding": "identity",
            "User-Agent": "podreduce",
        }
        try:
            response = self._pool(url).request(
                "GET", url, headers=headers, preload_content=False, retries=_ONLY_REDIRECTS
            )
            try:
                _check(url, response, start)
                yield response
            finally:
                response.close()  # drops the connection only if the body is unread
                response.release_conn()
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", None) or error
            if "CERTIFICATE_VERIFY_FAILED" in str(cause):
                raise JobError(
                    "StorageError",
                    f"the certificate of {shown_url(url)} is not trusted; set SSL_CERT_FILE",
                ) from None
            raise _Broken(without_queries(str(cause))) from None

    def _pool(self, url: str) -> urllib3.PoolManager:
        parts = urlsplit(url)
        proxy = None if proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
        if proxy not in self._pools:
            trusted = os.environ.get("SSL_CERT_FILE") or certifi.where()
            options: dict[str, Any] = {"maxsize": 16, "timeout": _TIMEOUT, "ca_certs": trusted}
            self._pools[proxy] = (
                urllib3.ProxyManager(proxy, **options) if proxy else urllib3.PoolManager(**options)
            )
        return self._pools[proxy]


class _Backoff:
    def __init__(self, url: str, retry_timeout: float) -> None:
        self._url = shown_url(url)
        self._retry_timeout = retry_timeout
        self._deadline: float | None = None
        self._pause = _FIRST_PAUSE_SECONDS

    def wait(self, fault: _Broken) -> None:
        self._deadline = self._deadline or monotonic() + self._retry_timeout
        if (left := self._deadline - monotonic()) <= 0:
            raise Unavailable(f"{self._url} was unavailable for {self._retry_timeout:g} s: {fault}")
        sleep(min(left, max(fault.seconds, self._pause * random.SystemRandom().uniform(0.5, 1))))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)


def _check(url: str, response: BaseHTTPResponse, start: int) -> None:
    status, url = response.status, shown_url(url)
    if status in _TRANSIENT:
        raise _Broken(f"HTTP status {status}", response.headers.get("Retry-After", ""))
    if status in (404, 410):
        raise NotFound(f"{url} does not exist")
    if status == 206 and not response.headers.get("Content-Range", "").startswith(
        f"bytes {start}-"
    ):
        raise JobError("StorageError", f"{url} sent other bytes than were asked for")
    is_empty = status == 416 and response.headers.get("Content-Range") == "bytes */0"
    if status == 416 and start:
        raise _changed(url)
    if status not in (200, 206) and not is_empty:
        raise JobError("StorageError", f"{url} answered with HTTP status {status}")


def _size(response: BaseHTTPResponse) -> int | None:
    """The size of the whole file, if the answer tells it."""
    if response.status == 200:
        length = response.headers.get("Content-Length", "")
        return int(length) if length.isdecimal() else None
    total = re.search(r"/(\d+)$", response.headers.get("Content-Range", ""))
    if not total:
        raise JobError("StorageError", "a web server sent part of a file without its size")
    return int(total[1])


def _mark(response: BaseHTTPResponse) -> str:
    return response.headers.get("ETag") or response.headers.get("Last-Modified") or _NO_MARK


def _after(chunks: Iterator[bytes], count: int, checksum: int, url: str) -> Iterator[bytes]:
    """What follows the first `count` bytes, which must have that checksum."""
    found = 0
    for chunk in chunks:
        if count:
            again, chunk = chunk[:count], chunk[count:]
            count, found = count - len(again), crc32(again, found)
            if not count and found != checksum:
                raise _changed(url)
        if chunk:
            yield chunk
    if count:
        raise _changed(url)


def _changed(url: str) -> Changed:
    return Changed(f"{shown_url(url)} has changed")


def _hide_queries(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_queries(record.getMessage()), None
    return True


# A job that turns logging on would otherwise print each link that is fetched.
for _module in ("connection", "connectionpool", "poolmanager", "response", "util.retry"):
    logging.getLogger(f"urllib3.{_module}").addFilter(_hide_queries)
