"""The Kubernetes API as raw JSON, with timeouts, back-off and a bound on calls in flight."""

import asyncio
import contextlib
import logging
import random
import ssl
import time
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Self

import aiohttp
import kopf
import msgspec

from podreduce.common.tls import lenient
from podreduce.scheduler.kube.api import Body, is_transient
from podreduce.spec import names
from podreduce_operator import metrics

Login = Callable[[], kopf.ConnectionInfo]

_MOST_CALLS = 32
_TRIES = 4
_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=5)
_LONGEST_RETRY_AFTER = 10
_LOGIN_SECONDS = 60  # a service account's token rotates
_PAGE_SIZE = 250


def jobs_path(namespace: str) -> str:
    return f"/apis/{names.API_VERSION}/namespaces/{namespace}/{names.PLURAL}"


def pods_path(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/pods"


def events_path(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/events"


class _Credentials(kopf.ConnectionInfo):
    def as_ssl_context(self) -> ssl.SSLContext:
        return lenient(super().as_ssl_context())


def login() -> kopf.ConnectionInfo:
    """The pod's service account, or else the kubeconfig."""
    credentials = kopf.login_via_client(
        logger=logging.getLogger("kopf.login"), settings=kopf.OperatorSettings()
    )
    assert credentials is not None
    return _Credentials(**vars(credentials))


@dataclass
class ApiError(Exception):
    """A call to the Kubernetes API failed."""

    code: int  # 0 if there was no answer
    message: str
    reason: str = ""
    retry_after: float = 0

    def __str__(self) -> str:
        return self.message

    @property
    def is_transient(self) -> bool:
        return is_transient(self.code)

    @property
    def is_missing(self) -> bool:
        return self.code == HTTPStatus.NOT_FOUND

    @property
    def is_conflict(self) -> bool:
        return self.code == HTTPStatus.CONFLICT

    @property
    def namespace_is_ending(self) -> bool:
        return self.code == HTTPStatus.FORBIDDEN and "is being terminated" in self.message


class Api:
    """A client of the Kubernetes API that retries transient errors."""

    def __init__(self, login: Login, backoff_seconds: float = 0.2) -> None:
        self.login = login
        self._backoff_seconds = backoff_seconds
        self._credentials, self._logged_in_at = login(), time.monotonic()
        self._calls = asyncio.Semaphore(_MOST_CALLS)  # first come, first served
        connector = aiohttp.TCPConnector(ssl=self._credentials.as_ssl_context())
        self._session = aiohttp.ClientSession(connector=connector, timeout=_TIMEOUT)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def get(self, path: str, **query: str) -> Body:
        return await self._call("GET", path, query)

    async def pages(self, path: str, **query: str) -> AsyncIterator[Body]:
        """The pages of a list. They all show the same moment."""
        token = None
        while token != "":
            page = await self.get(path, limit=str(_PAGE_SIZE), **query, **{"continue": token or ""})
            token = page["metadata"].get("continue", "")
            yield page

    async def items(self, path: str, **query: str) -> list[Body]:
        return [item async for page in self.pages(path, **query) for item in page["items"]]

    async def create(self, path: str, body: Body, **query: str) -> Body:
        return await self._call("POST", path, query, body)

    async def patch(self, path: str, patch: Body | list[Body]) -> Body:
        """A list is a JSON patch; a dict is merged."""
        kind = "json" if isinstance(patch, list) else "merge"
        return await self._call("PATCH", path, {}, patch, f"application/{kind}-patch+json")

    async def delete(
        self, path: str, grace_seconds: int | None = None, **preconditions: str
    ) -> Body | None:
        """Returns None if the object is gone, or no longer meets `preconditions`."""
        options = {"preconditions": preconditions, "gracePeriodSeconds": grace_seconds}
        try:
            return await self._call("DELETE", path, {}, options)
        except ApiError as error:
            if error.is_missing or error.is_conflict:
                return None
            raise

    async def _call(
        self,
        verb: str,
        path: str,
        query: Mapping[str, str],
        body: object = None,
        content_type: str = "application/json",
    ) -> Body:
        # Any call may be repeated: names are fixed and writes are conditional.
        data = None if body is None else msgspec.json.encode(body)
        tries = 0
        while True:
            try:
                async with self._calls:
                    return await self._send(verb, path, query, data, content_type)
            except ApiError as error:
                metrics.API_ERRORS.labels(verb, error.code).inc()
                tries += 1
                if not error.is_transient or tries == _TRIES:
                    raise
                backoff = self._backoff_seconds * 2**tries * random.uniform(0.25, 0.75)
                await asyncio.sleep(max(backoff, min(error.retry_after, _LONGEST_RETRY_AFTER)))

    async def _send(
        self, verb: str, path: str, query: Mapping[str, str], data: bytes | None, content_type: str
    ) -> Body:
        if time.monotonic() > self._logged_in_at + _LOGIN_SECONDS:
            self._credentials, self._logged_in_at = self.login(), time.monotonic()
        url = self._credentials.server.rstrip("/") + path
        headers = self._credentials.as_http_headers()
        headers |= {"Content-Type": content_type, "User-Agent": "podreduce-operator"}
        try:
            async with self._session.request(
                verb, url, params=query, data=data, headers=headers
            ) as response:
                content = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ApiError(0, f"the API server did not answer {verb} {path}: {error!r}") from None
        if not response.ok:
            raise _error_in(response, content)
        return msgspec.json.decode(content, type=Body)


def _error_in(response: aiohttp.ClientResponse, content: bytes) -> ApiError:
    status: Body = {}
    with contextlib.suppress(msgspec.DecodeError):  # a proxy answers in plain text
        status = msgspec.json.decode(content, type=Body)
    retry_after = response.headers.get("Retry-After", "")
    return ApiError(
        response.status,
        status.get("message") or f"HTTP {response.status} {response.reason}",
        status.get("reason", ""),
        int(retry_after) if retry_after.isdecimal() else 0,
    )
