"""Copying the output files of reused tasks from the cache into uploads, for the commit."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from typing import IO

from isal.isal_zlib import crc32
from msgspec.structs import replace

from podreduce.concurrency import overlapped
from podreduce.errors import BadPair, NotFound, OutputLost
from podreduce.formats.arrow.tables import PairsAndTables
from podreduce.formats.parquet.writer import is_same_schema
from podreduce.formats.writing import FileShape, write_files
from podreduce.store import Pending, Upload
from podreduce.workdir.files import CachedFile, TaskFiles
from podreduce.workdir.layout import FIRST_MAP_STAGE
from podreduce.workdir.manifest import Plan
from podreduce.worker.context import Context

_COPIES_AT_ONCE = 4
_ROWS_AT_ONCE = 4096


class _Unusable(Exception):
    pass


def restored(
    context: Context,
    plan: Plan,
    outputs: Mapping[str, list[TaskFiles]],
    schemas: Mapping[str, bytes],
) -> dict[str, list[TaskFiles]]:
    """The same files, all as uploads."""
    lost: set[int] = set()

    def restore(name: str, task: TaskFiles) -> TaskFiles:
        wider = None
        if task.cached and task.schema and not is_same_schema(task.schema, schemas[name]):
            wider = FileShape("parquet", plan.outputs[name].compression, settled=schemas[name])
        try:
            uploads = [_copied(context, file, wider) for file in task.cached]
        except (_Unusable, NotFound, BadPair):
            lost.add(task.task)
            return task
        return replace(task, uploads=task.uploads + uploads, cached=[])

    found = {
        name: list(overlapped(partial(restore, name), tasks, _COPIES_AT_ONCE))
        if plan.cache
        else tasks
        for name, tasks in outputs.items()
    }
    if lost:
        message = f"The cached files of {len(lost)} map tasks are missing or damaged"
        raise OutputLost(message, sorted(lost), FIRST_MAP_STAGE)
    return found


def _copied(context: Context, file: CachedFile, wider: FileShape | None) -> Pending:
    upload = context.store.begin_upload(file.target, context.uid)
    context.workdir.record_upload(upload.pending)
    try:
        if wider:
            with tempfile.TemporaryFile(dir=context.spill_folder) as local:
                local.writelines(_checked_chunks(context, file))
                _widen(context, local, upload, wider)
        else:
            for chunk in _checked_chunks(context, file):
                upload.write(chunk)
        finished = upload.finish()
    except BaseException:
        upload.cancel()
        raise
    context.store.sync_upload(finished)
    return finished


def _checked_chunks(context: Context, file: CachedFile) -> Iterator[bytes]:
    crc = 0
    for chunk in context.store.stream(file.source):
        crc = crc32(chunk, crc)
        yield chunk
    if crc != file.crc:
        raise _Unusable


def _widen(context: Context, file: IO[bytes], upload: Upload, shape: FileShape) -> None:
    import pyarrow.parquet as pq

    tables = pq.ParquetFile(file).iter_batches(_ROWS_AT_ONCE, use_threads=False)
    rows = PairsAndTables(context.progress.ticking(tables))
    written = write_files(
        [("", rows)], lambda _: nullcontext(upload), shape, str(context.spill_folder)
    )
    if not (written.schema and shape.settled and is_same_schema(written.schema, shape.settled)):
        raise _Unusable
