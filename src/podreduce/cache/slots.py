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

_TICKET = struct.Struct("<I32s")


class Ticket(NamedTuple):
    position: int
    key: str = ""


class Reused(Document, frozen=True, kw_only=True):
    positions: list[int]  # by task
    receipts: list[str]  # the URLs of those of the first tasks


def write_tickets(
    workdir: Workdir, uid: str, tickets: Sequence[Ticket], receipts: list[str]
) -> None:
    packed = (_TICKET.pack(position, key.encode()) for position, key in tickets)
    workdir.store.put(workdir.scratch.tickets(uid), b"".join(packed))
    reused = Reused(positions=[each.position for each in tickets], receipts=receipts)
    save(workdir.store, workdir.scratch.reused(uid), reused)


def read_ticket(workdir: Workdir, manifest: Manifest) -> Ticket:
    index, url = workdir.assignment.index, workdir.scratch.tickets(manifest.stage.uid)
    if not manifest.plan.cache:
        return Ticket(index)
    try:
        data = workdir.store.get(url, index * _TICKET.size, (index + 1) * _TICKET.size)
        position, key = _TICKET.unpack(data)
    except (NotFound, struct.error):
        raise OutputLost(f"{url} is missing or damaged", (), manifest.stage.number) from None
    return Ticket(position, key.rstrip(b"\0").decode())


def read_reused(workdir: Workdir, stage: Stage) -> Reused:
    try:
        return load(workdir.store, workdir.scratch.reused(stage.uid), Reused)
    except (NotFound, Unreadable) as error:
        raise OutputLost(str(error), (), stage.number) from None
