"""What a plan or a seal leaves for the next tasks: a header, and one entry for each task."""

import json
import struct
import zlib
from collections.abc import Iterable, Sequence
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from podreduce.errors import OutputLost
from podreduce.formats.records import Source
from podreduce.spec.entry_point import EntryPoint
from podreduce.spec.limits import MAX_TASKS
from podreduce.spec.names import WORK_KINDS
from podreduce.spec.protocol import Assignment
from podreduce.spec.task_spec import OutputSpec, StreamingSpec
from podreduce.store import NotFound
from podreduce.store.documents import Document, Unreadable, load, save
from podreduce.workdir.access import Workdir
from podreduce.workdir.tally import Tally

_OFFSET = struct.Struct("<Q")

S = TypeVar("S", bound=Struct)


class StepPlan(Struct, frozen=True):
    maps: int
    reducers: int  # 0 for a map-only step
    total_order: bool


class Plan(Struct, frozen=True, kw_only=True):
    uid: str
    entry: EntryPoint | None  # where its Python job is, unless it is a streaming one
    streaming: StreamingSpec | None
    params: dict[str, str]
    sources: list[Source]
    steps: list[StepPlan]
    output: OutputSpec
    replaces: str | None  # the UID of the job whose output was there when this one was planned
    named_outputs: dict[str, OutputSpec] = {}
    named_replace: dict[str, str | None] = {}  # like `replaces`, by name
    schemas: dict[str, bytes] = {}  # by output: the Parquet schema of the partitions that are kept

    @property
    def outputs(self) -> dict[str, OutputSpec]:
        """The main output's name is empty. It comes last, as it is published last."""
        return {**self.named_outputs, "": self.output}

    def number_among_all_tasks(self, task: Assignment) -> tuple[int, int]:
        """The task's place among the maps and reduces of every step, and how many those are."""
        sizes = [step.maps + step.reducers for step in self.steps]
        maps = self.steps[task.step].maps if task.kind == "reduce" else 0
        return sum(sizes[: task.step]) + maps + task.index, sum(sizes)


class Manifest(Document, frozen=True, kw_only=True):
    plan: Plan
    tally: Tally  # of all earlier tasks
    tasks: int
    index_at: int  # where, after the entries, their offsets begin
    boundaries: list[bytes] | None = None  # for map tasks, with total order
    map_outputs: list[str] = []  # for reduce tasks: the UID of each map's chosen attempt
    sealed: str = ""  # the manifest that those attempts read, and filed their outputs under


class EarlierPart(Struct, frozen=True):
    """The entry of a map task in a later step."""

    url: str
    size: int


def write_manifest(
    workdir: Workdir,
    plan: Plan,
    tally: Tally,
    entries: Iterable[bytes],
    *,
    boundaries: list[bytes] | None = None,
    map_outputs: Sequence[str] = (),
) -> None:
    offsets = [0]
    url = workdir.scratch.manifest_entries(workdir.uid)
    with workdir.create(url) as out:
        for entry in entries:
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
        sealed=workdir.manifest_uid if map_outputs else "",
    )
    save(workdir.store, workdir.scratch.manifest(workdir.uid), manifest)


def as_entry(value: Struct) -> bytes:
    # The standard library's JSON can hold a file name that is not UTF-8, and msgspec's cannot.
    return json.dumps(msgspec.to_builtins(value)).encode()


def from_entry(entry: bytes, kind: type[S]) -> S:
    return msgspec.convert(json.loads(entry), kind)


def read_manifest(workdir: Workdir) -> Manifest:
    try:
        manifest = load(workdir.store, workdir.scratch.manifest(workdir.manifest_uid), Manifest)
    except (NotFound, Unreadable) as error:
        # The manifest is lost. A map or reduce reruns the stage that wrote it; a seal or commit
        # reruns all the tasks that read it.
        is_work = workdir.assignment.kind in WORK_KINDS
        raise OutputLost(str(error), () if is_work else range(MAX_TASKS)) from None
    if manifest.map_outputs and not manifest.sealed:
        # 0.1.0 did not store it. There, it was always the manifest before this one.
        return replace(manifest, sealed=workdir.assignment.manifests[-2])
    return manifest


def read_entry(workdir: Workdir, manifest: Manifest) -> bytes:
    url = workdir.scratch.manifest_entries(workdir.manifest_uid)
    position = manifest.index_at + workdir.assignment.index * _OFFSET.size
    try:
        offsets = workdir.store.get(url, position, position + 2 * _OFFSET.size)
        (start,), (end,) = _OFFSET.iter_unpack(offsets)
        return zlib.decompress(workdir.store.get(url, start, min(end, manifest.index_at)))
    except (NotFound, struct.error, zlib.error, ValueError, OverflowError):
        raise OutputLost(f"{url} is missing or damaged", ()) from None
