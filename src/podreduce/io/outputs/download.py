"""Copying a job's finished outputs to this machine."""

import posixpath
from collections.abc import Mapping
from contextlib import ExitStack

from msgspec.structs import replace

from podreduce.common.concurrency import overlapped
from podreduce.io.formats.arrow.schemas import deserialized
from podreduce.io.formats.parquet.kept_types import misfits_among, schema_beside
from podreduce.io.formats.parquet.reader import schema_of
from podreduce.io.formats.parquet.rewriting import rewrite, rows_of_part
from podreduce.io.formats.parquet.writer import is_same_schema
from podreduce.io.outputs.folder import contents_of, require_free
from podreduce.io.outputs.lease import leases_on
from podreduce.io.outputs.publishing import Intent, publish
from podreduce.io.outputs.reading import open_part
from podreduce.io.outputs.tables import KeptColumns
from podreduce.io.summary import Summary, read_summary
from podreduce.spec.task_spec import OutputSpec
from podreduce.storage import Pending, Router, Store, temporary_stamp


def copy_outputs(
    remote: Store, sources: Mapping[str, str], targets: Mapping[str, OutputSpec]
) -> Summary:
    """Copies each output from its folder in `sources` to its place in `targets`, by name.

    The local folders change only once every part is there, and the main output's changes last.
    """
    store, names = Router(), sorted(targets, reverse=True)
    summaries = {name: read_summary(remote, sources[name]) for name in names}
    job, uid = summaries[names[-1]].job, summaries[names[-1]].uid
    found = {name: require_free(store, targets, name, uid).uid for name in names}
    # The leases come first, so that the parts which a table keeps stay as they are meanwhile.
    folders = [target.path for target in targets.values()]
    with leases_on(store, folders, job, uid) as leases, ExitStack() as pending:
        *others, last = (
            _fetched(remote, sources[name], summaries[name], targets[name], found[name], pending)
            for name in names
        )
        outputs = last.summary.outputs | {name: targets[name].path for name in names if name}
        intent = replace(last, named=others, summary=replace(last.summary, outputs=outputs))
        return publish(store, leases, intent, False, lambda: None)


def _fetched(
    remote: Store,
    source: str,
    summary: Summary,
    target: OutputSpec,
    replaces: str | None,
    pending: ExitStack,
) -> Intent:
    store, keeps = Router(), target.overwrite_partitions
    store.sweep(target.path)
    is_table = keeps and target.format == "parquet" and not summary.is_empty
    schema = _schema_in_table(remote, source, summary.parts, target) if is_table else None

    def copy(part: str) -> Pending:
        upload = store.begin_upload(f"{target.path}/{part}", temporary_stamp())
        pending.callback(store.abort, upload.pending)
        if schema:
            with open_part(remote, f"{source}/{part}").open() as file:
                rewrite(file, deserialized(schema), upload.write)
        else:
            for chunk in remote.stream(f"{source}/{part}"):
                upload.write(chunk)
        store.sync_upload(finished := upload.finish())
        return finished

    return Intent(
        folder=target.path,
        overwrite=bool(target.overwrite or keeps or replaces == summary.uid),
        replaces=replaces,
        summary=summary,
        uploads=dict(enumerate(overlapped(copy, summary.parts))),
        partitioning=(target.partition_by, target.format) if keeps else None,
    )


def _schema_in_table(
    remote: Store, source: str, parts: list[str], target: OutputSpec
) -> bytes | None:
    """The job never saw the local table. None if its parts agree with that as they are."""
    if not parts:
        return None
    store, replaced = Router(), set(map(posixpath.dirname, parts))
    kept = KeptColumns.beside(store, contents_of(store, target.path), target.partition_by, replaced)
    own = schema_of(open_part(remote, f"{source}/{parts[0]}"))
    rows = (
        batch for part in parts for batch in rows_of_part(open_part(remote, f"{source}/{part}"))
    )
    if misfits := misfits_among(rows, deserialized(own), deserialized(kept.schema)):
        raise kept.refusal(own, [field.name for field in misfits])
    schema = schema_beside(own, kept.schema)
    return None if is_same_schema(schema, own) else schema
