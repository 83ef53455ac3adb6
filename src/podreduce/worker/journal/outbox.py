"""The way of a journal from the task to the store, through files on the attempt's own disk.

The task appends frames to numbered files. Its supervisor stores the new ones as segments every few
seconds and when the task has ended, and deletes each file that is finished.
"""

import os
import struct
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO

import msgspec

from podreduce.common.urls import is_remote
from podreduce.errors import JobError
from podreduce.spec.protocol import Assignment
from podreduce.storage import Store, StoreError
from podreduce.workdir.journals import Segment, segments_of

_HEAD = struct.Struct("<BI")
_FILE_BYTES = 8 << 20


class Frame(IntEnum):
    """What the data of a frame is."""

    JOURNAL = 0  # the URL of the journal's file in the index; each local file begins with it
    USES = 1
    ENTRY = 2
    EMPTY_FILE = 3  # a URL, at which a file is to say that the entries before it are stored


def upload_seconds(assignment: Assignment) -> float:
    """The time between two segments. In a local folder, a write costs almost nothing."""
    return 9 if is_remote(assignment.scratch) else 0.5


def _folder_in(root: Path) -> Path:
    return root / "journal"


class Outbox:
    """The task's end, for one journal. `root` is the attempt's folder."""

    def __init__(self, root: Path, marker: str) -> None:
        self._folder, self.marker = _folder_in(root), marker
        self._file: BinaryIO | None = None

    def append(self, frames: Iterable[tuple[Frame, bytes]]) -> None:
        if self._file is None or self._file.tell() > _FILE_BYTES:
            self.close()
            self._folder.mkdir(exist_ok=True)
            self._file = (self._folder / f"{time.monotonic_ns():020}").open("ab")
            frames = [(Frame.JOURNAL, os.fsencode(self.marker)), *frames]
        for kind, data in frames:
            self._file.write(_HEAD.pack(kind, len(data)))
            self._file.write(data)
        self._file.flush()

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()


@dataclass
class _Stored:
    """How much of one journal is in the store."""

    marker: str
    is_in_the_index: bool = False
    segments: int = 0
    latest_uses: int | None = None


class Uploader:
    """The supervisor's end. A store that is down only delays the segments."""

    def __init__(self, root: Path, store: Store) -> None:
        self._folder, self._store = _folder_in(root), store
        self._journal = _Stored("")
        self._offset = 0  # in the first file
        self._has_given_up = False

    def upload(self) -> None:
        files = sorted(self._folder.glob("*"))
        for file in files:
            try:
                if not self._has_given_up:
                    self._upload_from(file)
            except StoreError:
                return
            except JobError:  # the cache is full or read-only, and stays so
                self._has_given_up = True
            if file != files[-1]:
                file.unlink()
                self._offset = 0

    def _upload_from(self, path: Path) -> None:
        with path.open("rb") as file:
            file.seek(self._offset)
            frames = list(_frames(file))
        for marker in (os.fsdecode(data) for kind, data in frames if kind == Frame.JOURNAL):
            self._journal = self._journal if marker == self._journal.marker else _Stored(marker)
        journal = self._journal
        if uses := b"".join(data for kind, data in frames if kind == Frame.USES):
            journal.latest_uses = self._put(Segment(after=journal.latest_uses, uses=uses))
        if entries := [msgspec.Raw(data) for kind, data in frames if kind == Frame.ENTRY]:
            self._put(Segment(after=journal.latest_uses, entries=entries))
        for url in (os.fsdecode(data) for kind, data in frames if kind == Frame.EMPTY_FILE):
            with suppress(StoreError):  # storing the entries again would double them
                self._store.put(url, b"")
        self._offset += sum(_HEAD.size + len(data) for _, data in frames)

    def _put(self, segment: Segment) -> int:
        """Returns its number. A failed one is used again, so that no call is stored twice."""
        journal = self._journal
        if not journal.is_in_the_index:
            self._store.put(journal.marker, b"")
            journal.is_in_the_index = True
        self._store.put(f"{segments_of(journal.marker)}.{journal.segments}", segment.encoded())
        journal.segments += 1
        return journal.segments - 1


def _frames(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Up to one that the task is still writing, or was killed in."""
    while len(head := file.read(_HEAD.size)) == _HEAD.size:
        kind, size = _HEAD.unpack(head)
        if len(data := file.read(size)) < size:
            return
        yield kind, data
