"""Numbering the tasks of a stage that has some of its results in the cache.

The reused tasks get the first indexes, so that the job's status holds them as one range. A task's
index then differs from the position of its result, and its slot tells it that position.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from podreduce.errors import NotFound, OutputLost
from podreduce.storage.documents import Document, Unreadable, load, save
from podreduce.workdir.access import Workdir
from podreduce.workdir.stages import Stage

_SLOT = struct.Struct("<I32s")


class CacheSlot(NamedTuple):
    """A task's position in its stage's result, and the cache key of what it reads."""

    position: int
    key: str


class Reused(Document, frozen=True, kw_only=True):
    """Which results of a stage come from the cache."""

    positions: list[int]  # by task
    receipts: list[str]  # the URLs of those of the first tasks


def write_slots(
    workdir: Workdir, uid: str, slots: Sequence[CacheSlot], receipts: list[str]
) -> None:
    packed = (_SLOT.pack(position, key.encode()) for position, key in slots)
    workdir.store.put(workdir.scratch.slots(uid), b"".join(packed))
    reused = Reused(positions=[each.position for each in slots], receipts=receipts)
    save(workdir.store, workdir.scratch.reused(uid), reused)


def read_slot(workdir: Workdir, stage: Stage) -> CacheSlot:
    index, url = workdir.assignment.index, workdir.scratch.slots(stage.uid)
    try:
        data = workdir.store.get(url, index * _SLOT.size, (index + 1) * _SLOT.size)
        position, key = _SLOT.unpack(data)
    except (NotFound, struct.error):
        raise OutputLost(f"{url} is missing or damaged", (), stage.number) from None
    return CacheSlot(position, key.rstrip(b"\0").decode())


def read_reused(workdir: Workdir, stage: Stage) -> Reused:
    try:
        return load(workdir.store, workdir.scratch.reused(stage.uid), Reused)
    except (NotFound, Unreadable) as error:
        raise OutputLost(str(error), (), stage.number) from None
