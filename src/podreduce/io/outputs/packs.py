"""Writing out the files of an output of the format `files`.

A task stores its files end to end in one object of the working data, a pack, because only the
commit may make them visible. The commit then writes each file under its own name.
"""

from collections.abc import Iterator

from isal.isal_zlib import crc32
from msgspec import Struct

from podreduce.common.concurrency import overlapped
from podreduce.errors import NotFound, OutputLost
from podreduce.storage import Store

_File = tuple[str, int, int]  # a name, a size and a CRC

_BYTES_AT_ONCE = 16 << 20
_FILES_AT_ONCE = 4096


class Pack(Struct, frozen=True):
    """One task's files, stored end to end in one object."""

    url: str
    maker: tuple[int, int]  # a stage and a task
    files: list[_File]  # in the order of their bytes

    def lost(self) -> OutputLost:
        stage, task = self.maker
        return OutputLost(f"The content of {self.files[0][0]} is gone or damaged", [task], stage)


def require_packs(store: Store, packs: list[Pack]) -> None:
    for pack, entry in zip(packs, overlapped(store.stat, (p.url for p in packs)), strict=True):
        if not entry or entry.size != sum(size for _, size, _ in pack.files):
            raise pack.lost()


def unpack(store: Store, packs: list[Pack], folder: str) -> None:
    """Writes the packs' files into `folder`, with one request each. It is safe to repeat."""
    store.put_many(folder, (batch for pack in packs for batch in _contents(store, pack, folder)))


def _contents(store: Store, pack: Pack, folder: str) -> Iterator[dict[str, bytes]]:
    start = 0
    for files in _batches(pack.files):
        end = start + sum(size for _, size, _ in files)
        try:
            data = store.get(pack.url, start, end) if end > start else b""
        except NotFound:
            raise pack.lost() from None
        contents, at, start = {}, 0, end
        for name, size, crc in files:
            contents[f"{folder}/{name}"] = content = data[at : (at := at + size)]
            if crc32(content) != crc:
                raise pack.lost()
        yield contents


def _batches(files: list[_File]) -> Iterator[list[_File]]:
    batch, held = list[_File](), 0
    for file in files:
        if batch and (held + file[1] > _BYTES_AT_ONCE or len(batch) == _FILES_AT_ONCE):
            yield batch
            batch, held = [], 0
        batch.append(file)
        held += file[1]
    yield batch
