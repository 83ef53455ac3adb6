"""The one adapter to minio, which addresses, hashes and signs each request.

minio's client cannot leave an upload pending, resume a body or retry a POST, so this uses only the
two modules beneath it. `import minio` would also load some thirty others, which takes a quarter of
a pod's start. So the two are imported as parts of an empty package that has minio's folder, and a
job's own `import minio` is not affected. They change between releases, so pyproject.toml pins one,
and a test compares these requests with those of minio's client.
"""

import sys
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from podreduce.errors import storage_error
from podreduce.storage.s3.credentials import Credentials

_PACKAGE = f"{__name__}._minio"


def _add_module(name: str, **attributes: object) -> None:
    sys.modules[name] = module = ModuleType(name)
    vars(module).update(attributes)


def _import_from_minio(*names: str) -> list[ModuleType]:
    if not (found := find_spec("minio")):
        raise ModuleNotFoundError("No module named 'minio'", name="minio")
    _add_module(_PACKAGE, __path__=found.submodule_search_locations, __title__="", __version__="")
    # The real one would import the whole of minio, and the signer needs it only for a type.
    _add_module(f"{_PACKAGE}.credentials", Credentials=Credentials)
    return [import_module(f"{_PACKAGE}.{name}") for name in names]


if TYPE_CHECKING:
    from minio import helpers, signer
else:
    helpers, signer = _import_from_minio("helpers", "signer")


class Request(NamedTuple):
    """A request to S3, before it is addressed and signed."""

    method: str
    bucket: str
    key: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    body: bytes | None


class Signer:
    """Makes the URL and the headers of each request to one S3 endpoint."""

    def __init__(self, endpoint: str, region: str) -> None:
        try:
            self._base = helpers.BaseURL(endpoint, region or None)
        except ValueError as error:
            raise storage_error(f"cannot use {endpoint}: {error}") from None

    def sign(
        self, request: Request, region: str, credentials: Credentials | None
    ) -> tuple[str, dict[str, str]]:
        """Returns the URL and all headers. With no credentials, they have no signature."""
        method, bucket, key, query, given, body = request
        url = self._base.build(
            method=method,
            region=region,
            bucket_name=bucket,
            object_name=key,
            query_params={**query},
        )
        now = datetime.now(UTC)
        headers: dict[str, Any] = {**given, "Host": url.netloc, "User-Agent": "podreduce"}
        headers["x-amz-date"] = now.strftime("%Y%m%dT%H%M%SZ")
        if body:
            headers["Content-Length"] = str(len(body))
        # One checksum is enough. Without TLS it has to be the one that the signature covers.
        is_body_signed = credentials and not self._base.is_https
        if body is not None and not is_body_signed and "Content-MD5" not in headers:
            headers["Content-MD5"] = helpers.md5sum_hash(body)
        if credentials:
            digest = helpers.sha256_hash(body) if is_body_signed else "UNSIGNED-PAYLOAD"
            headers["x-amz-content-sha256"] = digest
            if credentials.session_token:
                headers["X-Amz-Security-Token"] = credentials.session_token
            headers = signer.sign_v4_s3(
                method=method,
                url=url,
                region=region,
                headers=headers,
                credentials=credentials,  # type: ignore[arg-type]
                content_sha256=digest,
                date=now,
            )
        return url.geturl(), headers
