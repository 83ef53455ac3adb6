"""The commit task: make the parts visible and write `_SUCCESS`, copying no byte."""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from podreduce.errors import JobError
from podreduce.formats import empty_part, settle_schema
from podreduce.model.result import Result
from podreduce.spec.protocol import Report
from podreduce.store import NotFound, Pending, Store
from podreduce.tasks import output, receipts
from podreduce.tasks.claim import Claim
from podreduce.tasks.context import Context
from podreduce.tasks.documents import Document, load, overlapped, save
from podreduce.tasks.endings import OutputLost
from podreduce.tasks.manifest import read_manifest
from podreduce.tasks.output import SUCCESS, Contents, Summary
from podreduce.tasks.tally import Tally


class Intent(Document, frozen=True, kw_only=True):
    """All that a commit will do. Once it is stored, every later attempt does just this."""

    folder: str
    overwrite: bool
    replaces: str | None
    summary: Summary
    uploads: dict[int, Pending]  # by task
    empty_part: bytes = b""  # for the other parts: a Parquet file with the settled schema


class _Notice(Document, frozen=True, kw_only=True):
    """Tells a purge that a commit may be under way, and where."""

    folder: str


def run(context: Context) -> Report:
    store, url = context.store, context.scratch.intent(context.assignment.epoch)
    folder = read_manifest(context).plan.output.path
    save(store, context.scratch.commit_notice, _Notice(folder=folder))
    with _claimed(context, folder) as claim:
        stored = stored_intents(context)  # only now: an earlier attempt may have been at work
        intent = load(store, url, Intent) if url in stored else _draw_up(context)
        summary = _publish(store, claim, intent, bool(stored), lambda: save(store, url, intent))
    return Report(counters=summary.counters)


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
        _claimed(context, load(store, scratch.commit_notice, _Notice).folder) as claim,
    ):
        if stored := stored_intents(context):
            _publish(store, claim, load(store, stored[-1], Intent), True, lambda: None)


def stored_intents(context: Context) -> list[str]:
    return [entry.url for entry in context.store.list(context.scratch.intents)]


def copy_output(store: Store, source: str, target: str, overwrite: bool) -> Result:
    """Copy a finished output to a local folder, which changes only once every part is there."""
    summary = output.read_summary(store, source)
    replaces = output.require_free(store, target, overwrite)
    uploads = [store.begin_upload(f"{target}/{name}", summary.uid) for name in summary.parts]

    def copy(task: int) -> Pending:
        for chunk in store.stream(f"{source}/{summary.parts[task]}"):
            uploads[task].write(chunk)
        return uploads[task].finish()

    try:
        copied = dict(enumerate(overlapped(copy, range(len(uploads)))))
        intent = Intent(
            folder=target, overwrite=overwrite, replaces=replaces, summary=summary, uploads=copied
        )
        with Claim(store, target, summary.job) as claim:
            _publish(store, claim, intent, False, lambda: None)
    finally:
        for upload in uploads:
            store.abort(upload.pending)
    return output.read_result(store, target)


def _draw_up(context: Context) -> Intent:
    manifest, tally = read_manifest(context), Tally()
    wanted = manifest.plan.output
    made = [(r.part, r.schema) for r in receipts.gather(context, manifest, tally) if r.part]
    schema = settle_schema(schema for _, schema in made)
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
def _claimed(context: Context, folder: str) -> Iterator[Claim]:
    with Claim(context.store, folder, context.assignment.job) as claim:
        unguarded, context.guard = context.guard, claim.check
        try:
            yield claim
        finally:
            context.guard = unguarded


def _publish(
    store: Store, claim: Claim, intent: Intent, resumed: bool, on_ready: Callable[[], None]
) -> Summary:
    contents = output.inspect(store, intent.folder)
    if contents.summary and contents.summary.uid == intent.summary.uid:
        return contents.summary
    _require_no_rival_won(contents, intent)
    output.require_replaceable(
        contents, intent.overwrite or resumed, interrupted=resumed or claim.follows_a_dead_claim
    )
    _require_uploads(store, intent)
    on_ready()

    claim.begin_changes()
    if SUCCESS in contents.files:
        store.delete([f"{intent.folder}/{SUCCESS}"])
    list(
        overlapped(lambda task: _place_part(store, intent, task), range(len(intent.summary.parts)))
    )
    surplus = set(contents.files) - {SUCCESS, *intent.summary.parts}
    store.delete([f"{intent.folder}/{name}" for name in sorted(surplus)])
    save(store, f"{intent.folder}/{SUCCESS}", intent.summary)
    return intent.summary


def _require_no_rival_won(contents: Contents, intent: Intent) -> None:
    if contents.summary and contents.summary.uid != intent.replaces:
        raise JobError(
            "OutputExists",
            f"Another job ({contents.summary.job}) wrote to {intent.folder} while this one ran. "
            "Its output is untouched.",
        )


def _require_uploads(store: Store, intent: Intent) -> None:
    found = overlapped(
        lambda upload: store.is_pending(upload) or store.is_completed(upload),
        intent.uploads.values(),
    )
    if lost := [task for task, there in zip(intent.uploads, found, strict=True) if not there]:
        raise OutputLost(f"The pending upload of {intent.summary.parts[lost[0]]} is gone", lost)


def _place_part(store: Store, intent: Intent, task: int) -> None:
    name = intent.summary.parts[task]
    if task not in intent.uploads:
        store.put(f"{intent.folder}/{name}", intent.empty_part)
        return
    try:
        store.complete(intent.uploads[task])
    except NotFound:
        raise OutputLost(f"The pending upload of {name} is gone", [task]) from None
