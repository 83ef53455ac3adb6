"""The output files that tasks have written, from their receipts to the commit."""

import posixpath
from collections import Counter, defaultdict

from msgspec import Struct

from podreduce.errors import LimitExceeded, OutputLost, SchemaWidened
from podreduce.formats.parquet.writer import is_same_schema, settle_schema
from podreduce.outputs.partitions import check_partition_count
from podreduce.outputs.publishing import earliest
from podreduce.spec.limits import MAX_FILES
from podreduce.store import NotFound, Pending
from podreduce.store.documents import Document, Unreadable, load, save
from podreduce.workdir.access import Workdir
from podreduce.workdir.layout import FIRST_MAP_STAGE
from podreduce.workdir.manifest import Plan


class CachedFile(Struct, frozen=True):
    """The commit copies it from the cache."""

    source: str
    target: str
    crc: int


class TaskFiles(Struct, frozen=True):
    """What one task wrote to one output."""

    stage: int | None
    task: int
    uploads: list[Pending]
    schema: bytes | None  # of Parquet files, unless they are empty and were given none
    cached: list[CachedFile] = []  # in place of `uploads`, for a task that was reused

    @property
    def urls(self) -> list[str]:
        return [upload.url for upload in self.uploads] + [file.target for file in self.cached]


class _Chosen(Document, frozen=True, kw_only=True):
    outputs: dict[str, list[TaskFiles]]


class _Settled(Document, frozen=True, kw_only=True):
    schemas: dict[str, bytes]  # by output


class ChosenFiles:
    """The files of the attempts that count. Each seal hands them on to the next."""

    def __init__(self, workdir: Workdir, plan: Plan) -> None:
        self._workdir = workdir
        self._plan = plan
        self.outputs: dict[str, list[TaskFiles]] = defaultdict(list)
        self._counts: Counter[str] = Counter()
        if plan.named_outputs and len(workdir.assignment.manifests) > 1:  # a plan has chosen none
            url = workdir.scratch.chosen_files(workdir.manifest_uid)
            try:
                earlier = load(workdir.store, url, _Chosen).outputs
            except (NotFound, Unreadable) as error:
                raise OutputLost(str(error), (), stage=FIRST_MAP_STAGE) from None
            for name, tasks in earlier.items():
                for files in tasks:
                    self.add({name: files})

    def add(self, files: dict[str, TaskFiles]) -> None:
        for name, each in files.items():
            self.outputs[name].append(each)
            self._counts[name] += len(each.urls)
            check_file_count(self._counts[name], MAX_FILES)

    def settle(self) -> dict[str, bytes]:
        """Returns each Parquet output's schema, or sends the tasks whose files differ back."""
        schemas, differing = {}, []
        for name, tasks in self.outputs.items():
            check_partition_count(len({posixpath.dirname(url) for t in tasks for url in t.urls}))
            if schema := settle_schema(files.schema for files in tasks):
                schemas[name] = schema
                fresh = (
                    task for task in tasks if not task.cached
                )  # the commit converts the others
                differing += [t for t in fresh if t.schema and not is_same_schema(t.schema, schema)]
        if differing:
            workdir = self._workdir
            url = workdir.scratch.settled(workdir.assignment.epoch)
            save(
                workdir.store, url, _Settled(schemas=settled_schemas(workdir, self._plan) | schemas)
            )
            stage, tasks_again = earliest([(files.stage, files.task) for files in differing])
            message = "Some Parquet parts need columns or types that other parts have"
            raise SchemaWidened(message, tasks_again, stage)
        return schemas

    def hand_on(self) -> None:
        if self._plan.named_outputs:
            self.settle()
            url = self._workdir.scratch.chosen_files(self._workdir.uid)
            save(self._workdir.store, url, _Chosen(outputs=self.outputs))


def settled_schemas(workdir: Workdir, plan: Plan) -> dict[str, bytes]:
    """What a seal or a commit left for the tasks that it sent back."""
    saved = list(workdir.store.list(workdir.scratch.schemas)) if workdir.assignment.epoch else []
    if not saved or saved[-1].url < workdir.scratch.settled(plan.schemas_since):
        return {}
    return load(workdir.store, saved[-1].url, _Settled).schemas


def check_file_count(count: int, limit: int) -> None:
    if count > limit:
        raise LimitExceeded(
            f"An output has at most {MAX_FILES:,} files, and half that from one task. Raise "
            "maxFileSize, or write fewer partitions from fewer tasks."
        )
