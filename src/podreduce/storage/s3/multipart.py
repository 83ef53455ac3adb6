"""S3 multipart uploads, which send parts in the background while the caller writes the next."""

import threading
from collections import deque
from concurrent.futures import Future
from typing import cast

from msgspec.structs import replace

from podreduce.errors import LimitExceeded, StoreError
from podreduce.storage.base import PART_BYTES, Pending, Upload
from podreduce.storage.s3.client import Client

_PARTS_IN_FLIGHT = 2
_EVEN_PARTS = 9000
_LARGEST_PART = 5 << 30
_R2 = ".r2.cloudflarestorage.com"


def part_bytes(number: int) -> int:
    """R2 needs parts of one size, so they grow only when S3's 10,000 are about to run out."""
    return min(PART_BYTES << max(0, number - _EVEN_PARTS + 99) // 100, _LARGEST_PART)


class MultipartUpload(Upload):
    """An `Upload` to S3, with at most two parts in flight."""

    def __init__(self, client: Client, pending: Pending) -> None:
        self.pending = pending
        self._client = client
        self._part = bytearray()
        self._number = 1
        self._size = 0
        self._in_flight: deque[Future[str]] = deque()
        self._etags: list[str] = []
        self._cancelled = False

    def write(self, data: bytes, /) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        while len(rest) >= (room := part_bytes(self._number) - len(self._part)):
            self._part += rest[:room]
            rest = rest[room:]
            self._send_part()
        self._part += rest
        return size

    def finish(self) -> Pending:
        if self._part:
            self._send_part()
        self._wait_until_in_flight(0)
        return replace(self.pending, size=self._size, part_etags=tuple(self._etags))

    def cancel(self) -> None:
        self._cancelled = True
        for sent in self._in_flight:
            sent.exception()

    def _send_part(self) -> None:
        if self._number > _EVEN_PARTS and _R2 in self._client.transport.endpoint:
            raise LimitExceeded(
                f"On R2, one file holds at most {_EVEN_PARTS * PART_BYTES >> 30} GiB. "
                "Set maxFileSize, or use more tasks."
            )
        self._wait_until_in_flight(_PARTS_IN_FLIGHT - 1)
        sent: Future[str] = Future()
        arguments = (self._number, self._part, sent)
        # A daemon, unlike an executor's thread, cannot hold up the exit while it retries.
        threading.Thread(target=self._put, args=arguments, daemon=True).start()
        self._in_flight.append(sent)
        self._size += len(self._part)
        self._number += 1
        self._part = bytearray()

    def _wait_until_in_flight(self, count: int) -> None:
        while len(self._in_flight) > count:
            self._etags.append(self._in_flight[0].result())
            self._in_flight.popleft()  # a failed part stays, so that every later call fails too

    def _put(self, number: int, part: bytearray, sent: Future[str]) -> None:
        url = self.pending.url
        query = {"uploadId": self.pending.upload_id, "partNumber": str(number)}

        def put_once() -> str:
            if self._cancelled:
                raise StoreError(f"the upload of {url} was cancelled")
            response = self._client.send("PUT", url, query=query, body=cast(bytes, part))
            return response.headers.get("ETag", "").strip('"')

        try:
            sent.set_result(self._client.retrying(url, put_once))
        except BaseException as error:
            sent.set_exception(error)
