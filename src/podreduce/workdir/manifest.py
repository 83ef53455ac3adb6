"""What a plan or a seal leaves for the next tasks: a header, and one entry for each task."""

import json
import struct
import zlib
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from podreduce.errors import JobError, OutputLost
from podreduce.formats.records import Source
from podreduce.spec.entry_point import EntryPoint
from podreduce.spec.limits import MAX_TASKS
from podreduce.spec.names import WORK_KINDS
from podreduce.spec.protocol import Assignment
from podreduce.spec.task_spec import CacheSpec, OutputSpec, StreamingSpec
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
    sorts_values: bool = False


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
    schemas: dict[str, bytes] = {}  # by output: the Parquet columns that its table has so far
    cache: CacheSpec | None = None
    fills_cache: bool = True  # false once mended code has made the plan's keys wrong
    notes: list[str] = []  # for the summary
    # What tasks made before these epochs came from code that has been replaced.
    receipts_since: dict[str, int] = {}  # by the manifest that they read
    schemas_since: int = 0

    @property
    def outputs(self) -> dict[str, OutputSpec]:
        """The main output's name is empty. It comes last, as it is published last."""
        return {**self.named_outputs, "": self.output}

    def number_among_all_tasks(self, task: Assignment, position: int) -> tuple[int, int]:
        """The task's place among the maps and reduces of every step, and how many those are."""
        sizes = [step.maps + step.reducers for step in self.steps]
        maps = self.steps[task.step].maps if task.kind == "reduce" else 0
        return sum(sizes[: task.step]) + maps + position, sum(sizes)


class RevisedCode(Document, frozen=True, kw_only=True):
    """Its plan stands in for the one in each manifest."""

    plan: Plan


class MergeShape(Struct, frozen=True):
    """Merge task `group * bands + band` reads one band of partitions from one group of maps."""

    groups: int
    bands: int

    def partitions(self, band: int, reducers: int) -> range:
        return range(band * reducers // self.bands, (band + 1) * reducers // self.bands)

    def band_of(self, partition: int, reducers: int) -> int:
        return ((partition + 1) * self.bands - 1) // reducers


class Manifest(Document, frozen=True, kw_only=True):
    plan: Plan
    tally: Tally  # of all earlier tasks
    tasks: int
    index_at: int  # where, after the entries, their offsets begin
    boundaries: list[bytes] | None = None  # for map tasks, with total order
    row_type: bytes | None = None  # for `mr.tables` after a map-only step: its tables' schema
    map_outputs: list[str] = []  # for reduce tasks: the name of each map's or merge's output
    makers: list[int] = []  # the task that made each, unless they are in the order of the tasks
    output_sizes: list[int] = []  # if the reducers must look their partitions up in the footers
    sealed: str = ""  # the manifest that those attempts read, and filed their outputs under
    merge: MergeShape | None = None  # for merge tasks, and for the reducers after them


class EarlierPart(Struct, frozen=True):
    """The entry of a map task in a later step."""

    url: str
    size: int
    maker: int | None = None  # the task that wrote it, if that has another number than its reader


def write_manifest(
    workdir: Workdir,
    plan: Plan,
    tally: Tally,
    entries: Iterable[bytes],
    **fields: Any,
) -> None:
    """`fields` are further fields of the `Manifest`."""
    offsets = [0]
    url = workdir.scratch.manifest_entries(workdir.uid)
    with workdir.create(url) as out:
        for entry in entries:
            out.write(zlib.compress(entry, 1))
            offsets.append(out.size)
        out.write(b"".join(map(_OFFSET.pack, offsets)))
    counted: dict[str, Any] = {"tasks": len(offsets) - 1, "index_at": offsets[-1]}
    manifest = Manifest(plan=plan, tally=tally, **counted | fields)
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
    if revision := workdir.assignment.revision:
        try:
            revised = load(workdir.store, workdir.scratch.revision(revision), RevisedCode)
        except NotFound as error:
            raise JobError("CodeMissing", f"The job's mended code is gone: {error}") from None
        manifest = replace(manifest, plan=revised.plan)
    if manifest.map_outputs and not manifest.sealed:
        # 0.1.0 did not store it. There, it was always the manifest before this one.
        return replace(manifest, sealed=workdir.assignment.manifests[-2])
    return manifest


def read_entry(workdir: Workdir, manifest: Manifest, index: int | None = None) -> bytes:
    """By default, the entry of the attempt's own task."""
    index = workdir.assignment.index if index is None else index
    url = workdir.scratch.manifest_entries(workdir.manifest_uid)
    position = manifest.index_at + index * _OFFSET.size
    try:
        offsets = workdir.store.get(url, position, position + 2 * _OFFSET.size)
        (start,), (end,) = _OFFSET.iter_unpack(offsets)
        return zlib.decompress(workdir.store.get(url, start, min(end, manifest.index_at)))
    except (NotFound, struct.error, zlib.error, ValueError, OverflowError):
        raise OutputLost(f"{url} is missing or damaged", ()) from None
