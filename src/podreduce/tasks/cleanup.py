"""The cleanup task. It touches only what its own job recorded, and never the output."""

from contextlib import suppress

from podreduce.spec.protocol import Report
from podreduce.store import NotFound, Store
from podreduce.tasks import commit
from podreduce.tasks.context import Context, UploadRecord
from podreduce.tasks.documents import Unreadable, load, overlapped
from podreduce.tasks.layout import Scratch


def run(context: Context) -> Report:
    store, assignment = context.store, context.assignment
    if assignment.purge:
        commit.settle(context)
    # First, since nothing may follow an intent whose uploads are being aborted.
    store.delete(commit.stored_intents(context))
    abort_uploads(store, context.scratch)
    remove_folder(store, context.scratch.folder if assignment.purge else context.scratch.work)
    if assignment.purge and assignment.staged:
        remove_folder(store, assignment.staged)
    return Report()


def abort_uploads(store: Store, scratch: Scratch) -> None:
    def abort(url: str) -> None:
        with suppress(NotFound, Unreadable):
            store.abort(load(store, url, UploadRecord).upload)

    list(overlapped(abort, [entry.url for entry in store.list(scratch.uploads)]))


def remove_folder(store: Store, folder: str) -> None:
    store.delete([entry.url for entry in store.list(folder)])
    store.prune(folder)
