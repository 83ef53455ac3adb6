"""Kept HTTP connections. Sends a request once, and turns every failure into a `Fault`."""

import ssl
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import certifi
import urllib3
from urllib3 import BaseHTTPResponse

from podreduce.store.s3.faults import Fault
from podreduce.store.s3.settings import S3Settings, storage_error
from podreduce.store.s3.throttle import Throttle

TIMEOUT = urllib3.Timeout(connect=10, read=30)
_KEPT_CONNECTIONS = 16
_SEND_BYTES = 128 << 10  # a socket's timeout covers a whole send, however well it is going


class Transport(urllib3.PoolManager):
    """A pool that minio accepts, for one endpoint."""

    def __init__(
        self, endpoint: str, settings: S3Settings, on_activity: Callable[[], None]
    ) -> None:
        # One TLS context for all: left alone, urllib3 loads the CAs again for each connection.
        tls = _tls_context(settings) if endpoint.startswith("https:") else None
        super().__init__(maxsize=_KEPT_CONNECTIONS, timeout=TIMEOUT, ssl_context=tls)
        self._pools = _proxy_for(endpoint, settings, tls) or self
        self.endpoint = endpoint
        self.requests = 0
        self.server = ""  # what the endpoint last called itself
        self._on_activity = on_activity
        self._lock = threading.Lock()
        self._throttle = Throttle()

    def urlopen(  # type: ignore[override]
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
                raise Fault.answered(self.endpoint, response.status, _parse(response.data), region)
        self.server = response.headers.get("Server", "")
        if _is_transcoded(response) and "Accept-Encoding" not in headers:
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
            cause: Any = error.__cause__ or (error.args[-1] if error.args else error)
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise storage_error(
                    f"the certificate of {self.endpoint} is not trusted: {cause.verify_message}; "
                    "for a private CA, set AWS_CA_BUNDLE (a path) or PODREDUCE_CA_PEM (the text)"
                ) from None
            if getattr(cause, "reason", "") in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
                raise storage_error(f"{self.endpoint} does not speak TLS; is it http://?") from None
            raise Fault(self.endpoint, str(cause)) from None


def _is_transcoded(response: BaseHTTPResponse) -> bool:
    """Google Cloud Storage decompresses an object that was stored with `Content-Encoding: gzip`."""
    headers = response.headers
    return (
        headers.get("x-goog-stored-content-encoding") == "gzip" != headers.get("Content-Encoding")
    )


def _proxy_for(
    endpoint: str, settings: S3Settings, tls: ssl.SSLContext | None
) -> urllib3.ProxyManager | None:
    proxy = settings.get("https_proxy") or settings.get("HTTPS_PROXY")
    if not (proxy and tls):
        return None
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    exceptions = settings.get("no_proxy") or settings.get("NO_PROXY")
    if proxy_bypass_environment(urlsplit(endpoint).netloc, {"no": exceptions}):
        return None
    try:
        url = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        return urllib3.ProxyManager(
            url._replace(auth=None).url,
            proxy_headers=urllib3.make_headers(proxy_basic_auth=url.auth and unquote(url.auth)),
            maxsize=_KEPT_CONNECTIONS,
            timeout=TIMEOUT,
            ssl_context=tls,
        )
    except ValueError:  # its message would quote the password
        raise storage_error("HTTPS_PROXY is not a URL such as http://proxy:3128") from None


def _slices(body: bytes) -> Iterator[Any]:
    view = memoryview(body)
    return (view[start : start + _SEND_BYTES] for start in range(0, len(view), _SEND_BYTES))


def _parse(data: bytes) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(data.lstrip())  # S3 sends spaces while it works
    except ElementTree.ParseError:
        return ElementTree.Element("")


def _tls_context(settings: S3Settings) -> ssl.SSLContext:
    bundle = settings.get("AWS_CA_BUNDLE") or settings.get("SSL_CERT_FILE") or certifi.where()
    try:
        context = ssl.create_default_context(cafile=bundle)
    except OSError as error:
        raise storage_error(f"cannot load the CA bundle {bundle}: {error.strerror}") from None
    if pem := settings.get("PODREDUCE_CA_PEM"):
        try:
            context.load_verify_locations(cadata=pem.encode("ascii", "ignore").decode())
        except (ssl.SSLError, ValueError):
            raise storage_error("PODREDUCE_CA_PEM does not hold a PEM certificate") from None
    return context
