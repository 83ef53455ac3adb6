"""Sending requests to S3: signed, retried, and in the region of their bucket."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from xml.etree.ElementTree import Element

from urllib3 import BaseHTTPResponse

from podreduce.errors import storage_error
from podreduce.storage.backoff import Backoff, RetryPolicy
from podreduce.storage.s3.credentials import BotocoreProvider, find_credentials
from podreduce.storage.s3.faults import Fault
from podreduce.storage.s3.settings import S3Settings
from podreduce.storage.s3.signing import Request, Signer
from podreduce.storage.s3.transport import Transport

T = TypeVar("T")


def split_url(url: str) -> tuple[str, str]:
    """The bucket and the key. Nothing in a key is special: not `?`, `#` or `%`."""
    bucket, _, key = url.removeprefix("s3://").partition("/")
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", bucket, re.ASCII):
        raise storage_error(f"{url} does not name a bucket; write s3://bucket/key")
    return bucket, key


def names_an_object(url: str) -> bool:
    key = split_url(url)[1]
    return bool(key) and not key.endswith("/")


def text(element: Element, tag: str) -> str:
    return element.findtext(f"{{*}}{tag}", "")


def _region_in(endpoint: str) -> str:
    named = re.search(r"[.-]([a-z]{2}(?:-[a-z]+)+-\d)\.(?:vpce\.)?amazonaws\.com", endpoint)
    return named[1] if named else "us-east-1"


class Client:
    """Sends signed requests to one S3 endpoint, with retries, and finds each bucket's region."""

    def __init__(
        self, settings: S3Settings, identity: S3Settings | None, policy: RetryPolicy
    ) -> None:
        """With no identity, requests are not signed."""
        endpoint = settings.endpoint("s3")
        self._credentials = find_credentials(identity, settings) if identity else None
        pays = settings.is_on("PODREDUCE_REQUESTER_PAYS")
        self._headers = {"x-amz-request-payer": "requester"} if pays else {}
        self.transport = Transport(endpoint, settings, policy.on_activity)
        self._policy = policy
        self._signer = Signer(endpoint, settings.region)
        self._default_region = settings.region or _region_in(endpoint)
        self.known_buckets: set[str] = set()  # those seen to exist
        self._regions: dict[str, str] = {}

    def backoff(self, url: str) -> Backoff:
        return Backoff(url, self._policy)

    def retrying(self, url: str, try_once: Callable[[], T]) -> T:
        backoff = self.backoff(url)
        while True:
            try:
                return try_once()
            except Fault as fault:
                fault.wait_or_raise(url, backoff)

    def ask(self, method: str, url: str, root: str, **request: Any) -> Element:
        """Keep trying until the answer is an XML document named `root`."""
        return self.retrying(url, lambda: self.ask_once(method, url, root, **request))

    def ask_once(self, method: str, url: str, root: str, **request: Any) -> Element:
        return self.transport.document(self.send(method, url, **request), root)

    def next_page(self, page: Element, tag: str, query: dict[str, str], parameter: str) -> bool:
        """Updates `query` to ask for the next page, and returns whether there is one."""
        if text(page, "IsTruncated") != "true":
            return False
        if text(page, tag) in ("", query.get(parameter)):
            raise storage_error(f"{self.transport.endpoint} gave a page with no new {tag}")
        query[parameter] = text(page, tag)
        return True

    def send(
        self,
        method: str,
        url: str,
        *,
        query: Mapping[str, str] = {},
        headers: Mapping[str, str] = {},
        body: bytes | None = None,
        streamed: bool = False,
    ) -> BaseHTTPResponse:
        """One try, and a second if the answer shows that the region or the keys were stale."""
        bucket, key = split_url(url)
        request = Request(method, bucket, key, query, {**self._headers, **headers}, body)

        def send_to(region: str) -> BaseHTTPResponse:
            credentials = self._credentials.retrieve() if self._credentials else None
            address, signed = self._signer.sign(request, region, credentials)
            response = self.transport.urlopen(method, address, body, signed, not streamed)
            self.known_buckets.add(bucket)
            return response

        region = self._regions.get(bucket, self._default_region)
        try:
            return send_to(region)
        except Fault as fault:
            if fault.region != region and re.fullmatch(r"[a-z0-9-]+", fault.region):
                region = self._regions[bucket] = fault.region
            elif fault.code == "ExpiredToken" and isinstance(self._credentials, BotocoreProvider):
                self._credentials.expire()
            else:
                raise
        return send_to(region)
