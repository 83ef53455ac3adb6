"""Writing a task's files of an output. Each is an upload that only the commit completes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice

from podreduce.cache.writer import CacheWriter
from podreduce.common.spool import Spool
from podreduce.io.formats.named import Placed
from podreduce.io.formats.records import Writable
from podreduce.io.formats.writing import WITH_COLUMNS, FileShape, write_files
from podreduce.io.outputs.partitions import by_partition
from podreduce.job.step import Pair, Step
from podreduce.spec.limits import MAX_FILES
from podreduce.spec.quantity import to_bytes
from podreduce.storage import Pending
from podreduce.workdir.files import TaskFiles, WorkingFile, check_file_count, settled_schemas
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.names import check_named_files, write_names
from podreduce.worker.context import Context

_SORT_SHARE = 3  # of the task's buffer, which a reducer's merge is using too


class PartWriter:
    """`name` is the output's, and the task is number `index` of the `total` that write to it."""

    def __init__(
        self,
        context: Context,
        manifest: Manifest,
        name: str,
        index: int,
        total: int,
        cache: CacheWriter,
    ) -> None:
        self._context = context
        self._manifest = manifest
        self._name = name
        self._output = manifest.plan.outputs[name]
        self._index, self._total = index, total
        self._cache = cache
        self._uploads: list[Pending] = []
        self._files: Counter[str] = Counter()  # by folder
        self._first_file = 0  # with `rowsPerFile`, files are numbered across tasks
        self._names = Spool(folder=str(context.spill_folder))
        self._working: dict[str, WorkingFile] = {}

    def write(self, pairs: Iterable[Pair], step: Step, before: int = 0) -> tuple[int, TaskFiles]:
        """Returns the number of records too. Earlier tasks have `before` pairs."""
        context, output, schema = self._context, self._output, step.schema
        spill_dir = str(context.spill_folder)
        groups: Iterable[tuple[str, Iterable[Pair]]] = [("", pairs)]
        if columns := output.partition_by:
            groups = by_partition(pairs, columns, context.buffer_bytes() // _SORT_SHARE, spill_dir)
            for column in set(columns).intersection(schema.names if schema else ()):
                schema = schema.remove(schema.get_field_index(column))
        elif rows := output.rows_per_file:
            groups, self._first_file = _in_files(pairs, rows), before // rows
        settled = kept = None
        if output.format in WITH_COLUMNS:
            known = settled_schemas(context.workdir, self._manifest.plan)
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
            with self._open_working("names") as file:
                write_names(self._names, file, context.buffer_bytes() // _SORT_SHARE, spill_dir)
        assignment = context.assignment
        return written.records, TaskFiles(
            self._name,
            assignment.stage,
            assignment.index,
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
        url = self._context.scratch.new_pack()
        with self._context.workdir.create(url) as file, self._cache.copying_pack(file, url) as out:
            yield out
        self._working[role] = WorkingFile(url, out.size, out.crc)

    @contextmanager
    def _open(self, folder: str) -> Iterator[Writable]:
        context, output = self._context, self._output
        # A task's files are numbered with five digits.
        check_file_count(len(self._uploads) + 1, MAX_FILES // 2)
        number = self._files[folder] if output.max_file_size else None
        self._files[folder] += 1
        if output.rows_per_file:
            folder, number = "", self._first_file + len(self._uploads)
        name = self._manifest.part_name(output, self._index, self._total, number)
        upload = context.store.begin_upload(f"{output.path}/{folder}{name}", context.uid)
        context.workdir.record_upload(upload.pending)
        try:
            with self._cache.copying_part(upload, self._name, folder, number) as file:
                yield file
            self._uploads.append(upload.finish())
        except BaseException:
            upload.cancel()
            raise
        context.store.sync_upload(self._uploads[-1])


def _in_files(pairs: Iterable[Pair], rows: int) -> Iterator[tuple[str, Iterable[Pair]]]:
    """A group for each file, and one if there are no pairs. Only their names' difference counts."""
    remaining = iter(pairs)
    yield "0", islice(remaining, rows)
    for number, first in enumerate(remaining, 1):
        yield str(number), chain([first], islice(remaining, rows - 1))
