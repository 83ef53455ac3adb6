"""Copying a job's finished outputs to this machine."""

from collections.abc import Mapping
from contextlib import ExitStack

from msgspec.structs import replace

from podreduce.concurrency import overlapped
from podreduce.outputs.folder import require_free
from podreduce.outputs.lease import leases_on
from podreduce.outputs.publishing import Intent, publish
from podreduce.outputs.success import holds_output_of, read_summary
from podreduce.spec.task_spec import OutputSpec
from podreduce.store import Pending, Router, Store


def copy_outputs(remote: Store, copies: Mapping[str, tuple[str, OutputSpec]]) -> None:
    """For each output's name, its folder in the store and where it goes.

    The local folders change only once every part is there, and the main output's changes last.
    """
    store = Router()
    with ExitStack() as pending:
        *others, last = (
            _fetched(remote, store, *copies[name], pending) for name in sorted(copies, reverse=True)
        )
        local = {name: target.path for name, (_, target) in copies.items()}
        folders = {name: local.get(name, folder) for name, folder in last.summary.outputs.items()}
        intent = replace(last, named=others, summary=replace(last.summary, outputs=folders))
        with leases_on(store, intent.folders, intent.summary.job) as leases:
            publish(store, leases, intent, False, lambda: None)


def _fetched(
    remote: Store, store: Store, source: str, target: OutputSpec, pending: ExitStack
) -> Intent:
    summary, keeps = read_summary(remote, source), target.overwrite_partitions
    overwrite = bool(target.overwrite or keeps)
    contents = require_free(
        store, target.path, overwrite or holds_output_of(store, target.path, summary.uid)
    )
    uploads = [store.begin_upload(f"{target.path}/{name}", summary.uid) for name in summary.parts]
    for upload in uploads:
        pending.callback(store.abort, upload.pending)

    def copy(position: int) -> Pending:
        for chunk in remote.stream(f"{source}/{summary.parts[position]}"):
            uploads[position].write(chunk)
        store.sync_upload(part := uploads[position].finish())
        return part

    return Intent(
        folder=target.path,
        overwrite=overwrite or contents.uid == summary.uid,
        replaces=contents.uid,
        summary=summary,
        uploads=dict(enumerate(overlapped(copy, range(len(uploads))))),
        partitioning=(target.partition_by, target.format) if keeps else None,
    )
