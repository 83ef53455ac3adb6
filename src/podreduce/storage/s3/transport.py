"""Sends a request to S3 once, and turns every failure into a `Fault`."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit
from xml.etree import ElementTree

import urllib3
from urllib3 import BaseHTTPResponse

from podreduce.errors import storage_error
from podreduce.storage import connections
from podreduce.storage.backoff import retry_after_seconds
from podreduce.storage.s3.faults import Fault
from podreduce.storage.s3.settings import S3Settings
from podreduce.storage.s3.throttle import Throttle

_SEND_BYTES = 128 << 10  # a socket's timeout covers a whole send, however well it is going


class Transport:
    """The HTTP client for one endpoint."""

    def __init__(
        self, endpoint: str, settings: S3Settings, on_activity: Callable[[], None]
    ) -> None:
        # A plain store is near, as the bundled one and its tunnel are, so it is never proxied.
        values = settings.values if endpoint.startswith("https:") else {}
        self._pools = connections.Connections(values, connections.TIMEOUT).manager_for(endpoint)
        self.endpoint = endpoint
        self.requests = 0
        self.server = ""  # what the endpoint last called itself
        self._on_activity = on_activity
        self._lock = threading.Lock()
        self._throttle = Throttle()

    def urlopen(
        self,
        method: str,
        url: str,
        body: bytes | None,
        headers: Mapping[str, str],
        preload_content: bool = True,
    ) -> BaseHTTPResponse:
        parts = urlsplit(url)
        with self._throttle.turn(), self.as_faults():
            self._on_activity()
            with self._lock:
                self.requests += 1
            response = self._pools.connection_from_url(url).urlopen(
                method,
                f"{parts.path}?{parts.query}" if parts.query else parts.path,  # keeps ".." in keys
                body=_slices(body) if body else None,
                headers=headers,
                retries=False,
                redirect=False,
                preload_content=preload_content,
                decode_content=False,  # an object stored with a Content-Encoding keeps its bytes
            )
            self._throttle.note_answer(response.status)
            if response.status not in (200, 204, 206):
                region = response.headers.get("x-amz-bucket-region", "")
                fault = Fault.answered(
                    self.endpoint, response.status, _parse(response.data), region
                )
                fault.retry_after = retry_after_seconds(response.headers)
                raise fault
        self.server = response.headers.get("Server", "")
        if (
            method in ("GET", "HEAD")
            and _is_transcoded(response)
            and "Accept-Encoding" not in headers
        ):
            # Asked of other stores, this could make them compress what is stored plain.
            response.close()
            return self.urlopen(
                method, url, body, {**headers, "Accept-Encoding": "gzip"}, preload_content
            )
        return response

    def document(self, response: BaseHTTPResponse, root: str) -> ElementTree.Element:
        """The answer's XML, which may be an error even though its status was 200."""
        document = _parse(response.data)
        tag = document.tag.rpartition("}")[2]
        if tag == root:
            return document
        if tag == "Error":
            raise Fault.answered(self.endpoint, response.status, document)
        if b"<html" in response.data.lower():
            raise storage_error(f"{self.endpoint} answers with a web page; is it the S3 endpoint?")
        raise Fault(self.endpoint, f"the answer is not a whole {root}")

    @contextmanager
    def as_faults(self) -> Iterator[None]:
        try:
            yield
        except urllib3.exceptions.HTTPError as error:
            cause = connections.cause_of(error)
            refusal = connections.permanent_error(cause, self.endpoint)
            raise refusal or Fault(self.endpoint, str(cause)) from None


def _is_transcoded(response: BaseHTTPResponse) -> bool:
    """Some stores decompress an object that was stored with `Content-Encoding: gzip`.

    Google's says so in a header. R2 only gives the object's ETag as a weak one.
    """
    headers = response.headers
    is_marked = headers.get("x-goog-stored-content-encoding") == "gzip"
    is_weak = headers.get("ETag", "").startswith("W/") and "Content-Length" not in headers
    return (is_marked or is_weak) and headers.get("Content-Encoding") != "gzip"


def _slices(body: bytes) -> Iterator[Any]:
    view = memoryview(body)
    return (view[start : start + _SEND_BYTES] for start in range(0, len(view), _SEND_BYTES))


def _parse(data: bytes) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(data.lstrip())  # S3 sends spaces while it works
    except ElementTree.ParseError:
        return ElementTree.Element("")
