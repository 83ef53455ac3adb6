"""Taking reused tasks from the cache: their receipts for a seal, and their parts for the commit."""

import tempfile
from collections.abc import Iterator, Mapping
from functools import partial

from isal.isal_zlib import crc32
from msgspec.structs import replace

from podreduce.concurrency import overlapped
from podreduce.errors import BadPair, NotFound, OutputLost
from podreduce.formats.arrow.schemas import deserialized
from podreduce.formats.faults import Unwritable
from podreduce.formats.names import part_name
from podreduce.formats.parquet.rewriting import rewrite
from podreduce.outputs.publishing import earliest
from podreduce.reuse.folder import CacheFolder, stem_of
from podreduce.reuse.tickets import read_reused
from podreduce.spec.names import function_name
from podreduce.store import Pending
from podreduce.workdir.access import Workdir
from podreduce.workdir.files import CachedFile, TaskFiles
from podreduce.workdir.ledger import merged_of, pairs_of, shuffle_of
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.plan import Action, Plan
from podreduce.workdir.receipts import Receipt, gather
from podreduce.workdir.results import Stored
from podreduce.worker.context import Context

_COPIES_AT_ONCE = 4


class _Unusable(Exception):
    pass


def receipts_of(workdir: Workdir, manifest: Manifest) -> Iterator[Receipt]:
    """Of each task of the manifest's stage, reused or not, in the order of their results."""
    if not manifest.plan.cache:
        return gather(workdir, manifest.stage, range(manifest.stage.tasks))
    cache, reused = CacheFolder(workdir, manifest.plan.cache), read_reused(workdir, manifest.stage)

    def cached(task: int) -> Receipt:
        url = reused.receipts[task]
        receipt = cache.load(url, Receipt)
        return _in_this_job(manifest, receipt, stem_of(url), task, reused.positions[task])

    tasks = sorted(range(manifest.stage.tasks), key=reused.positions.__getitem__)
    return gather(workdir, manifest.stage, tasks, cached)


def _in_this_job(
    manifest: Manifest, receipt: Receipt, stem: str, task: int, position: int
) -> Receipt:
    """The job that made it may have had other numbers for its steps and tasks."""
    plan, stage, graph = manifest.plan, manifest.stage, manifest.graph
    action = Action(stage.step, receipt.edge)
    counts, function = receipt.tally.built_in, function_name(stage.kind, graph.label(action))
    counts[f"{function}.reused_tasks"] = 1
    counts[f"{function}.reused_bytes"] = counts.get(f"{function}.input_bytes", 0)
    result = pairs_of(stage.step) if graph.gives_pairs(action) else shuffle_of(action)

    def located(stored: Stored) -> Stored:
        samples = {stage.samples[at]: f"{stem}.{name}" for at, name in stored.samples.items()}
        return replace(stored, name=f"{stem}.{stored.name}", samples=samples)

    def with_targets(files: TaskFiles) -> TaskFiles:
        output, is_own = plan.outputs[files.output], files.output in graph.steps[stage.step].outputs
        index, total = (
            (position, stage.tasks) if is_own else manifest.emitted_part(action, position)
        )
        cached = [
            replace(
                file,
                source=f"{stem}.{file.source}",
                target=f"{output.path}/{file.target}"
                + part_name(index, output.format, output.compression, total, file.number),
            )
            for file in files.cached
        ]
        return replace(files, stage=stage.number, task=task, rank=index, cached=cached)

    return replace(
        receipt,
        task=task,
        results={
            merged_of(stage.step) if stage.kind == "merge" else result: located(stored)
            for stored in receipt.results.values()
        },
        files=list(map(with_targets, receipt.files)),
    )


def restored(
    context: Context,
    plan: Plan,
    outputs: Mapping[str, list[TaskFiles]],
    schemas: Mapping[str, bytes],
) -> dict[str, list[TaskFiles]]:
    """The same files, all as uploads."""
    lost: list[tuple[int, int]] = []

    def restore(name: str, task: TaskFiles) -> TaskFiles:
        try:
            is_right = name not in schemas or task.has_columns(schemas[name])
            wanted = None if is_right else schemas[name]
            uploads = [_copied(context, file, wanted) for file in task.cached]
        except (_Unusable, BadPair, Unwritable):
            lost.append((task.stage, task.task))
            return task
        return replace(task, uploads=task.uploads + uploads, cached=[])

    found = {
        name: list(overlapped(partial(restore, name), tasks, _COPIES_AT_ONCE))
        if plan.cache
        else tasks
        for name, tasks in outputs.items()
    }
    if lost:
        stage, tasks = earliest(lost)
        raise OutputLost(
            f"The cached files of {len(lost)} tasks are missing or damaged", tasks, stage
        )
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
    try:
        for chunk in context.store.stream(file.source):
            crc = crc32(chunk, crc)
            yield chunk
    except NotFound:
        raise _Unusable from None
    if crc != file.crc:
        raise _Unusable
