"""The local disk as a store.

An upload is a hidden file beside its final name, and completing it is a rename. An ETag is made
from the file's size, times and inode, so a changed input is noticed as it is on S3.
"""

import errno
import os
import re
import stat
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import takewhile
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from podreduce.common import tracer
from podreduce.common.concurrency import overlapped
from podreduce.errors import Changed, JobError, NotFound
from podreduce.storage.base import CHUNK_BYTES, TEMPORARY, Entry, Pending, Store, Upload
from podreduce.storage.syncing import MANY_PATHS, LocalDisk, local_disk

# Beside the final name, because a rename cannot cross file systems.
_PENDING_PREFIX = ".podreduce-pending-"
_MACHINE = f"{zlib.crc32(os.fsencode(os.uname().nodename)):08x}"
_TEMPORARY_NAME = re.compile(
    rf"{re.escape(_PENDING_PREFIX)}{_MACHINE}-(\d+)-\w+"
)  # with a process ID
_TRIES = 5
_SYNCED_IN_A_THREAD = 64


def _etag(status: os.stat_result) -> str:
    """A copy can keep a file's size and time, but not its inode and its time of change."""
    return f"{status.st_size}-{status.st_mtime_ns}/{_MACHINE}/{status.st_ino}-{status.st_ctime_ns}"


def _is_version(status: os.stat_result, etag: str) -> bool:
    # A file in an image or a shared volume has another inode in each pod.
    is_from_here = f"/{_MACHINE}/" in etag
    return (
        etag == _etag(status)
        if is_from_here
        else _etag(status).startswith(f"{etag.partition('/')[0]}/")
    )


def _identity(status: os.stat_result) -> str:
    """Identifies a file's version. Unlike the ETag, it stays the same after a rename."""
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"


def _fsync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems have no such thing
            raise
    finally:
        os.close(descriptor)


def _status(path: str) -> os.stat_result | None:
    with _explained(path), suppress(FileNotFoundError, NotADirectoryError):
        return os.stat(path)
    return None


@contextmanager
def _explained(path: str) -> Iterator[None]:
    """Surrounds each call to the disk. What a store reads is no use of the job's code."""
    try:
        with tracer.paused:
            yield
    except FileNotFoundError as error:
        raise NotFound(f"{path} does not exist") from error
    except OSError as error:
        raise JobError("StorageError", f"{path}: {error.strerror}") from error


def remove_empty_folders(folders: Iterable[Path]) -> None:
    """Removes those that are empty, innermost first. On S3, a folder goes with its last file."""
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def open_making_folders(path: str) -> IO[bytes]:
    """Opens a file to append to. Another run may remove its folder for as long as that is empty."""
    for _ in range(_TRIES):
        with suppress(FileNotFoundError):
            return open(path, "ab")
        with suppress(FileNotFoundError, FileExistsError):
            os.makedirs(os.path.dirname(path))
    return open(path, "ab")


