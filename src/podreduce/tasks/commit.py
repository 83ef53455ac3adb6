"""The commit task: choose one attempt's part for each task, and publish them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from podreduce.errors import JobError, OutputLost
from podreduce.formats.parquet.writer import empty_part
from podreduce.outputs.lease import Lease, leases_on
from podreduce.outputs.publishing import Intent, publish
from podreduce.outputs.success import Summary
from podreduce.reuse.restoring import restored
from podreduce.spec.protocol import Report
from podreduce.store.documents import load, save
from podreduce.workdir import receipts
from podreduce.workdir.commits import CommitNotice, stored_intents
from podreduce.workdir.files import ChosenFiles, TaskFiles
from podreduce.workdir.manifest import Plan, read_manifest
from podreduce.workdir.tally import Tally
from podreduce.worker.context import Context


def run(context: Context) -> Report:
    store, url = context.store, context.scratch.intent(context.assignment.epoch)
    plan = read_manifest(context.workdir).plan
    named = [output.path for output in plan.named_outputs.values()]
    notice = CommitNotice(folder=plan.output.path, named_folders=named)
    save(store, context.scratch.commit_notice, notice)
    with _leased(context, notice) as leases:
        stored = stored_intents(
            context.workdir
        )  # only now: an earlier attempt may have been at work
        intent = load(store, url, Intent) if url in stored else _draw_up(context)
        summary = publish(store, leases, intent, bool(stored), lambda: save(store, url, intent))
    return Report(counters=summary.counters, warning="".join(summary.warnings[-1:]))


def settle(context: Context) -> None:
    """For a deleted job: finish a commit that has begun, and let no other begin.

    A commit leaves its notice and then reads the manifest; this removes the manifests and then
    looks for the notice. So an attempt that outlived its node is either stopped or waited for.
    """
    store, scratch = context.store, context.scratch
    store.delete([entry.url for entry in store.list(scratch.manifests)])
    if not store.stat(scratch.commit_notice):
        return
    with (
        suppress(JobError, OutputLost),  # it can no longer be finished
        _leased(context, load(store, scratch.commit_notice, CommitNotice)) as leases,
    ):
        if stored := stored_intents(context.workdir):
            publish(store, leases, load(store, stored[-1], Intent), True, lambda: None)


def _draw_up(context: Context) -> Intent:
    manifest, tally = read_manifest(context.workdir), Tally()
    plan, chosen = manifest.plan, ChosenFiles(context.workdir, manifest.plan)
    for receipt in receipts.gather(context.workdir, manifest, tally):
        chosen.add(receipt.files)
    schemas = chosen.settle()
    outputs = restored(context, plan, chosen.outputs, schemas)
    summary = Summary(
        job=context.assignment.job,
        uid=context.assignment.job_uid,
        parts=[],
        counters=tally.all_counters(),
        skipped=tally.skipped,
        warnings=tally.warnings,
        notes=plan.notes,
    )
    *named, main = (
        _intent_for(plan, name, outputs.get(name, []), schemas.get(name), summary)
        for name in plan.outputs
    )
    folders = {name: output.path for name, output in plan.named_outputs.items()}
    return replace(main, named=named, summary=replace(main.summary, outputs=folders))


def _intent_for(
    plan: Plan, name: str, tasks: list[TaskFiles], schema: bytes | None, summary: Summary
) -> Intent:
    output = plan.outputs[name]
    files = sorted(((u, task) for task in tasks for u in task.uploads), key=lambda f: f[0].url)
    keeps = output.overwrite_partitions
    uploads = {at: upload for at, (upload, task) in enumerate(files) if task.schema or not schema}
    return Intent(
        folder=output.path,
        overwrite=bool(output.overwrite or keeps),
        replaces=plan.named_replace[name] if name else plan.replaces,
        summary=replace(summary, parts=[u.url.removeprefix(f"{output.path}/") for u, _ in files]),
        uploads=uploads,
        empty_part=empty_part(schema, output.compression)
        if schema and len(uploads) < len(files)
        else b"",
        makers=[(task.stage, task.task) for _, task in files],
        partitioning=(output.partition_by, output.format) if keeps else None,
    )


@contextmanager
def _leased(context: Context, notice: CommitNotice) -> Iterator[dict[str, Lease]]:
    folders = [notice.folder, *notice.named_folders]
    with leases_on(context.store, folders, context.assignment.job) as leases:

        def check() -> None:
            for lease in leases.values():
                lease.check()

        unguarded, context.guard = context.guard, check
        try:
            yield leases
        finally:
            context.guard = unguarded
