"""Holding what a function gave until it is known to count, or until its output's turn comes."""

import pickle
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import Any

_MEMORY_BYTES = 4 << 20


class Spool:
    """Items as they were when added, on disk if they are many, to be read more than once."""

    def __init__(self, items: Iterable[Any] = (), folder: str | None = None) -> None:
        self._file = SpooledTemporaryFile(_MEMORY_BYTES, dir=folder)  # noqa: SIM115
        self.count = 0
        for item in items:
            self.add(item)

    def add(self, item: Any) -> None:
        self._file.write(pickle.dumps(item))
        self.count += 1

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        for _ in range(self.count):
            yield pickle.load(self._file)

    def __del__(self) -> None:
        self._file.close()
