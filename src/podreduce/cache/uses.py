"""Uses: the things that an attempt has read besides its input, each with the state that it was in.

A task may open millions of files, so a list of uses is only ever streamed. It is stored in a file
of its own, named by its digest. Most tasks of a stage have the same list, which is then checked
once.
"""

import hashlib
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from podreduce.common.urls import in_utf8
from podreduce.storage import Store
from podreduce.storage.documents import Unreadable
from podreduce.workdir.access import Workdir

Kind = Literal[
    "variable",
    "variables",  # which there are
    "param",
    "params",
    "file",  # that was read
    "status",  # a path that was examined
    "times",  # of a folder that was examined after a listing showed it
    "folder",  # the names in it
    "link",  # where a path leads
    "made",  # a file that the attempt made when it found none, and then read
    "shipped",  # a path in the job's own folder
    "module",  # where an import finds it
    "output",  # a named one that it has emitted to
    "code",  # all of the job's, for a function that was found by its name
    "classes",
    "image",  # of a pod that runs without the tracer
    "network",
    "unknown",  # never valid; its subject says why
]

_SUBJECTS = {
    **dict.fromkeys(("file", "status", "made", "shipped"), "the file {}"),
    "variables": "the set of variables",
    "params": "the set of params",
    "times": "the folder {}",
    "code": "the job's code",
    "classes": "a class of the job",
    "image": "the image",
}
_CHUNK_BYTES = 1 << 20


class Use(NamedTuple):
    """One thing that an attempt has read. `state` has no tab."""

    kind: Kind
    subject: str = ""
    state: str = ""

    @property
    def name(self) -> str:
        """As a user would call it."""
        return _SUBJECTS.get(self.kind, f"the {self.kind} {{}}").format(in_utf8(self.subject))

    @property
    def change(self) -> str:
        """Why a result is not valid, if this is no longer in its state."""
        return in_utf8(self.subject) if self.kind == "unknown" else f"{self.name} changed"

    def encoded(self) -> bytes:
        return os.fsencode(f"{self.kind}\t{self.state}\t{self.subject}\0")


def decoded(chunks: Iterable[bytes]) -> Iterator[Use]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\0")
        for line in lines:
            kind, state, subject = os.fsdecode(line).split("\t", 2)
            yield Use(kind, subject, state)  # type: ignore[arg-type]


class UseList:
    """The uses of one attempt so far, in a local file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._hashes: set[int] = set()
        self._digest = hashlib.sha256()
        self.size = 0

    def __bool__(self) -> bool:
        return bool(self._hashes)

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()[:32]

    def extend(self, uses: Iterable[Use]) -> None:
        with self._path.open("ab") as file:
            for use in uses:
                if (key := hash(use)) not in self._hashes:
                    self._hashes.add(key)
                    self._digest.update(line := use.encoded())
                    self.size += file.write(line)

    def since(self, size: int) -> bytes:
        """What was added since it had that size, as `decoded` reads it."""
        if size == self.size:
            return b""
        with self._path.open("rb") as file:
            file.seek(size)
            return file.read()

    def store(self, workdir: Workdir, url: str) -> int:
        """Returns the size that it has there."""
        compressor = zlib.compressobj(1)
        with self._path.open("rb") as file, workdir.create(url) as out:
            while chunk := file.read(_CHUNK_BYTES):
                out.write(compressor.compress(chunk))
            out.write(compressor.flush())
        return out.size


def read_uses(store: Store, url: str) -> Iterator[Use]:
    """Raises `Unreadable` if the list is damaged, at the latest after its last use."""

    def chunks() -> Iterator[bytes]:
        decompressor = zlib.decompressobj()
        for chunk in store.stream(url):
            while chunk and not decompressor.eof:
                yield decompressor.decompress(chunk, _CHUNK_BYTES)
                chunk = decompressor.unconsumed_tail
        yield decompressor.flush()
        if not decompressor.eof:
            raise zlib.error

    try:
        yield from decoded(chunks())
    except (zlib.error, ValueError):
        raise Unreadable(f"{url} is damaged") from None
