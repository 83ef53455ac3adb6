"""Removing working data, with the uploads that it recorded."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from podreduce.common.concurrency import overlapped
from podreduce.storage import NotFound, Pending, Store
from podreduce.storage.documents import Unreadable, load
from podreduce.workdir.access import UploadRecord
from podreduce.workdir.layout import ReceiptName, Scratch
from podreduce.workdir.stages import StageUids

_DELETED_AT_ONCE = 10_000


def recorded_uploads(store: Store, scratch: Scratch) -> Iterator[Pending]:
    def read(url: str) -> Pending | None:
        with suppress(NotFound, Unreadable):
            return load(store, url, UploadRecord).upload
        return None

    return filter(None, overlapped(read, (entry.url for entry in store.walk(scratch.uploads))))


def abort_uploads(store: Store, scratch: Scratch) -> None:
    deque(overlapped(store.abort, recorded_uploads(store, scratch)), maxlen=0)


def remove_scratch(store: Store, scratch: Scratch) -> None:
    """A local run's record goes last, so that the next run finishes this if it is cut short."""
    abort_uploads(store, scratch)
    remove_folder(store, scratch.work)
    store.delete([entry.url for entry in store.list(scratch.folder)])  # in order of name
    store.prune(scratch.folder)


def remove_folder(store: Store, folder: str) -> None:
    entries = store.walk(folder)
    while urls := [entry.url for entry in islice(entries, _DELETED_AT_ONCE)]:
        store.delete(urls)
    store.prune(folder)


def forget(store: Store, scratch: Scratch, stages: Sequence[StageUids], latest_seal: str) -> None:
    """Removes all that these stages have left, except the attempts that failed or printed.

    The latest seal's record has the job's totals. It is among them if it has reused many rounds.
    """
    if not stages:
        return
    logs = {entry.url for entry in store.list(scratch.logs)}
    for uid, seal in stages:
        attempts = [ReceiptName.of(each.url).uid for each in store.list(scratch.receipts(uid))]
        silent = [each for each in (*attempts, seal) if scratch.log(each) not in logs]
        silent = [each for each in silent if each != latest_seal]
        documents = [scratch.manifest(uid), scratch.manifest_entries(uid)]
        documents += [scratch.slots(uid), scratch.reused(uid)]
        documents += [scratch.stage_results(seal), scratch.chosen_files(seal)]
        store.delete([*map(scratch.attempt_record, silent), *documents])
        remove_folder(store, scratch.results(uid))
        remove_folder(store, scratch.receipts(uid))
