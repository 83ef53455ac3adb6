"""Making the entry of one call, and replaying it."""

import hashlib
import io
import pickle
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from podreduce.common import pickling
from podreduce.job import runtime
from podreduce.workdir.journals import Entry

LARGEST_ENTRY = 64 << 20


class TooLarge(Exception):
    """A value would take too long to digest."""


class Hasher:
    """A file that only takes a digest of what is written to it, up to `most_bytes`."""

    def __init__(self, most_bytes: float) -> None:
        self._hash = hashlib.sha256()
        self._bytes_left = most_bytes
        self.size = 0

    def write(self, data: Any) -> None:
        self.size += (size := memoryview(data).nbytes)
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise TooLarge
        self._hash.update(data if isinstance(data, bytes) else pickle.PickleBuffer(data).raw())

    def add(self, value: object, weight: int = 0) -> None:
        """Raises whatever pickling the value does. It counts as `weight` more bytes."""
        self._bytes_left -= weight
        pickler = pickling.Pickler(self, 5)
        pickler.fast = True  # or the bytes would depend on which equal strings are one object
        pickler.dump(value)

    def digest(self) -> bytes:
        return self._hash.digest()[:16]


class Tape:
    """All that one call has given so far. It hears of the counts and emits of every thread."""

    def __init__(self, is_whole: bool) -> None:
        self.pairs, self.emits = bytearray(), bytearray()
        self.counts: dict[str, int] = {}
        self.is_whole = is_whole
        # Between two pairs, this thread works for whatever takes them, such as a combiner.
        self.deaf_to: int | None = None
        self._lock = threading.Lock()

    def add(self, to: bytearray, item: object) -> None:
        try:
            if self.is_whole:
                to += pickling.dumps(item)
        except Exception:  # an output may take what cannot be pickled
            self.is_whole = False
        self.is_whole &= len(to) <= LARGEST_ENTRY

    def counted(self, name: str, by: int) -> None:
        if threading.get_ident() != self.deaf_to:
            with self._lock:
                self.counts[name] = self.counts.get(name, 0) + by

    def emitted(self, output: str, key: Any, value: Any) -> None:
        if threading.get_ident() != self.deaf_to:
            self.add(self.emits, (output, key, value))

    def entry(self, key: bytes, seconds: float) -> Entry:
        counts = {name: hex(count) for name, count in self.counts.items()}
        return Entry(key, seconds, bytes(self.pairs), bytes(self.emits), counts)


class Replayed(NamedTuple):
    """An entry that has been unpickled, and has had no effect yet."""

    pairs: list[Any]
    emits: list[tuple[str, Any, Any]]
    counts: dict[str, int]

    @classmethod
    def of(cls, entry: Entry) -> "Replayed":
        counts = {name: int(count, 16) for name, count in entry.counts.items()}
        return cls(list(_unpickled(entry.pairs)), list(_unpickled(entry.emits)), counts)

    def played(self) -> list[Any]:
        """Counts and emits as the call did, and gives its pairs."""
        for name, by in self.counts.items():
            runtime.count(name, by)
        for each in self.emits:
            runtime.emit(*each)
        return self.pairs


def _unpickled(pickles: bytes) -> Iterator[Any]:
    file = io.BytesIO(pickles)
    while file.tell() < len(pickles):
        yield pickle.load(file)
