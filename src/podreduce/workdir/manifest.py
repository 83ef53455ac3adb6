"""The manifest: what a plan or a seal leaves for the tasks of the next stage.

It is one document that all the tasks read, and one file with an entry for each task. That file ends
in an index, so a task fetches only its own entry however large the stage is.
"""

import json
import struct
import zlib
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from typing import TypeVar

import msgspec
from msgspec import Struct

from podreduce.errors import OutputLost
from podreduce.io.formats.names import part_name
from podreduce.io.inputs.shards import Shard
from podreduce.shuffle import DamagedRun
from podreduce.spec.limits import MAX_ROUNDS
from podreduce.spec.protocol import PLAN_STAGE
from podreduce.spec.task_spec import OutputSpec
from podreduce.storage import NotFound, Store
from podreduce.storage.documents import Document, Unreadable, parse, version_of
from podreduce.workdir.access import Workdir
from podreduce.workdir.counters import Counters
from podreduce.workdir.journals import Span
from podreduce.workdir.partitions import read_offsets
from podreduce.workdir.plan import Action, Graph, Plan
from podreduce.workdir.results import Maker, ResultFolder
from podreduce.workdir.stages import Stage, StageUids

_VERSION = 5
_OFFSET = struct.Struct("<Q")
_PARTS_OF_AN_ACTION = 1_000_000  # more than it can have tasks

S = TypeVar("S", bound=Struct)


class PairRange(Struct, frozen=True, array_like=True):
    """Consecutive pairs among those that one task has stored."""

    url: str
    maker: Maker
    start: int  # where the first segment that holds some of them begins
    segment_sizes: list[int]
    skip: int  # pairs of that segment which come before them
    count: int
    first: int  # the number of the first among all of that task's, from 1


class MapEntry(Struct, frozen=True, omit_defaults=True):
    """What one map task reads: a shard of the inputs, or pairs that earlier tasks have stored."""

    edge: int
    shard: Shard | None = None
    ranges: list[PairRange] = []
    before: int = 0  # the pairs of that step that earlier tasks read
    total: int = 0  # and that all read
    replies: list[PairRange] = []  # for a join with a large right side: one for each pair
    span: Span = Span()


class ShuffleFile(Struct, frozen=True, array_like=True):
    """The output of one map or merge task, which holds its sorted partitions end to end."""

    folder: int  # its position in `ShuffleInput.folders`
    name: str
    task: int
    size: int  # with its footer
    sizes: list[int] = []  # of its partitions; empty if the reader must look in the footer


class FileGroup(Struct, frozen=True):
    """The entry that the merge tasks of one group share, or the reducers of one band."""

    files: list[ShuffleFile]


class StageInput(Struct, frozen=True, kw_only=True, omit_defaults=True, tag=True):
    """What all the tasks of a stage are told about their input. Each also has its own entry."""

    index_at: int = 0  # where, after the entries, their offsets begin
    largest_input: int = 0  # the most bytes that one task reads
    sides: dict[int, list[PairRange]] = {}  # the side inputs, by the step that has made each
    rights: dict[int, list[PairRange]] = {}  # the right side of each broadcast join, by its step


class MapInput(StageInput, frozen=True, kw_only=True):
    """The input of a map stage. Its entries are `MapEntry`s."""

    input_shards: list[int] = []  # how many of its tasks read each of the spec's inputs
    row_files: int = 0  # how many files its tasks write in all, with `rowsPerFile`
    boundaries: list[bytes] | None = None  # of a total order
    row_types: dict[int, bytes] = {}  # by edge: the schema of the tables of `mr.tables`


class ShuffleInput(StageInput, frozen=True, kw_only=True):
    """The input of a stage that reads the sorted partitions of earlier tasks."""

    folders: list[ResultFolder]

    def url_of(self, file: ShuffleFile) -> str:
        return self.folders[file.folder].url_of(file.name)

    def lost(self, file: ShuffleFile) -> OutputLost:
        return self.folders[file.folder].maker(file.task).lost()

    def offsets_in(self, store: Store, file: ShuffleFile, held: range, wanted: range) -> list[int]:
        """Where each `wanted` partition starts, and the last ends, in a file of those in `held`."""
        own = range(wanted.start - held.start, wanted.stop - held.start)
        if file.sizes:
            return list(accumulate(file.sizes, initial=0))[own.start : own.stop + 1]
        try:
            return read_offsets(store, self.url_of(file), file.size, len(held), own)
        except DamagedRun:
            raise self.lost(file) from None


