"""An S3 service as a store.

A download that breaks resumes at the same byte of the same version. Each upload carries a stamp in
its metadata, so a retry of `complete` can tell whether an earlier try has already worked.
"""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, tostring

from urllib3 import BaseHTTPResponse

from podreduce.errors import Changed, NotFound, storage_error
from podreduce.storage.backoff import RetryPolicy
from podreduce.storage.base import CHUNK_BYTES, Entry, Pending, Store, Upload
from podreduce.storage.s3 import listing
from podreduce.storage.s3.client import Client, names_an_object, split_url, text
from podreduce.storage.s3.faults import Fault
from podreduce.storage.s3.multipart import MultipartUpload
from podreduce.storage.s3.settings import S3Settings

_STAMP_HEADER = "x-amz-meta-podreduce-stamp"
_STAMP_HEADER_OF_GCS = "x-goog-meta-podreduce-stamp"
_ENCRYPTION_HEADER = "x-amz-server-side-encryption"


class S3Store(Store):
    """A `Store` on S3. It keeps connections, so a process may fork only before its first use."""

    def __init__(
        self, settings: Mapping[str, str], identity: Mapping[str, str] | None, policy: RetryPolicy
    ) -> None:
        given = S3Settings(settings)
        self._client = Client(given, None if identity is None else S3Settings(identity), policy)
        self._new_object = {"Content-Type": "application/octet-stream"}
        if key := given.get("PODREDUCE_KMS_KEY_ID"):
            self._new_object |= {
                _ENCRYPTION_HEADER: "aws:kms",
                f"{_ENCRYPTION_HEADER}-aws-kms-key-id": key,
            }
        self._on_activity = policy.on_activity
        self._sync_url = settings.get("PODREDUCE_SYNC_URL")

    @property
    def requests(self) -> int:
        return self._client.transport.requests

    def list(self, folder: str, prefix: str = "") -> Iterator[Entry]:
        return iter(sorted(listing.walk(self._client, folder, prefix)))

    def walk(self, folder: str) -> Iterator[Entry]:
        return listing.walk(self._client, folder)

    def list_level(self, folder: str) -> tuple[Sequence[Entry], Sequence[str]]:
        return listing.list_level(self._client, folder)

    def stat(self, url: str) -> Entry | None:
        response = self._head(url) if names_an_object(url) else None
        if response is None:
            return None
        return Entry(url, _size(response), _etag(response))

    def _head(self, url: str) -> BaseHTTPResponse | None:
        bucket, _ = split_url(url)

        def head_once() -> BaseHTTPResponse | None:
            try:
                return self._client.send("HEAD", url)
            except Fault as fault:
                if fault.status == 404 and bucket in self._client.known_buckets:
                    return None
                if fault.is_transient:
                    raise
            # The answer to a HEAD has no body to say why it failed; the answer to a GET has.
            response = self._open(url, 0, None, None)
            response.close()
            return response

        try:
            return self._client.retrying(url, head_once)
        except NotFound:
            self._client.known_buckets.add(bucket)
            return None

    def stream(
        self, url: str, start: int = 0, end: int | None = None, etag: str | None = None
    ) -> Generator[bytes, None, None]:
        if not names_an_object(url):
            raise NotFound(f"{url} is a folder, not an object")
        backoff = self._client.backoff(url)
        while end is None or start < end:
            try:
                response = self._open(url, start, end, etag)
                etag = _etag(response)  # what follows a break must come from the same version
                try:
                    while chunk := self._read(response):
                        start += len(chunk)
                        backoff.reset()
                        yield chunk
                    return
                finally:
                    response.close()  # drops the connection only if the body is unread
                    response.release_conn()
            except Fault as fault:
                if fault.status == 416:  # the range starts past the end
                    return
                fault.wait_or_raise(url, backoff)

    def _open(self, url: str, start: int, end: int | None, etag: str | None) -> BaseHTTPResponse:
        headers = {"If-Match": f'"{etag}"'} if etag else {}
        if start or end is not None:
            headers["Range"] = f"bytes={start}-{'' if end is None else end - 1}"
        response = self._client.send("GET", url, headers=headers, streamed=True)
        if response.headers.get("ETag") == '""':  # how SeaweedFS shows one of its folders
            response.close()
            raise NotFound(f"{url} does not exist")
        if etag and etag != _etag(response):  # not every store honours If-Match
            response.close()
            raise Changed(f"{url} has changed")
        length = response.length_remaining
        is_whole_wanted = start == 0 and (end is None or (length is not None and length <= end))
        if response.status != 206 and not is_whole_wanted and length != 0:
            response.close()
            raise storage_error(f"{self._client.transport.endpoint} ignored a byte range of {url}")
        return response

    def _read(self, response: BaseHTTPResponse) -> bytes:
        with self._client.transport.as_faults():
            chunk = response.read(CHUNK_BYTES, decode_content=False)
        if chunk:
            self._on_activity()
        return chunk

    def put(self, url: str, data: bytes) -> None:
        self._put(url, data, {})

    def _put(self, url: str, data: bytes, headers: dict[str, str]) -> None:
        _require_plain_name(url)
        client, headers = self._client, self._new_object | headers
        client.retrying(url, lambda: client.send("PUT", url, headers=headers, body=data))

    def copy(self, source: str, url: str) -> None:
        _require_plain_name(url)
        headers = {"x-amz-copy-source": quote(source.removeprefix("s3:/"))}
        self._client.ask("PUT", url, "CopyObjectResult", headers=self._new_object | headers)

    def delete(self, urls: Sequence[str]) -> None:
        batches = defaultdict(list)
        for url in urls:
            _require_object(url)
            bucket, key = split_url(url)
            if key.isprintable():
                batches[bucket].append(key)
            else:  # XML cannot carry it
                self._send_delete(url, {})
        for bucket, keys in batches.items():
            for first in range(0, len(keys), listing.PAGE_SIZE):
                self._delete_keys(bucket, keys[first : first + listing.PAGE_SIZE])

    def _delete_keys(self, bucket: str, keys: Sequence[str]) -> None:
        document = Element("Delete")
        SubElement(document, "Quiet").text = "true"
        for key in keys:
            SubElement(SubElement(document, "Object"), "Key").text = key

        def delete_once() -> None:
            result = self._post(f"s3://{bucket}", {"delete": ""}, document, "DeleteResult")
            for error in result.iterfind("{*}Error"):
                if text(error, "Code") != "NoSuchKey":
                    fault = Fault.answered(self._client.transport.endpoint, 200, error)
                    url = f"s3://{bucket}/{text(error, 'Key')}"
                    raise fault if fault.is_transient else fault.explained(url)

        self._client.retrying(f"s3://{bucket}/{keys[0]}", delete_once)

    def _send_delete(self, url: str, query: Mapping[str, str]) -> None:
        with suppress(NotFound):
            self._client.retrying(url, lambda: self._client.send("DELETE", url, query=query))

    def _post(self, url: str, query: Mapping[str, str], document: Element, root: str) -> Element:
        body = tostring(document, encoding="utf-8")
        digest = base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()
        headers = {"Content-Type": "application/xml", "Content-MD5": digest}
        return self._client.ask_once("POST", url, root, query=query, headers=headers, body=body)

    def sync(self, folders: Sequence[str]) -> None:
        """S3 has stored whatever it confirms. The bundled store has to be asked to."""
        if url := self._sync_url:
            transport = self._client.transport
            self._client.retrying(folders[0], lambda: transport.urlopen("POST", url, None, {}))

    def sync_upload(self, upload: Pending) -> None:
        """`sync` covers the whole disk."""

    def prune(self, folder: str) -> None:
        """S3 has no folders."""

    def sweep(self, folder: str) -> None:
        """Does nothing: on S3, a lifecycle rule removes abandoned uploads."""

    def begin_upload(self, url: str, stamp: str) -> Upload:
        _require_plain_name(url)
        headers = {**self._new_object, _STAMP_HEADER: quote(stamp)}
        result = self._client.ask(
            "POST", url, "InitiateMultipartUploadResult", query={"uploads": ""}, headers=headers
        )
        return MultipartUpload(self._client, Pending(url, text(result, "UploadId"), stamp))

    def is_pending(self, upload: Pending) -> bool:
        """Parts are compared by size, since a store need not list the ETags that it gave."""
        if not upload.part_etags and self.is_completed(upload):
            return False  # SeaweedFS lists no parts, and no error, for an upload that is gone
        sizes = {}
        query = {"uploadId": upload.upload_id, "max-parts": f"{listing.PAGE_SIZE}"}
        while True:
            try:
                page = self._client.ask("GET", upload.url, "ListPartsResult", query=query)
            except NotFound:
                return False
            for part in page.iterfind("{*}Part"):
                sizes[int(text(part, "PartNumber"))] = int(text(part, "Size"))
            if not self._client.next_page(
                page, "NextPartNumberMarker", query, "part-number-marker"
            ):
                return (len(sizes), sum(sizes.values())) == (len(upload.part_etags), upload.size)

    def is_completed(self, upload: Pending) -> bool:
        response = self._head(upload.url)
        if response is None:
            return False
        stamp = response.headers.get(_STAMP_HEADER) or response.headers.get(
            _STAMP_HEADER_OF_GCS, ""
        )
        return (stamp, _size(response)) == (quote(upload.stamp), upload.size)

    def complete(self, upload: Pending) -> None:
        if not upload.part_etags:
            self._complete_empty(upload)
            return
        document = Element("CompleteMultipartUpload")
        for number, etag in enumerate(upload.part_etags, 1):
            part = SubElement(document, "Part")
            SubElement(part, "PartNumber").text = str(number)
            SubElement(part, "ETag").text = f'"{etag}"'
        query = {"uploadId": upload.upload_id}

        def complete_once() -> None:
            # No answer proves anything: an earlier try may have worked, and a 200 may not have.
            refusal = None
            try:
                self._post(upload.url, query, document, "CompleteMultipartUploadResult")
            except Fault as fault:
                if not isinstance(fault.explained(upload.url), NotFound):
                    raise
                refusal = fault
            if self.is_completed(upload):
                return
            if self.is_pending(upload):
                cause = (
                    f"the upload stays pending ({refusal})"
                    if refusal
                    else "the upload stays pending"
                )
                raise Fault(self._client.transport.endpoint, cause)
            if not self.is_completed(upload):  # an earlier try may have ended just now
                raise NotFound(f"the pending upload of {upload.url} does not exist")

        self._client.retrying(upload.url, complete_once)

    def _complete_empty(self, upload: Pending) -> None:
        """S3 completes no upload without a part, and Garage takes no part without a byte."""
        if self.is_pending(upload):
            self._put(upload.url, b"", {_STAMP_HEADER: quote(upload.stamp)})
        elif not self.is_completed(upload):
            raise NotFound(f"the pending upload of {upload.url} does not exist")
        self.abort(upload)

    def abort(self, upload: Pending) -> None:
        if upload.upload_id:  # without one, the request would delete the object
            _require_object(upload.url)
            self._send_delete(upload.url, {"uploadId": upload.upload_id})


def _require_object(url: str) -> None:
    if not names_an_object(url):
        raise storage_error(f"{url} is a folder, not an object")


def _require_plain_name(url: str) -> None:
    """SeaweedFS tidies such a name, so the write would replace an object that nobody named."""
    _require_object(url)
    key = split_url(url)[1]
    if "\\" in key or {"", ".", ".."} & set(key.split("/")):
        raise storage_error(f"cannot write {url}: a name may not hold //, /./, /../ or a backslash")


def _size(response: BaseHTTPResponse) -> int:
    headers = response.headers
    if not (size := headers.get("x-goog-stored-content-length") or headers.get("Content-Length")):
        raise storage_error("the store does not report an object's size; is it behind a proxy?")
    return int(size)


def _etag(response: BaseHTTPResponse) -> str:
    return response.headers.get("ETag", "").strip('"')
