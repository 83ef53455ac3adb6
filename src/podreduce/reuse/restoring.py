"""Copying the output files of reused tasks from the cache into uploads, for the commit."""

import tempfile
from collections.abc import Iterator, Mapping
from functools import partial

from isal.isal_zlib import crc32
from msgspec.structs import replace

from podreduce.concurrency import overlapped
from podreduce.errors import BadPair, NotFound, OutputLost
from podreduce.formats.arrow.schemas import deserialized
from podreduce.formats.faults import Unwritable
from podreduce.formats.parquet.rewriting import rewrite
from podreduce.store import Pending
from podreduce.workdir.files import CachedFile, TaskFiles
from podreduce.workdir.ledger import FIRST_MAP_STAGE
from podreduce.workdir.plan import Plan
from podreduce.worker.context import Context

_COPIES_AT_ONCE = 4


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
        try:
            is_right = name not in schemas or task.has_columns(schemas[name])
            wanted = None if is_right else schemas[name]
            uploads = [_copied(context, file, wanted) for file in task.cached]
        except (_Unusable, NotFound, BadPair, Unwritable):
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


def _copied(context: Context, file: CachedFile, schema: bytes | None) -> Pending:
    upload = context.store.begin_upload(file.target, context.uid)
    context.workdir.record_upload(upload.pending)

    def write(data: bytes) -> None:
        context.progress.tick()
        upload.write(data)

    try:
        if schema:
            with tempfile.TemporaryFile(dir=context.spill_folder) as local:
                local.writelines(_checked_chunks(context, file))
                rewrite(local, deserialized(schema), write)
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
