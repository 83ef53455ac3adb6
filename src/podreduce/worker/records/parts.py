"""Writing a task's files of an output. Each is an upload that only the commit completes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain, islice

from podreduce.cache.writer import CacheWriter
from podreduce.common.spool import Spool
from podreduce.io.formats.named import Placed
from podreduce.io.formats.records import Writable
from podreduce.io.formats.writing import WITH_COLUMNS, FileShape, write_files
from podreduce.io.outputs.partitions import by_partition
from podreduce.job.step import Pair, Step
from podreduce.shuffle import ExternalSort
from podreduce.spec.limits import MAX_FILES
from podreduce.spec.quantity import to_bytes
from podreduce.storage import Pending
from podreduce.workdir.files import TaskFiles, WorkingFile, check_file_count, settled_schemas
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.names import check_named_files
from podreduce.worker.context import TaskContext

_SORT_SHARE = 3  # of the task's buffer, which a reducer's merge is using too


class PartWriter:
    """Writes one task's files of the output `name`. It is part `index` of `total`."""

    def __init__(
        self,
        context: TaskContext,
        manifest: Manifest,
        name: str,
        index: int,
        total: int,
        cache: CacheWriter | None,
    ) -> None:
        self._context, self._workdir = context, context.workdir
        self._manifest = manifest
        self._name = name
        self._output = manifest.plan.outputs[name]
        self._index, self._total = index, total
        self._cache = cache
        self._uploads: list[Pending] = []
        self._files: Counter[str] = Counter()  # by folder
        self._first_file = 0  # with `rowsPerFile`, files are numbered across tasks
        self._names = Spool(folder=str(self._workdir.local.spills))
        self._working: dict[str, WorkingFile] = {}

    def write(self, pairs: Iterable[Pair], step: Step, before: int = 0) -> tuple[int, TaskFiles]:
        """Returns the number of records too. Earlier tasks have `before` pairs."""
        workdir, output, schema = self._workdir, self._output, step.schema
        spill_dir = str(workdir.local.spills)
        groups: Iterable[tuple[str, Iterable[Pair]]] = [("", pairs)]
        if columns := output.partition_by:
            groups = by_partition(
                pairs, columns, self._context.sort_bytes // _SORT_SHARE, spill_dir
            )
            for column in set(columns).intersection(schema.names if schema else ()):
                schema = schema.remove(schema.get_field_index(column))
        elif rows := output.rows_per_file:
            groups, self._first_file = _in_files(pairs, rows), before // rows
        settled = kept = None
        if output.format in WITH_COLUMNS:
            known = settled_schemas(workdir, self._manifest.plan)
            settled, kept = known.schemas.get(self._name), known.kept.get(self._name)
        shape = FileShape(
            output.format,
            output.compression,
            to_bytes(output.max_file_size) if output.max_file_size else None,
            schema,
            settled,
            kept,
            output.formulas,
            step.write if output.format == "custom" else None,
            self._note_name,
        )
        is_packed = output.format == "files"
        opener = (lambda _: self._open_working("pack")) if is_packed else self._open
        written = write_files(groups, opener, shape, spill_dir)
        if self._names.count:
            names = ExternalSort(self._context.sort_bytes // _SORT_SHARE, spill_dir)
            names.extend(self._names)
            with self._open_working("names") as file:
                names.write_run(file)
        stage = self._manifest.stage
        return written.records, TaskFiles(
            self._name,
            stage.number,
            workdir.assignment.index - stage.first_task,
            self._index,
            self._uploads,
            written.types.own,
            stored=written.types.stored,
            misfits=written.types.misfits,
            names=self._working.get("names"),
            pack=self._working.get("pack"),
        )

    def _note_name(self, name: str, placed: Placed) -> None:
        self._names.add((name, tuple(placed)))
        if self._output.format == "files":
            check_named_files(self._names.count)

    @contextmanager
    def _open_working(self, role: str) -> Iterator[Writable]:
        url, cache = self._workdir.scratch.new_pack(), self._cache
        with (
            self._workdir.create(url) as file,
            cache.copying_pack(file, url) if cache else nullcontext(file) as out,
        ):
            yield out
        self._working[role] = WorkingFile(url, file.size, cache.crc_of(url) if cache else 0)

    @contextmanager
    def _open(self, folder: str) -> Iterator[Writable]:
        workdir, output, cache = self._workdir, self._output, self._cache
        # A task's files are numbered with five digits.
        check_file_count(len(self._uploads) + 1, MAX_FILES // 2)
        number = self._files[folder] if output.max_file_size else None
        self._files[folder] += 1
        if output.rows_per_file:
            folder, number = "", self._first_file + len(self._uploads)
        name = self._manifest.part_name(output, self._index, self._total, number)
        upload = workdir.store.begin_upload(f"{output.path}/{folder}{name}", workdir.uid)
        workdir.record_upload(upload.pending)
        try:
            copying = cache and cache.copying_part(upload, self._name, folder, number)
            with copying or nullcontext(upload) as file:
                yield file
            self._uploads.append(workdir.finish_upload(upload))
        except BaseException:
            upload.cancel()
            raise
        workdir.store.sync_upload(self._uploads[-1])


def _in_files(pairs: Iterable[Pair], rows: int) -> Iterator[tuple[str, Iterable[Pair]]]:
    """A group for each file, and one if there are no pairs.

    The labels only tell the groups apart. They are not file names.
    """
    remaining = iter(pairs)
    yield "0", islice(remaining, rows)
    for number, first in enumerate(remaining, 1):
        yield str(number), chain([first], islice(remaining, rows - 1))