class MergeInput(ShuffleInput, frozen=True, kw_only=True):
    """The input of a merge stage. Its entries are `FileGroup`s."""


class ReduceInput(ShuffleInput, frozen=True, kw_only=True):
    """The input of a reduce stage. Each partition's entry says where it lies in the `files`.

    If the receipts lack the partitions' sizes, there are no `files`. The entries are then a
    `FileGroup` for each band, and reducers look in the footers.
    """

    files: list[ShuffleFile] = []
    map_tasks: int


AnyInput = MapInput | MergeInput | ReduceInput


class Manifest(Document, frozen=True, kw_only=True, dict=True):
    """All that the tasks of one stage, and then its seal, need to know of the job so far."""

    version: int = _VERSION
    plan: Plan
    counters: Counters  # of the plan and of all sealed stages
    others: list[Stage]  # the other stages that have begun and are still valid
    stage: Stage
    input: AnyInput
    branches: list[str] = []  # the UIDs of those others whose tasks run beside the stage's
    garbage: list[str] = []  # folders that the stage's first task deletes
    forgotten: list[StageUids] = []  # stages of old rounds, whose records it deletes too
    is_resumed: bool = False  # a plan has written it for a job that was resumed

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.plan.steps)

    def part_name(self, output: OutputSpec, index: int, total: int, file: int | None) -> str:
        """With `rowsPerFile`, `file` counts the files of all tasks, and else those of this one."""
        if output.rows_per_file and isinstance(self.input, MapInput):
            index, total, file = file or 0, self.input.row_files, None
        return part_name(index, output.format, output.compression, total, file, output.suffix)

    def emitted_part(self, action: Action, position: int) -> tuple[int, int]:
        """The number of the part that `mr.emit` fills, and a bound on all such numbers.

        They rise with the round, the step and then with the task, whichever steps are fused.
        """
        actions = self.graph.actions
        if len(self.plan.steps) == 1:
            maps = self.input.map_tasks if isinstance(self.input, ReduceInput) else self.stage.tasks
            earlier = maps if action.kind == "reduce" else 0
            return earlier + position, maps + self.stage.reducers.get(0, 0)
        rank = self.stage.earlier_rounds * len(actions) + actions.index(action)
        ranks = len(actions) * (MAX_ROUNDS + 1 if self.graph.loops else 1)
        return rank * _PARTS_OF_AN_ACTION + position, ranks * _PARTS_OF_AN_ACTION


def write_entries(workdir: Workdir, uid: str, entries: Iterable[bytes]) -> int:
    """Returns where their index begins."""
    offsets = [0]
    with workdir.create(workdir.scratch.manifest_entries(uid)) as out:
        for entry in entries:
            out.write(zlib.compress(entry, 1))
            offsets.append(out.size)
        out.write(b"".join(map(_OFFSET.pack, offsets)))
    return offsets[-1]


def as_entry(value: Struct) -> bytes:
    # The standard library's JSON can hold a file name that is not UTF-8, and msgspec's cannot.
    return json.dumps(msgspec.to_builtins(value)).encode()


def from_entry(entry: bytes, kind: type[S]) -> S:
    return msgspec.convert(json.loads(entry), kind)


class OutdatedWork(OutputLost):
    """An earlier release wrote the manifest. Working data has no migration, so it is all lost."""

    def __init__(self) -> None:
        super().__init__("The job's working data is from before an upgrade", (), PLAN_STAGE)


def read_manifest(workdir: Workdir, uid: str | None = None) -> Manifest:
    """By default, the one that the attempt was given."""
    if not (uid := uid or workdir.assignment.manifest):  # a checkpoint of version 1 names none
        raise OutdatedWork
    try:
        data = workdir.store.get(url := workdir.scratch.manifest(uid))
        if version_of(url, data) < _VERSION:
            raise OutdatedWork
        return parse(url, data, Manifest)
    except (NotFound, Unreadable) as error:
        raise OutputLost(str(error), (), PLAN_STAGE) from None


def read_entry(workdir: Workdir, manifest: Manifest, index: int) -> bytes:
    url, index_at = workdir.scratch.manifest_entries(manifest.stage.uid), manifest.input.index_at
    position = index_at + index * _OFFSET.size
    try:
        offsets = workdir.store.get(url, position, position + 2 * _OFFSET.size)
        (start,), (end,) = _OFFSET.iter_unpack(offsets)
        return zlib.decompress(workdir.store.get(url, start, min(end, index_at)))
    except (NotFound, struct.error, zlib.error, ValueError, OverflowError):
        raise OutputLost(f"{url} is missing or damaged", (), manifest.stage.number) from None
