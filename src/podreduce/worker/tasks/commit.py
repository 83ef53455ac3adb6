"""The commit task: choose one attempt's part for each task, and publish them.

Before it changes an output, it stores its intent: the list of all that it will do. A retry follows
that intent, so a commit that has begun is always finished in the same way.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from msgspec.structs import replace

from podreduce.cache.restoring import restored
from podreduce.errors import JobError, OutputLost, TypeConflict
from podreduce.io.formats.names import part_name
from podreduce.io.formats.writing import WITH_COLUMNS, empty_part
from podreduce.io.outputs.folder import contents_of
from podreduce.io.outputs.lease import Lease, leases_on, own_leases
from podreduce.io.outputs.partitions import WrittenPartitions
from podreduce.io.outputs.publishing import Intent, publish
from podreduce.io.outputs.tables import KeptColumns
from podreduce.io.summary import Summary
from podreduce.planner.sealing import choose_attempts, with_branches_sealed
from podreduce.spec.protocol import Report
from podreduce.spec.steps import step_totals, user_steps
from podreduce.storage.documents import load, save
from podreduce.workdir.access import Workdir
from podreduce.workdir.commits import CommitNotice, stored_intents
from podreduce.workdir.files import ChosenFiles, TaskFiles
from podreduce.workdir.manifest import OutdatedWork, read_manifest
from podreduce.workdir.names import checked_packs
from podreduce.workdir.plan import Plan
from podreduce.worker.context import TaskContext

_MERGE_BYTES = 32 << 20


def run(context: TaskContext) -> Report:
    workdir = context.workdir
    store = workdir.store
    try:
        *named, folder = (output.path for output in read_manifest(workdir).plan.outputs.values())
        intent_url = workdir.scratch.intent(workdir.assignment.epoch)
    except OutdatedWork:  # a commit that an earlier release has begun needs only its intent
        if not (stored := stored_intents(workdir)):
            raise
        *named, folder = load(store, intent_url := stored[-1], Intent).folders
    notice = CommitNotice(folder=folder, named_folders=named)
    save(store, workdir.scratch.commit_notice, notice)
    with _leased(workdir, notice) as leases:
        summary = _publish(workdir, leases, intent_url)
    if summary.replaced is not None or summary.skipped or summary.warnings:
        save(store, workdir.scratch.outcome, summary)
    return Report(counters=summary.counters, warning="".join(summary.warnings[-1:]))


def _publish(workdir: Workdir, leases: dict[str, Lease], url: str) -> Summary:
    """Follows the intent at `url`, or else makes it and stores it there."""
    store = workdir.store
    stored = stored_intents(workdir)  # only now: an earlier attempt may have been at work
    if url in stored:
        with suppress(TypeConflict):  # another day has come since, with other types
            intent = load(store, url, Intent)
            return intent.in_full(publish(store, leases, intent, True, lambda: None))
    intent = _build_intent(workdir)
    on_ready = partial(save, store, url, intent)
    return intent.in_full(publish(store, leases, intent, bool(stored), on_ready))


def finish_interrupted_commit(workdir: Workdir) -> None:
    """For a deleted job: finish a commit that has begun, and let no other begin.

    A commit leaves its notice and then reads the manifest; this removes the manifests and then
    looks for the notice. So an attempt that outlived its node is either stopped or waited for.
    """
    store, scratch = workdir.store, workdir.scratch
    store.delete([entry.url for entry in store.list(scratch.manifests)])
    if not store.stat(scratch.commit_notice):
        return
    try:
        notice, uid = load(store, scratch.commit_notice, CommitNotice), workdir.assignment.job_uid
        holds_a_lease = any(own_leases(store, folder, uid) for folder in notice.folders)
        if not (holds_a_lease or stored_intents(workdir)):
            return  # it was still waiting for another job's lease, which is no reason to wait now
        with _leased(workdir, notice) as leases:
            if stored := stored_intents(workdir):
                publish(store, leases, load(store, stored[-1], Intent), True, lambda: None)
    except (JobError, OutputLost) as error:
        # Once the disk has room, the commit can still be finished, so its data must stay.
        if getattr(error, "reason", "") == "StorageError" and stored_intents(workdir):
            raise


def _build_intent(workdir: Workdir) -> Intent:
    manifest = with_branches_sealed(workdir, read_manifest(workdir), workdir.uid)
    plan, (_, chosen, counters) = manifest.plan, choose_attempts(workdir, manifest)
    chosen.add_sealed(manifest.others)
    schemas = chosen.settle(dict(_kept_columns(workdir, plan, chosen)))
    outputs = restored(workdir, plan, chosen.outputs, schemas)
    summary = Summary(
        job=workdir.assignment.job,
        uid=workdir.assignment.job_uid,
        parts=[],
        counters=counters.merged(),
        skipped=counters.without_data(counters.skipped),
        warnings=counters.without_data(counters.warnings),
        started=plan.started,
        steps=list(step_totals(user_steps(plan.outline), counters.metrics, counters.built_in)),
        notes=[
            *plan.notes,
            *counters.notes,
            *(each.line(name) for name, each in counters.cache_stats.items()),
        ],
    )
    *named, main = (
        _intent_for(workdir, plan, name, outputs.get(name, []), schemas.get(name), summary)
        for name in plan.outputs
    )
    folders = {name: output.path for name, output in plan.named_outputs.items()}
    summary = replace(main.summary, outputs=folders)
    return replace(
        main, named=named, summary=summary, skipped=counters.skipped, warnings=counters.warnings
    )


def _kept_columns(
    workdir: Workdir, plan: Plan, chosen: ChosenFiles
) -> Iterator[tuple[str, KeptColumns]]:
    parts = {
        name: [url.removeprefix(f"{output.path}/") for task in tasks for url in task.urls]
        for name, tasks in chosen.outputs.items()
        if (output := plan.outputs[name]).overwrite_partitions
    }
    written = WrittenPartitions(part for names in parts.values() for part in names)
    for name in parts:
        if (output := plan.outputs[name]).format == "parquet":
            contents = contents_of(workdir.store, output.path)
            replaced = written.among(contents.inner_folders)
            yield name, KeptColumns.beside(workdir.store, contents, output.partition_by, replaced)


def _intent_for(
    workdir: Workdir,
    plan: Plan,
    name: str,
    tasks: list[TaskFiles],
    schema: bytes | None,
    summary: Summary,
) -> Intent:
    output = plan.outputs[name]
    files = sorted(((u, task) for task in tasks for u in task.uploads), key=lambda f: f[0].url)
    keeps = output.overwrite_partitions
    parts = [upload.url.removeprefix(f"{output.path}/") for upload, _ in files]
    has_columns = output.format in WITH_COLUMNS
    is_empty = has_columns and not parts
    if is_empty:
        parts = [part_name(0, output.format, output.compression)]
    # A part with no rows is written now, when the others' columns are known.
    uploads = {at: u for at, (u, task) in enumerate(files) if task.schema or not has_columns}
    public_format = "text" if output.format == "bytelines" else output.format
    has_blank = len(uploads) < len(parts)
    memory, spill = _MERGE_BYTES, str(workdir.local.spills)
    if packs := checked_packs(workdir.store, output.path, tasks, memory, spill, workdir.progress):
        parts = sorted(name for pack in packs for name, _, _ in pack.files)
    return Intent(
        folder=output.path,
        overwrite=bool(output.overwrite or keeps),
        replaces=plan.named_replace[name] if name else plan.replaces,
        summary=replace(summary, parts=parts, is_empty=is_empty, format=public_format),
        uploads=uploads,
        empty_part=empty_part(output.format, schema, output.compression) if has_blank else b"",
        packs=packs,
        schema=schema if keeps and files else None,
        makers=[(task.stage, task.task) for _, task in files],
        partitioning=(output.partition_by, output.format) if keeps else None,
    )


@contextmanager
def _leased(workdir: Workdir, notice: CommitNotice) -> Iterator[dict[str, Lease]]:
    job, uid = workdir.assignment.job, workdir.assignment.job_uid
    with (
        leases_on(workdir.store, notice.folders, job, uid) as leases,
        workdir.store.guarded_by(lease.check for lease in leases.values()),
    ):
        yield leases
