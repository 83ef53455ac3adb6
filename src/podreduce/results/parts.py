"""Writing a task's files of an output. Each is an upload that only the commit completes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from podreduce.formats.names import part_name
from podreduce.formats.records import Writable
from podreduce.formats.writing import FileShape, write_files
from podreduce.model.step import Pair
from podreduce.outputs.partitions import by_partition
from podreduce.reuse.keeping import CacheWriter
from podreduce.spec.limits import MAX_FILES
from podreduce.spec.quantity import to_bytes
from podreduce.store import Pending
from podreduce.workdir.files import TaskFiles, check_file_count, settled_schemas
from podreduce.workdir.plan import Plan
from podreduce.worker.context import Context

_SORT_SHARE = 3  # of the task's buffer, which a reducer's merge is using too


class PartWriter:
    """`name` is the output's, and the task is number `index` of the `total` that write to it."""

    def __init__(
        self,
        context: Context,
        plan: Plan,
        name: str,
        index: int,
        total: int,
        cache: CacheWriter,
    ) -> None:
        self._context = context
        self._plan = plan
        self._name = name
        self._output = plan.outputs[name]
        self._index, self._total = index, total
        self._cache = cache
        self._uploads: list[Pending] = []
        self._files: Counter[str] = Counter()  # by folder

    def write(self, pairs: Iterable[Pair], schema: Any = None) -> tuple[int, TaskFiles]:
        """Returns the number of records too."""
        context, output = self._context, self._output
        spill_dir = str(context.spill_folder)
        groups: Iterable[tuple[str, Iterable[Pair]]] = [("", pairs)]
        if columns := output.partition_by:
            groups = by_partition(pairs, columns, context.buffer_bytes() // _SORT_SHARE, spill_dir)
            for column in set(columns).intersection(schema.names if schema else ()):
                schema = schema.remove(schema.get_field_index(column))
        settled = kept = None
        if output.format == "parquet":
            known = settled_schemas(context.workdir, self._plan)
            settled, kept = known.schemas.get(self._name), known.kept.get(self._name)
        most_bytes = to_bytes(output.max_file_size) if output.max_file_size else None
        shape = FileShape(output.format, output.compression, most_bytes, schema, settled, kept)
        written = write_files(groups, self._open, shape, spill_dir)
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
        )

    @contextmanager
    def _open(self, folder: str) -> Iterator[Writable]:
        context, output = self._context, self._output
        # A task's files are numbered with five digits.
        check_file_count(len(self._uploads) + 1, MAX_FILES // 2)
        number = self._files[folder] if output.max_file_size else None
        self._files[folder] += 1
        name = part_name(self._index, output.format, output.compression, self._total, number)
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
