"""The commit task: choose one attempt's part for each task, and publish them."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from podreduce.errors import JobError, OutputLost, SchemaWidened
from podreduce.formats.parquet.writer import empty_part, settle_schema
from podreduce.outputs.lease import Lease
from podreduce.outputs.publishing import Intent, publish
from podreduce.outputs.success import Summary
from podreduce.spec.protocol import Report
from podreduce.store.documents import load, save
from podreduce.workdir import receipts
from podreduce.workdir.commits import CommitNotice, save_schema, stored_intents
from podreduce.workdir.manifest import read_manifest
from podreduce.workdir.tally import Tally
from podreduce.worker.context import Context


def run(context: Context) -> Report:
    store, url = context.store, context.scratch.intent(context.assignment.epoch)
    folder = read_manifest(context.workdir).plan.output.path
    save(store, context.scratch.commit_notice, CommitNotice(folder=folder))
    with _leased(context, folder) as lease:
        stored = stored_intents(
            context.workdir
        )  # only now: an earlier attempt may have been at work
        intent = load(store, url, Intent) if url in stored else _draw_up(context)
        summary = publish(store, lease, intent, bool(stored), lambda: save(store, url, intent))
    return Report(
        counters=summary.counters, warning=summary.warnings[-1] if summary.warnings else ""
    )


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
        _leased(context, load(store, scratch.commit_notice, CommitNotice).folder) as lease,
    ):
        if stored := stored_intents(context.workdir):
            publish(store, lease, load(store, stored[-1], Intent), True, lambda: None)


def _draw_up(context: Context) -> Intent:
    manifest, tally = read_manifest(context.workdir), Tally()
    wanted = manifest.plan.output
    made = [(r.part, r.schema) for r in receipts.gather(context.workdir, manifest, tally) if r.part]
    schema = settle_schema(schema for _, schema in made)
    if differing := [task for task, (_, own) in enumerate(made) if own not in (None, schema)]:
        save_schema(context.workdir, schema or b"")
        raise SchemaWidened(
            f"{len(differing)} of {len(made)} parts need columns or types that other parts have",
            differing,
        )
    summary = Summary(
        job=context.assignment.job,
        uid=context.assignment.job_uid,
        parts=[posixpath.basename(part.url) for part, _ in made],
        counters=tally.all_counters(),
        skipped=tally.skipped,
        warnings=tally.warnings,
    )
    return Intent(
        folder=wanted.path,
        overwrite=wanted.overwrite,
        replaces=manifest.plan.replaces,
        summary=summary,
        uploads={task: part for task, (part, own) in enumerate(made) if own or not schema},
        empty_part=empty_part(schema, wanted.compression) if schema else b"",
    )


@contextmanager
def _leased(context: Context, folder: str) -> Iterator[Lease]:
    with Lease(context.store, folder, context.assignment.job) as lease:
        unguarded, context.guard = context.guard, lease.check
        try:
            yield lease
        finally:
            context.guard = unguarded
