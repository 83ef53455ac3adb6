"""The interface to storage. A URL is `s3://bucket/key` or an absolute path.

Beyond reading, writing and listing, it has pending uploads: one process writes an object that stays
invisible, and another completes it later. That lets the commit publish the parts of tasks without
copying them. On S3 this is a multipart upload, and on a disk a hidden file and a rename.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from msgspec import Struct

from podreduce.common.concurrency import overlapped
from podreduce.errors import JobError, StoreError, Unavailable

CHUNK_BYTES = 1 << 20
PART_BYTES = 8 << 20
MOST_COPIED_BYTES = 5 << 30  # by one request to S3
TEMPORARY = "temporary-"


class Entry(NamedTuple):
    """An object in a listing. `etag` identifies its version."""

    url: str
    size: int
    etag: str
    has_ranges: bool = True  # false if a web server sends only the whole file


class Pending(Struct, frozen=True):
    """An upload that readers cannot see until it is completed."""

    url: str
    upload_id: str
    stamp: str  # tells the completed object from any other under that name
    size: int = 0
    part_etags: tuple[str, ...] = ()
    etags_url: str = ""  # in place of many `part_etags`: the object that holds them


def temporary_stamp() -> str:
    """A stamp for an upload that only this process will complete, so `sweep` may remove it."""
    return TEMPORARY + os.urandom(16).hex()


class Upload(ABC):
    """An upload in progress, which takes an object's bytes as they are made."""

    pending: Pending  # enough to abort with, from the start

    @abstractmethod
    def write(self, data: bytes, /) -> int: ...

    @abstractmethod
    def finish(self) -> Pending:
        """Send what is left. The upload stays pending, and another process may complete it."""

    @abstractmethod
    def cancel(self) -> None:
        """Send no more, and wait for what is on its way, so that nothing follows an abort."""


class Store(ABC):
    """An object store, safe to use from several threads.

    It retries transient failures itself, and raises `JobError` for one that a retry cannot fix.
    """

    @abstractmethod
    def list(self, folder: str, prefix: str = "") -> Iterator[Entry]:
        """Every object below `folder` whose path from there begins with `prefix`, by name.

        Folder markers are left out.
        """

    def walk(self, folder: str) -> Iterator[Entry]:
        """Like `list`, in any order, for a folder whose listing may not fit in memory.

        The caller may delete the objects that it has been given so far.
        """
        return self.list(folder)

    def list_level(self, folder: str) -> tuple[Sequence[Entry], Sequence[str]]:
        """The objects right in `folder`, and the folders in it."""
        prefix, entries = folder.rstrip("/") + "/", list(self.list(folder))
        paths = [entry.url.removeprefix(prefix).partition("/") for entry in entries]
        files = [entry for entry, (_, slash, _) in zip(entries, paths, strict=True) if not slash]
        return files, sorted({prefix + name for name, slash, _ in paths if slash})

    @abstractmethod
    def stat(self, url: str) -> Entry | None:
        """None if there is no such object; a folder is not one."""

    def expect(self, url: str) -> None:  # noqa: B027
        """Notes that this web server has answered the job before, so a bare 403 is a rate limit."""

    @abstractmethod
    def stream(
        self, url: str, start: int = 0, end: int | None = None, etag: str | None = None
    ) -> Generator[bytes, None, None]:
        """Bytes `start` up to `end` or the object's end, with one request if nothing breaks."""

    def get(self, url: str, start: int = 0, end: int | None = None) -> bytes:
        return b"".join(self.stream(url, start, end))

    @abstractmethod
    def put(self, url: str, data: bytes) -> None:
        """Readers see the old object or the new one, never a part."""

    @contextmanager
    def create(
        self, url: str, on_begin: Callable[[Pending], None] = lambda pending: None
    ) -> Iterator["Writer"]:
        """Write an object of any size, which appears on a clean exit and not otherwise.

        A small one costs one PUT. A large one becomes an upload, which is passed to `on_begin`, so
        that it can be aborted even if this process dies.
        """
        writer = Writer(self, url, on_begin)
        try:
            yield writer
            writer._publish()
        except Unavailable:
            raise  # an abort would only wait as long again
        except BaseException:
            writer._discard()
            raise

    def copy(self, source: str, url: str) -> None:
        """Copies an object. S3 overrides this, to copy on the server."""
        with self.create(url) as writer:
            for chunk in self.stream(source):
                writer.write(chunk)

    def put_durably(self, url: str, data: bytes) -> None:
        """The object appears only once all earlier changes to its folder would survive a power cut.

        On return the object itself would survive one too.
        """
        folder = url.rpartition("/")[0]
        self.sync([folder])
        self.put(url, data)
        self.sync([folder])

    def put_many(self, folder: str, batches: Iterable[Mapping[str, bytes]]) -> None:
        """Puts objects below `folder`, by URL. On return, all of them would survive a power cut."""
        urls = [folder]
        for batch in batches:
            list(overlapped(lambda item: self.put(*item), batch.items()))
            urls += batch
        self.sync(urls)

    @abstractmethod
    def sync(self, folders: Sequence[str]) -> None:
        """Make the changes to these folders' names, or these files' bytes, survive a power cut."""

    @abstractmethod
    def sync_upload(self, upload: Pending) -> None:
        """Make a finished upload's bytes survive a power cut, as `sync` does its name."""

    @abstractmethod
    def delete(self, urls: Sequence[str]) -> None:
        """Deletes the objects, and ignores those that do not exist."""

    @abstractmethod
    def prune(self, folder: str) -> None:
        """Remove a local folder's empty folders and pending files, at and below it."""

    @abstractmethod
    def sweep(self, folder: str) -> None:
        """Remove the temporary uploads that killed processes left below a local folder."""

    @abstractmethod
    def begin_upload(self, url: str, stamp: str) -> Upload: ...

    @abstractmethod
    def is_pending(self, upload: Pending) -> bool:
        """Is the finished upload still there, whole?"""

    @abstractmethod
    def is_completed(self, upload: Pending) -> bool:
        """Is the object under its name this very upload?"""

    @abstractmethod
    def complete(self, upload: Pending) -> None:
        """Make it visible. Safe to repeat; raises `NotFound` if the upload was lost."""

    @abstractmethod
    def abort(self, upload: Pending) -> None:
        """Discards a pending upload. It is safe to repeat, and never removes a completed object."""


class Writer:
    """The file-like object that `Store.create` gives. `size` counts the bytes written so far."""

    def __init__(self, store: Store, url: str, on_begin: Callable[[Pending], None]) -> None:
        self.size = 0
        self._store = store
        self._url = url
        self._on_begin = on_begin
        self._held = bytearray()
        self._upload: Upload | None = None

    def write(self, data: bytes, /) -> int:
        if self._upload is None and self.size + len(data) > PART_BYTES:
            self._upload = self._store.begin_upload(self._url, temporary_stamp())
            self._on_begin(self._upload.pending)
            self._upload.write(bytes(self._held))
            self._held.clear()
        if self._upload is None:
            self._held += data
        else:
            self._upload.write(data)
        self.size += len(data)
        return len(data)

    def _publish(self) -> None:
        if self._upload is None:
            self._store.put(self._url, bytes(self._held))
        else:
            self._store.complete(self._upload.finish())

    def _discard(self) -> None:
        if self._upload is not None:
            self._upload.cancel()
            with suppress(StoreError, JobError):  # the first error is the one to report
                self._store.abort(self._upload.pending)
