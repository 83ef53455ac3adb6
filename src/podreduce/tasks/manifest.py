"""What a plan or a seal leaves for the next tasks: a header, and one entry for each task."""

import struct
import zlib
from collections.abc import Iterable, Sequence

import msgspec
from msgspec import Struct

from podreduce.formats import Source
from podreduce.model.loading import Entry
from podreduce.spec.limits import MAX_TASKS
from podreduce.store import NotFound
from podreduce.tasks.context import Context
from podreduce.tasks.documents import Document, Unreadable, load, save
from podreduce.tasks.endings import OutputLost
from podreduce.tasks.order import Output, Streaming
from podreduce.tasks.tally import Tally

_OFFSET = struct.Struct("<Q")


class StepPlan(Struct, frozen=True):
    maps: int
    reducers: int  # 0 for a map-only step
    total_order: bool


class Plan(Struct, frozen=True, kw_only=True):
    uid: str
    entry: Entry | None  # where its Python job is, unless it is a streaming one
    streaming: Streaming | None
    params: dict[str, str]
    sources: list[Source]
    steps: list[StepPlan]
    output: Output
    replaces: str | None  # the UID of the job whose output was there when this one was planned


class Manifest(Document, frozen=True, kw_only=True):
    plan: Plan
    tally: Tally  # of all earlier tasks
    tasks: int
    index_at: int  # where, after the entries, their offsets begin
    boundaries: list[bytes] | None = None  # for map tasks, with total order
    map_outputs: list[str] = []  # for reduce tasks: the UID of each map's chosen attempt


class EarlierPart(Struct, frozen=True):
    """The entry of a map task in a later step."""

    url: str
    size: int


def write_manifest(
    context: Context,
    plan: Plan,
    tally: Tally,
    entries: Iterable[bytes],
    *,
    boundaries: list[bytes] | None = None,
    map_outputs: Sequence[str] = (),
) -> None:
    offsets = [0]
    url = context.scratch.manifest_entries(context.uid)
    with context.store.create(url, context.record_upload) as out:
        for entry in entries:
            context.progress.tick()
            out.write(zlib.compress(entry, 1))
            offsets.append(out.size)
        out.write(b"".join(map(_OFFSET.pack, offsets)))
    manifest = Manifest(
        plan=plan,
        tally=tally,
        tasks=len(offsets) - 1,
        index_at=offsets[-1],
        boundaries=boundaries,
        map_outputs=list(map_outputs),
    )
    save(context.store, context.scratch.manifest(context.uid), manifest)


def as_entry(value: Struct) -> bytes:
    return msgspec.json.encode(value)


def read_manifest(context: Context) -> Manifest:
    try:
        return load(context.store, context.scratch.manifest(context.manifest_uid), Manifest)
    except (NotFound, Unreadable) as error:
        # A seal or a commit goes back to the tasks that read it, and one of those to its maker.
        is_work = context.assignment.kind in ("map", "reduce")
        raise OutputLost(str(error), () if is_work else range(MAX_TASKS)) from None


def read_entry(context: Context, manifest: Manifest) -> bytes:
    url = context.scratch.manifest_entries(context.manifest_uid)
    position = manifest.index_at + context.assignment.index * _OFFSET.size
    try:
        offsets = context.store.get(url, position, position + 2 * _OFFSET.size)
        (start,), (end,) = _OFFSET.iter_unpack(offsets)
        return zlib.decompress(context.store.get(url, start, min(end, manifest.index_at)))
    except (NotFound, struct.error, zlib.error, ValueError, OverflowError):
        raise OutputLost(f"{url} is missing or damaged", ()) from None
