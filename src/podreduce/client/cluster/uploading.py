"""Uploading local files to a store, several at a time.

Large files go through an upload cache in the store, in which they are named by their digest. A
later job that needs the same file gets a copy made inside the store, and uploads nothing.
"""

import hashlib
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress

from podreduce.errors import JobError
from podreduce.storage import Entry, Store
from podreduce.workdir.upload_cache import UPLOAD_CACHE_BYTES, UploadCache

OnUpload = Callable[[list[Entry]], None]
Copies = Mapping[str, Entry]  # by the URL that each file goes to

_AT_ONCE = 6
_SMALLEST_CACHED = 64 << 10  # below it, a copy in the store takes as long as an upload


def digest_of(local: Store, entry: Entry) -> str:
    digest = hashlib.sha256()
    for chunk in local.stream(entry.url, etag=entry.etag):
        digest.update(chunk)
    return digest.hexdigest()


class Uploader:
    """Copies files to a store in parallel, and stops them all at the first error."""

    def __init__(self, local: Store, store: Store) -> None:
        self._local, self._store = local, store
        self._stop = threading.Event()

    def send(self, copies: Copies) -> None:
        self._for_each(self._send, copies)

    def send_through_cache(
        self,
        copies: Copies,
        cache: UploadCache,
        digest: Callable[[Entry], str],
        on_upload: OnUpload,
    ) -> None:
        """Sends the files, taking large ones from the cache where it has them.

        A new large file is also copied by way of the cache, so that its ETag is the same in every
        job.
        """
        chosen, room = dict[str, Entry](), UPLOAD_CACHE_BYTES
        large = [entry for entry in copies.values() if entry.size >= _SMALLEST_CACHED]
        for entry in sorted(large, key=lambda entry: digest(entry) not in cache):
            if entry.size <= room and digest(entry) not in chosen:
                chosen[digest(entry)], room = entry, room - entry.size
        cached = {entry: digest(entry) for entry in large if digest(entry) in chosen}
        new = {cache.url_of(each): entry for each, entry in chosen.items() if each not in cache}
        on_upload([*new.values(), *(entry for entry in copies.values() if entry not in cached)])
        cache.make_room(sum(entry.size for entry in new.values()), chosen)

        def keep(url: str, entry: Entry) -> None:
            with suppress(JobError):  # we may lack the right to write there
                self._send(url, entry)

        def place(url: str, entry: Entry) -> None:
            if not (entry in cached and cache.copy(cached[entry], url)):
                self._send(url, entry)

        self._for_each(keep, new)
        self._for_each(place, copies)

    def _send(self, url: str, entry: Entry) -> None:
        with self._store.create(url) as writer:
            for chunk in self._local.stream(entry.url, etag=entry.etag):
                if self._stop.is_set():
                    raise CancelledError
                writer.write(chunk)

    def _for_each(self, act: Callable[[str, Entry], None], copies: Copies) -> None:
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            list(pool.map(act, copies, copies.values()))
        except BaseException:
            self._stop.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
