"""The output files that tasks have written, from their receipts to the commit."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from podreduce.errors import LimitExceeded, OutputLost, SchemaWidened
from podreduce.io.formats.parquet.kept_types import misfit_names, schema_beside
from podreduce.io.formats.parquet.writer import is_same_schema, settle_schema
from podreduce.io.outputs.partitions import check_partition_count
from podreduce.io.outputs.publishing import earliest
from podreduce.io.outputs.tables import KeptColumns
from podreduce.spec.limits import MAX_FILES
from podreduce.storage import NotFound, Pending
from podreduce.storage.documents import Document, Unreadable, load, save
from podreduce.workdir.access import Workdir
from podreduce.workdir.plan import Plan
from podreduce.workdir.stages import Stage


class CachedFile(Struct, frozen=True):
    """A part of an output that is in the cache, and that the commit will copy from there."""

    source: str
    target: str  # in the cache, only the folder of its partition
    number: int | None  # for `Manifest.part_name`
    crc: int


class WorkingFile(Struct, frozen=True):
    """A file in the working folder that the commit needs in order to write an output."""

    url: str
    size: int
    crc: int  # only the cache needs it
    is_cached: bool = False


class TaskFiles(Struct, frozen=True):
    """What one task wrote to one output."""

    output: str  # the main one's name is empty
    stage: int
    task: int
    rank: int  # the number of its part, so that columns are met in the order of the rows
    uploads: list[Pending]
    schema: bytes | None  # this, `stored` and `misfits` are the fields of `PartTypes`
    cached: list[CachedFile] = []  # in place of `uploads`, for a task that was reused
    stored: bytes | None = None
    misfits: bytes | None = None
    names: WorkingFile | None = None  # of its files or members, in order
    pack: WorkingFile | None = None  # the contents of its files, in place of `uploads`

    def with_working(self, change: Callable[[WorkingFile], WorkingFile]) -> Self:
        names, pack = (each and change(each) for each in (self.names, self.pack))
        return replace(self, names=names, pack=pack)

    def has_columns(self, schema: bytes) -> bool:
        """Files with no rows have any, since the commit writes those itself."""
        return not self.schema or is_same_schema(self.stored or self.schema, schema)

    @property
    def urls(self) -> list[str]:
        return [upload.url for upload in self.uploads] + [file.target for file in self.cached]


class _Chosen(Document, frozen=True, kw_only=True):
    files: list[TaskFiles]


class Settled(Document, frozen=True, kw_only=True):
    """The columns that tasks must allow for, by output."""

    schemas: dict[str, bytes] = {}  # those of the job's other parts
    kept: dict[str, bytes] = {}  # those of the table's parts that stay, as far as is known


class ChosenFiles:
    """The output files of the attempts that the seals and the commit have picked."""

    def __init__(self, workdir: Workdir, plan: Plan) -> None:
        self._workdir = workdir
        self._plan = plan
        self.outputs: dict[str, list[TaskFiles]] = defaultdict(list)
        self._counts: Counter[str] = Counter()

    def add(self, files: Iterable[TaskFiles]) -> None:
        for each in files:
            self.outputs[each.output].append(each)
            self._counts[each.output] += len(each.urls)
            check_file_count(self._counts[each.output], MAX_FILES)

    def all(self) -> list[TaskFiles]:
        return [files for tasks in self.outputs.values() for files in tasks]

    def add_sealed(self, stages: Iterable[Stage]) -> None:
        for stage in stages:
            if stage.seal and stage.has_files:
                url = self._workdir.scratch.chosen_files(stage.seal)
                try:
                    self.add(load(self._workdir.store, url, _Chosen).files)
                except (NotFound, Unreadable) as error:
                    raise OutputLost(str(error), (), stage.number) from None
        for tasks in self.outputs.values():
            tasks.sort(key=lambda files: files.rank)

    def settle(self, tables: Mapping[str, KeptColumns] = {}) -> dict[str, bytes]:
        """Returns the schema of each output that has one, or sends back tasks whose files differ.

        Only the commit knows which parts of its `tables` stay. Until then, the plan's guess serves.
        """
        workdir, schemas, differing = self._workdir, {}, []
        known = settled_schemas(workdir, self._plan)
        for name, tasks in self.outputs.items():
            check_partition_count(len({posixpath.dirname(url) for t in tasks for url in t.urls}))
            if not (own := settle_schema(files.schema for files in tasks)):
                continue
            if name in tables:
                known.kept[name] = tables[name].schema
            known.schemas[name] = schemas[name] = own
            if kept := known.kept.get(name):
                misfits = misfit_names(kept, (files.misfits for files in tasks))
                if misfits and name in tables:
                    raise tables[name].refusal(own, misfits)
                schemas[name] = schema_beside(own, kept, misfits)
            # The commit converts the files that come from the cache.
            differing += [t for t in tasks if not (t.cached or t.has_columns(schemas[name]))]
        if differing:
            save(workdir.store, workdir.scratch.settled(workdir.assignment.epoch), known)
            stage, tasks_again = earliest([(files.stage, files.task) for files in differing])
            message = "Some parts need columns or types that other parts have"
            raise SchemaWidened(message, tasks_again, stage)
        return schemas

    def hand_on(self, seal: str, stage: Stage, earlier: Sequence[Stage]) -> bool:
        """Checks and saves a stage's files for the commit. Returns whether there are any.

        Those of branches are checked all at once, with the stage that they ran beside.
        """
        own, branches = self.all(), [each for each in earlier if each.runs_beside in stage.heads]
        if not stage.runs_beside and (own or any(each.has_files for each in branches)):
            self.add_sealed(earlier)
            self.settle()
        if own:
            self.save(seal, own)
        return bool(own)

    def save(self, seal: str, files: list[TaskFiles]) -> None:
        url = self._workdir.scratch.chosen_files(seal)
        save(self._workdir.store, url, _Chosen(files=files))


def settled_schemas(workdir: Workdir, plan: Plan) -> Settled:
    """What the plan found, and what a seal or a commit left for the tasks that it sent back."""
    saved = list(workdir.store.list(workdir.scratch.schemas)) if workdir.assignment.epoch else []
    if not saved or saved[-1].url < workdir.scratch.settled(plan.schemas_since):
        return Settled(kept=dict(plan.schemas))
    latest = load(workdir.store, saved[-1].url, Settled)
    return replace(latest, kept=plan.schemas | latest.kept)


def check_file_count(count: int, limit: int) -> None:
    if count > limit:
        raise LimitExceeded(
            f"An output has at most {MAX_FILES:,} files, and half that from one task. Raise "
            "maxFileSize or rowsPerFile, or write fewer partitions from fewer tasks."
        )
