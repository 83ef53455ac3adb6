"""Taking reused tasks from the cache: their receipts for a seal, and their parts for the commit."""

import gzip
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import IO, Any

import zstandard
from isal.isal_zlib import crc32
from msgspec.structs import replace

from podreduce.cache.folder import CacheFolder, stem_of, uses_file_of
from podreduce.cache.slots import Reused, read_reused
from podreduce.common.concurrency import overlapped
from podreduce.errors import BadPair, NotFound, OutputLost
from podreduce.io.formats.arrow.schemas import deserialized
from podreduce.io.formats.compression import compress
from podreduce.io.formats.csv.writer import with_columns_of
from podreduce.io.formats.faults import Unwritable
from podreduce.io.formats.parquet.rewriting import rewrite
from podreduce.io.outputs.publishing import earliest
from podreduce.spec.metrics import Metrics
from podreduce.spec.names import function_name
from podreduce.spec.task_spec import OutputSpec
from podreduce.storage import Pending
from podreduce.workdir.access import Workdir
from podreduce.workdir.counters import of_a_finished_task
from podreduce.workdir.files import CachedFile, TaskFiles
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.plan import Action, Plan
from podreduce.workdir.receipts import Receipt, gather
from podreduce.workdir.results import Stored
from podreduce.workdir.stages import merged_of, pairs_of, shuffle_of

_COPIES_AT_ONCE = 4


class _Unusable(Exception):
    pass


def receipts_of(workdir: Workdir, manifest: Manifest) -> Iterator[Receipt]:
    """Of each task of the manifest's stage, reused or not, in the order of their results."""
    if not manifest.plan.cache:
        return gather(workdir, manifest.stage, range(manifest.stage.tasks))
    reused = read_reused(workdir, manifest.stage)
    tasks = sorted(range(manifest.stage.tasks), key=reused.positions.__getitem__)
    return gather(
        workdir, manifest.stage, tasks, partial(cached_receipt, workdir, manifest, reused)
    )


def cached_receipt(workdir: Workdir, manifest: Manifest, reused: Reused, task: int) -> Receipt:
    assert manifest.plan.cache
    cache, url = CacheFolder(workdir, manifest.plan.cache), reused.receipts[task]
    receipt = replace(cache.load(url, Receipt), uses=uses_file_of(url))
    return _in_this_job(manifest, receipt, stem_of(url), task, reused.positions[task])


def _in_this_job(
    manifest: Manifest, receipt: Receipt, stem: str, task: int, position: int
) -> Receipt:
    """The job that made it may have had other numbers for its steps and tasks."""
    plan, stage, graph = manifest.plan, manifest.stage, manifest.graph
    action = Action(stage.step, receipt.edge)
    counts, function = receipt.counters.built_in, function_name(stage.kind, graph.label(action))
    counts[f"{function}.reused_tasks"] = 1
    counts[f"{function}.reused_bytes"] = counts.get(f"{function}.input_bytes", 0)
    reused = of_a_finished_task(counts, function, Metrics(reused_tasks=1))
    receipt.counters.metrics = {function: reused}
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
                + manifest.part_name(output, index, total, file.number),
            )
            for file in files.cached
        ]
        files = files.with_working(lambda f: replace(f, url=f"{stem}.{f.url}", is_cached=True))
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
    workdir: Workdir,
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
            uploads = [_copied(workdir, file, plan.outputs[name], wanted) for file in task.cached]
            for file in (each for each in (task.names, task.pack) if each and each.is_cached):
                deque(_checked_chunks(workdir, file.url, file.crc), maxlen=0)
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


def _copied(
    workdir: Workdir, file: CachedFile, output: OutputSpec, schema: bytes | None
) -> Pending:
    upload = workdir.store.begin_upload(file.target, workdir.uid)
    workdir.record_upload(upload.pending)

    def write(data: bytes) -> None:
        workdir.progress.tick()
        upload.write(data)

    chunks = _checked_chunks(workdir, file.source, file.crc)
    try:
        if schema:
            with tempfile.TemporaryFile(dir=workdir.local.spills) as local:
                local.writelines(chunks)
                _convert(local, output, schema, write)
        else:
            for chunk in chunks:
                upload.write(chunk)
        finished = workdir.finish_upload(upload)
    except BaseException:
        upload.cancel()
        raise
    workdir.store.sync_upload(finished)
    return finished


def _convert(
    part: IO[bytes], output: OutputSpec, schema: bytes, write: Callable[[bytes], None]
) -> None:
    if output.format == "parquet":
        rewrite(part, deserialized(schema), write)
        return
    part.seek(0)
    opener: Any = {"gzip": gzip.open, "zstd": zstandard.open}.get(output.compression or "")
    rows = with_columns_of(schema, opener(part) if opener else part)
    for chunk in compress(rows, output.compression):
        write(chunk)


def _checked_chunks(workdir: Workdir, url: str, wanted_crc: int) -> Iterator[bytes]:
    crc = 0
    try:
        for chunk in workdir.store.stream(url):
            crc = crc32(chunk, crc)
            yield chunk
    except NotFound:
        raise _Unusable from None
    if crc != wanted_crc:
        raise _Unusable
