"""A buffer that spills to disk, for what a function gave but cannot be written yet."""

import io
import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from podreduce.common import pickling
from podreduce.errors import DiskError

SPOOL_BYTES = 4 << 20


class Spool:
    """A sequence of items, pickled as they are added, that can be read more than once.

    Past `memory` bytes they go to a file in `folder`. That file is open only while it is used,
    because `mr.concurrent` may have more spools than a process may have open files.
    """

    def __init__(
        self, items: Iterable[Any] = (), folder: str | None = None, memory: int = SPOOL_BYTES
    ) -> None:
        self.count = 0
        self._folder = folder
        self._memory = memory
        self._buffer = bytearray()
        self._path: str | None = None
        self._process = self._written = 0
        for item in items:
            self.add(item)

    def add(self, item: Any) -> None:
        self._buffer += pickling.dumps(item)
        self.count += 1
        if len(self._buffer) > self._memory:
            self.spill()

    @property
    def memory_bytes(self) -> int:
        return len(self._buffer)

    @property
    def disk_bytes(self) -> int:
        return self._written

    def pickles(self) -> bytes:
        """All its items as they are stored, one pickle after another."""
        if not self._path:
            return bytes(self._buffer)
        self.spill()
        with open(self._path, "rb") as file:
            return file.read()

    def __iter__(self) -> Iterator[Any]:
        if self._path:
            self.spill()
        try:
            with open(self._path, "rb") if self._path else io.BytesIO(self._buffer) as file:
                for _ in range(self.count):
                    yield pickle.load(file)
        except OSError as error:
            raise DiskError(*error.args) from None

    def spill(self) -> None:
        """Moves what it has in memory to its file."""
        try:
            if self._path is None:
                descriptor, self._path = tempfile.mkstemp(dir=self._folder)
                os.close(descriptor)
                self._process = os.getpid()
            with open(self._path, "r+b") as file:
                # After a write that failed halfway, the next one starts where that did.
                file.seek(self._written)
                file.write(self._buffer)
        except OSError as error:
            raise DiskError(*error.args) from None
        self._written += len(self._buffer)
        self._buffer = bytearray()

    def __del__(self) -> None:
        if self._path and self._process == os.getpid():  # a forked child must leave it
            with suppress(FileNotFoundError):
                os.unlink(self._path)
