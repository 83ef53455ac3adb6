"""With a cache, the tasks that it has come first, so that the status holds them as one range.

A ticket tells a task its place in its stage's result, and the key of what it reads.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from podreduce.errors import NotFound, OutputLost
from podreduce.storage.documents import Document, Unreadable, load, save
from podreduce.workdir.access import Workdir
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.stages import Stage

_SLOT = struct.Struct("<I32s")


class CacheSlot(NamedTuple):
    position: int
    key: str = ""


class Reused(Document, frozen=True, kw_only=True):
    positions: list[int]  # by task
    receipts: list[str]  # the URLs of those of the first tasks


def write_slots(
    workdir: Workdir, uid: str, slots: Sequence[CacheSlot], receipts: list[str]
) -> None:
    packed = (_SLOT.pack(position, key.encode()) for position, key in slots)
    workdir.store.put(workdir.scratch.slots(uid), b"".join(packed))
    reused = Reused(positions=[each.position for each in slots], receipts=receipts)
    save(workdir.store, workdir.scratch.reused(uid), reused)


def read_slot(workdir: Workdir, manifest: Manifest) -> CacheSlot:
    index, url = workdir.assignment.index, workdir.scratch.slots(manifest.stage.uid)
    if not manifest.plan.cache:
        return CacheSlot(index)
    try:
        data = workdir.store.get(url, index * _SLOT.size, (index + 1) * _SLOT.size)
        position, key = _SLOT.unpack(data)
    except (NotFound, struct.error):
        raise OutputLost(f"{url} is missing or damaged", (), manifest.stage.number) from None
    return CacheSlot(position, key.rstrip(b"\0").decode())


def read_reused(workdir: Workdir, stage: Stage) -> Reused:
    try:
        return load(workdir.store, workdir.scratch.reused(stage.uid), Reused)
    except (NotFound, Unreadable) as error:
        raise OutputLost(str(error), (), stage.number) from None
