"""Removing working data, with the uploads that it recorded."""

from contextlib import suppress

from podreduce.concurrency import overlapped
from podreduce.store import NotFound, Store
from podreduce.store.documents import Unreadable, load
from podreduce.workdir.access import UploadRecord
from podreduce.workdir.layout import Scratch


def abort_uploads(store: Store, scratch: Scratch) -> None:
    def abort(url: str) -> None:
        with suppress(NotFound, Unreadable):
            store.abort(load(store, url, UploadRecord).upload)

    list(overlapped(abort, [entry.url for entry in store.list(scratch.uploads)]))


def remove_folder(store: Store, folder: str) -> None:
    store.delete([entry.url for entry in store.list(folder)])
    store.prune(folder)