def _has_ended(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return error.errno == errno.ESRCH
    return False


def _with_parents(paths: Iterable[str]) -> set[str]:
    found = set[str]()
    for path in paths:
        while path and path not in found:
            found.add(path)
            path = os.path.dirname(path)
    return found


def _pending_path(url: str, stamp: str) -> str:
    folder, slash, _ = url.rpartition("/")
    owner = f"{_MACHINE}-{os.getpid()}-" if stamp.startswith(TEMPORARY) else ""
    return f"{folder}{slash}{_PENDING_PREFIX}{owner}{os.urandom(16).hex()}"


class _FileUpload(Upload):
    def __init__(self, url: str, stamp: str) -> None:
        self.pending = Pending(url, _pending_path(url, stamp), stamp)
        self._size = 0

    def write(self, data: bytes, /) -> int:
        # The file appears only now, so a caller can record the upload before anything can leak.
        with _explained(self.pending.url), open_making_folders(self.pending.upload_id) as file:
            written = file.write(data)
            self._size += written
            if file.tell() != self._size:
                raise NotFound(f"the pending upload of {self.pending.url} was removed")
            return written

    def finish(self) -> Pending:
        self.write(b"")
        with _explained(self.pending.url):
            status = os.stat(self.pending.upload_id)
        return replace(self.pending, size=status.st_size, stamp=_identity(status))

    def cancel(self) -> None:
        """Nothing is written in the background."""


class FolderStore(Store):
    """A `Store` whose URLs are absolute paths on this machine."""

    def __init__(self, on_activity: Callable[[], None] = lambda: None) -> None:
        self._on_activity = on_activity

    def list(self, folder: str, prefix: str = "") -> Iterator[Entry]:
        self._on_activity()
        start, entries = (
            f"{folder.rstrip('/')}/{prefix}",
            self._walk(folder.rstrip("/") or "/", frozenset()),
        )
        return iter(sorted(entry for entry in entries if entry.url.startswith(start)))

    def _walk(self, folder: str, ancestors: frozenset[str]) -> Iterator[Entry]:
        with _explained(folder):
            real = os.path.realpath(folder)
        if real in ancestors:  # a symbolic link back up
            return
        names = []
        with _explained(folder), suppress(FileNotFoundError, NotADirectoryError):
            names = os.listdir(folder)
        for name in names:
            path = os.path.join(folder, name)
            if name.startswith(_PENDING_PREFIX) or (status := _status(path)) is None:
                continue
            if stat.S_ISDIR(status.st_mode):
                yield from self._walk(path, ancestors | {real})
            elif stat.S_ISREG(status.st_mode):
                yield Entry(path, status.st_size, _etag(status))

    def stat(self, url: str) -> Entry | None:
        self._on_activity()
        status = _status(url)
        if status is None or not stat.S_ISREG(status.st_mode):
            return None
        return Entry(url, status.st_size, _etag(status))

    def stream(
        self, url: str, start: int = 0, end: int | None = None, etag: str | None = None
    ) -> Generator[bytes, None, None]:
        if self.stat(url) is None:
            raise NotFound(f"{url} does not exist")
        with _explained(url):
            file = open(url, "rb", buffering=0)  # noqa: SIM115
        with file:
            file.seek(start)
            while end is None or start < end:
                self._on_activity()
                with _explained(url):
                    chunk = file.read(CHUNK_BYTES if end is None else min(CHUNK_BYTES, end - start))
                if etag is not None and not _is_version(os.fstat(file.fileno()), etag):
                    raise Changed(f"{url} has changed")
                if not chunk:
                    return
                start += len(chunk)
                yield chunk

    def put(self, url: str, data: bytes) -> None:
        self._put(url, data, lambda path: None)

    def put_durably(self, url: str, data: bytes) -> None:
        self.sync([os.path.dirname(url)])
        self._put(url, data, _fsync)
        self.sync([os.path.dirname(url)])

    def put_many(self, folder: str, batches: Iterable[Mapping[str, bytes]]) -> None:
        with tracer.paused, local_disk(folder) as disk:
            if disk is None:
                super().put_many(folder, batches)
                return
            urls = [folder]
            for batch in batches:
                for url, data in batch.items():  # with no network to wait for, threads only cost
                    self.put(url, data)
                urls += batch
            self._sync(urls, disk)

    def sync(self, folders: Sequence[str]) -> None:
        is_many = len(folders) >= MANY_PATHS
        with tracer.paused, local_disk(folders[0]) if is_many else nullcontext() as disk:
            self._sync(folders, disk)

    def _sync(self, paths: Sequence[str], disk: LocalDisk | None) -> None:
        left = sorted(_with_parents(paths))  # the folders above them may be new too
        if disk:
            self._on_activity()
            with _explained(paths[0]):
                left = disk.sync_if_many(left)
        if len(left) <= _SYNCED_IN_A_THREAD:
            self._sync_each(left)
        else:
            starts = range(0, len(left), _SYNCED_IN_A_THREAD)
            groups = (left[at : at + _SYNCED_IN_A_THREAD] for at in starts)
            list(overlapped(self._sync_each, groups))

    def _sync_each(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._on_activity()
            with _explained(path), suppress(FileNotFoundError, PermissionError):
                _fsync(path)

    def sync_upload(self, upload: Pending) -> None:
        self._on_activity()
        with _explained(upload.url):
            _fsync(upload.upload_id)

    def _put(self, url: str, data: bytes, before_rename: Callable[[str], None]) -> None:
        self._on_activity()
        hidden = _pending_path(url, TEMPORARY)
        try:
            with _explained(url):
                with open_making_folders(hidden) as file:
                    file.write(data)
                before_rename(hidden)
                os.replace(hidden, url)
        except BaseException:
            with suppress(OSError):
                os.unlink(hidden)
            raise

    def delete(self, urls: Sequence[str]) -> None:
        for url in urls:
            self._on_activity()
            with _explained(url), suppress(FileNotFoundError, NotADirectoryError):
                if not os.path.isdir(url):
                    os.unlink(url)
            # The store does not know where an output begins, so it removes only partitions.
            remove_empty_folders(takewhile(lambda folder: "=" in folder.name, Path(url).parents))

    def prune(self, folder: str) -> None:
        self._on_activity()
        for parent, _, names in os.walk(folder, topdown=False):
            self.delete([f"{parent}/{name}" for name in names if name.startswith(_PENDING_PREFIX)])
            with suppress(OSError):  # it holds something
                os.rmdir(parent)

    def sweep(self, folder: str) -> None:
        for parent, _, names in os.walk(folder):
            temporary = filter(None, map(_TEMPORARY_NAME.fullmatch, names))
            self.delete([f"{parent}/{name[0]}" for name in temporary if _has_ended(int(name[1]))])

    def begin_upload(self, url: str, stamp: str) -> Upload:
        self._on_activity()
        return _FileUpload(url, stamp)

    def is_pending(self, upload: Pending) -> bool:
        return self._holds(upload.upload_id, upload)

    def is_completed(self, upload: Pending) -> bool:
        return self._holds(upload.url, upload)

    def _holds(self, path: str, upload: Pending) -> bool:
        self._on_activity()
        status = _status(path)
        return status is not None and _identity(status) == upload.stamp

    def complete(self, upload: Pending) -> None:
        if self.is_pending(upload):
            with _explained(upload.url), suppress(FileNotFoundError):
                os.replace(upload.upload_id, upload.url)
        if not self.is_completed(upload):
            raise NotFound(f"the pending upload of {upload.url} does not exist")

    def abort(self, upload: Pending) -> None:
        # The record of an upload comes from the store, and must not name just any file.
        if os.path.basename(upload.upload_id).startswith(_PENDING_PREFIX):
            self.delete([upload.upload_id])
