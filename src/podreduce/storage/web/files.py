"""Reading a file on a web server, without ever piecing it together from two versions.

HTTP's validators, `ETag` and `Last-Modified`, may differ for the same bytes: generated files are
always new, and each mirror has its own. So a small file is identified by its bytes. A large one
without a stable validator is never split, and is identified by its size and its first bytes.
"""

import hashlib
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import NamedTuple
from zlib import crc32

from urllib3 import BaseHTTPResponse

from podreduce.common.concurrency import BoundedCache
from podreduce.common.urls import shown_url
from podreduce.errors import Changed, NotFound, storage_error
from podreduce.storage.backoff import Backoff, RequestFailure, moment_of
from podreduce.storage.base import CHUNK_BYTES, Entry
from podreduce.storage.versions import HEAD_BYTES, WebVersion
from podreduce.storage.web.client import WebClient

IMMUTABLE = "immutable"  # as a tag: the URL names one version, whatever validators come with it

_FRESH_SECONDS = 2
_MIRRORS_TRIED = 8
_PROBES_KEPT = 64


class _Probe(NamedTuple):
    version: WebVersion
    has_ranges: bool
    head: bytes


class _OtherValidator(Changed):
    """The size is right but the validator is not, so another mirror may have answered."""


class WebFiles:
    """`stat` and `stream` for files on web servers."""

    def __init__(self, client: WebClient) -> None:
        self._client = client
        self._probes = BoundedCache[str, _Probe](_PROBES_KEPT)  # a reader begins with a file's head

    def stat(self, url: str) -> Entry | None:
        try:
            version, has_ranges, _ = self._probe(url)
            size = version.size or 0
            if version.is_all_head or (
                version.validator and not self._has_stable_validator(url, version)
            ):
                version = WebVersion(size, head=version.head)
        except NotFound:
            return None
        if version.tag:
            version = version._replace(fresh="")  # or no later job would know it again
        # With no validator, two ranges could be from two versions.
        can_be_cut = has_ranges and bool(version.validator or version.is_all_head)
        return Entry(url, size, str(version), can_be_cut)

    def stream(
        self, url: str, start: int, end: int | None, planned: WebVersion | None
    ) -> Generator[bytes, None, None]:
        if end is not None and start >= end:
            return
        if planned is not None:
            self._client.expect(url)
        kept = self._probes.get(url)
        if planned and planned.is_all_head:
            yield self._checked_head(url, planned)[start:end]
        elif kept and kept.version == planned and end is not None and end <= len(kept.head):
            yield kept.head[start:end]
        else:
            yield from self._resumed(url, start, end, planned)

    def _probe(self, url: str) -> _Probe:
        """Reads the file's start. Signed links refuse a HEAD, and servers hide ranges from one."""

        def probe_once() -> _Probe:
            with self._range(url, 0, HEAD_BYTES) as response:
                size, head, count = _size(response), b"", 0
                for chunk in _chunks(response) if size != 0 else ():
                    self._client.policy.on_activity()
                    head, count = (head + chunk)[:HEAD_BYTES], count + len(chunk)
                    if size is not None and count > HEAD_BYTES:  # or only its end tells the size
                        break
                version = _version(response)._replace(size=count if size is None else size)
                # A file with no validator at all may well begin with the time of the request.
                has_validator = "ETag" in response.headers or "Last-Modified" in response.headers
                if has_validator and len(head) == min(HEAD_BYTES, version.size or 0):
                    version = version._replace(head=_digest(head))
                return _Probe(version, response.status == 206, head)

        self._probes.put(url, probe := self._client.retrying(url, probe_once))
        return probe

    def _has_stable_validator(self, url: str, first: WebVersion) -> bool:
        def ask_again() -> WebVersion:
            with self._range(url, 0, 1) as response:
                return _version(response)

        return self._client.retrying(url, ask_again).validator == first.validator

    def _checked_head(self, url: str, planned: WebVersion) -> bytes:
        kept = self._probes.get(url)
        found, _, head = kept if kept and kept.version.head == planned.head else self._probe(url)
        if (found.size, found.head) != (planned.size, planned.head):
            raise _changed(url)
        return head

    def _resumed(
        self, url: str, start: int, end: int | None, planned: WebVersion | None
    ) -> Generator[bytes, None, None]:
        backoff, given, checksum, mirrors = Backoff(shown_url(url), self._client.policy), 0, 0, 1
        while True:
            # With no validator, only the bytes so far show that it is the same file.
            reread = given if planned and not planned.validator else 0
            try:
                with self._range(url, start + given - reread, end) as response:
                    planned = planned or _version(response)
                    self._require_version(url, response, planned, start + given - reread, end)
                    body = self._body(url, response, start + given - reread, end, planned.size)
                    for chunk in _after(body, reread, checksum, url):
                        given, checksum = given + len(chunk), crc32(chunk, checksum)
                        backoff.reset()
                        yield chunk
                    return
            except RequestFailure as failure:
                backoff.wait(failure)
            except _OtherValidator:
                self._client.forget_redirect(url)
                if (mirrors := mirrors + 1) > _MIRRORS_TRIED:
                    raise

    def _require_version(
        self, url: str, response: BaseHTTPResponse, planned: WebVersion, start: int, end: int | None
    ) -> None:
        found = _version(response)
        if None not in (planned.size, found.size) and planned.size != found.size:
            raise _changed(url)
        if planned.validator and planned.validator in (found.validator, IMMUTABLE):
            return
        # Mirrors mostly agree on a file's time, though not on its ETag. A time may also lie, so it
        # is enough only for an answer that is joined to no other.
        stands_alone = not start and (end is None or end <= HEAD_BYTES or end == planned.size)
        has_its_time = planned.head and planned.time and planned.time == found.time
        if planned.validator and not (stands_alone and has_its_time):
            raise _OtherValidator(f"{shown_url(url)} has changed")
        if not planned.validator and planned.fresh and found.time not in ("", planned.fresh):
            raise _changed(url)  # it was not generated, but had just been written
        if planned.head:
            self._checked_head(url, planned)

    def _body(
        self, url: str, response: BaseHTTPResponse, start: int, end: int | None, size: int | None
    ) -> Iterator[bytes]:
        """The wanted bytes of one answer, from a file that must have that size."""
        if (reported := _size(response)) == 0:
            return
        # An answer that does not tell its size is known to have the planned one only at its end.
        stop = None if reported is None and end == size else end
        at = start if response.status == 206 else 0
        for chunk in _chunks(response):
            self._client.policy.on_activity()
            wanted = chunk[max(0, start - at) : None if end is None else max(0, end - at)]
            at += len(chunk)
            if size is not None and at > size:
                raise _changed(url)
            if wanted:
                yield wanted
            if stop is not None and at >= stop:
                return
        if size is not None and at < size:
            too_soon = RequestFailure(shown_url(url), "its answer ended too soon")
            raise _changed(url) if reported is None else too_soon

    @contextmanager
    def _range(self, url: str, start: int, end: int | None) -> Iterator[BaseHTTPResponse]:
        wanted = f"bytes={start}-{'' if end is None else end - 1}"
        with self._client.get(url, {"Range": wanted}) as response:
            if response.status == 416 and start:
                raise _changed(url)
            if response.status == 416 and _size(response):
                raise storage_error(f"{shown_url(url)} refuses a range that its file has")
            given = response.headers.get("Content-Range", "")
            if response.status == 206 and not given.startswith(f"bytes {start}-"):
                raise storage_error(f"{shown_url(url)} sent other bytes than were asked for")
            if response.status == 206 and not re.search(r"/\d+$", given):
                raise storage_error(f"{shown_url(url)} sent a part of its file without its size")
            yield response


def _chunks(response: BaseHTTPResponse) -> Iterator[bytes]:
    return response.stream(CHUNK_BYTES, decode_content=False)


def _size(response: BaseHTTPResponse) -> int | None:
    """The size of the whole file, if the answer tells it."""
    if response.status == 200:
        length = response.headers.get("Content-Length", "")
        return int(length) if length.isdecimal() else None
    total = re.search(r"/(\d+)$", response.headers.get("Content-Range", ""))
    return int(total[1]) if total else 0  # of an empty file, S3 says only that it has no such range


def _version(response: BaseHTTPResponse) -> WebVersion:
    time = response.headers.get("Last-Modified", "")
    made, sent = moment_of(time), moment_of(response.headers.get("Date", ""))
    version = WebVersion(_size(response), response.headers.get("ETag", ""))
    is_fresh = made and sent and abs(sent - made) <= _FRESH_SECONDS
    return version._replace(fresh=time) if is_fresh else version._replace(time=time)


def _digest(head: bytes) -> str:
    return hashlib.sha256(head).hexdigest()[:32]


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
