"""Making a job's parts visible and writing `_SUCCESS`, copying no byte."""

from collections.abc import Callable

from podreduce.concurrency import overlapped
from podreduce.errors import JobError, OutputLost
from podreduce.outputs.folder import Contents, contents_of, require_replaceable
from podreduce.outputs.lease import Lease
from podreduce.outputs.success import SUCCESS, Summary
from podreduce.store import NotFound, Pending, Store
from podreduce.store.documents import Document, save


class Intent(Document, frozen=True, kw_only=True):
    """All that a commit will do. Once it is stored, every later attempt does just this."""

    folder: str
    overwrite: bool
    replaces: str | None
    summary: Summary
    uploads: dict[int, Pending]  # by task
    empty_part: bytes = b""  # for the other parts: a Parquet file with the settled schema


def publish(
    store: Store, lease: Lease, intent: Intent, resumed: bool, on_ready: Callable[[], None]
) -> Summary:
    contents = contents_of(store, intent.folder)
    if contents.summary and contents.summary.uid == intent.summary.uid:
        return contents.summary
    _require_no_rival_won(contents, intent)
    require_replaceable(
        contents, intent.overwrite or resumed, interrupted=resumed or lease.follows_a_dead_lease
    )
    _require_uploads(store, intent)
    on_ready()

    lease.begin_changes()
    if SUCCESS in contents.files:
        store.sync(intent.folder)  # the new parts are safe before the old output is given up
        store.delete([f"{intent.folder}/{SUCCESS}"])
        store.sync(intent.folder)
    list(
        overlapped(lambda task: _place_part(store, intent, task), range(len(intent.summary.parts)))
    )
    surplus = set(contents.files) - {SUCCESS, *intent.summary.parts}
    store.delete([f"{intent.folder}/{name}" for name in sorted(surplus)])
    save(store, f"{intent.folder}/{SUCCESS}", intent.summary, durably=True)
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
