"""Installed packages and uploaded files, kept for a week so that later jobs need not make them.

An object's name is its digest and its time of expiry. No job reads one in place: each takes a copy,
so removing any of them at any time costs only work.
"""

import os
import posixpath
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from podreduce.common.urls import is_s3
from podreduce.errors import JobError
from podreduce.storage import NotFound, Store
from podreduce.storage.base import MOST_COPIED_BYTES

UPLOAD_CACHE_BYTES = MOST_COPIED_BYTES  # in one folder, all together

_CACHED_SECONDS = 7 * 24 * 3600
_NAME = re.compile(r"v1-([0-9a-f]{64})\.(\d+)")


class _Item(NamedTuple):
    until: int
    digest: str
    url: str
    size: int


def upload_cache_folder(scratch_root: str, namespace: str) -> str:
    """Each namespace has its own. A local run has none, and uses the user's cache folder."""
    if namespace and is_s3(scratch_root):
        return f"{scratch_root}/kept/{namespace}"
    return f"{os.getenv('XDG_CACHE_HOME') or os.path.expanduser('~/.cache')}/podreduce/packages"


class UploadCache:
    """A folder of uploads and installed packages, each named by its digest."""

    def __init__(self, store: Store, folder: str) -> None:
        self._store, self._folder, self._now = store, folder, int(time.time())
        self._items: list[_Item] = []
        with suppress(JobError):  # a job may lack the right to look there
            self._items = sorted(
                _Item(int(name[2]), name[1], entry.url, entry.size)
                for entry in store.list(folder)
                if (name := _NAME.fullmatch(entry.url.removeprefix(f"{folder}/")))
            )
        self._fresh = {item.digest: item.url for item in self._items if item.until > self._now}

    def __contains__(self, digest: str) -> bool:
        return digest in self._fresh

    def url_of(self, digest: str) -> str:
        """Where it is, or where to put it."""
        name = f"v1-{digest}.{self._now + _CACHED_SECONDS}"
        return self._fresh.get(digest) or posixpath.join(self._folder, name)

    def copy(self, digest: str, url: str) -> bool:
        """False if it is gone, or the store will not copy it."""
        with suppress(NotFound, JobError):
            self._store.copy(self.url_of(digest), url)
            return True
        return False

    def make_room(self, size: int = 0, needed: Iterable[str] = ()) -> None:
        """Removes what has expired, and then the oldest, until `size` more bytes fit."""
        spared, unwanted = set(map(self.url_of, needed)), []
        total = size + sum(item.size for item in self._items)
        for item in self._items:
            if item.url not in spared and (item.until <= self._now or total > UPLOAD_CACHE_BYTES):
                unwanted.append(item.url)
                total -= item.size
        with suppress(JobError):
            self._store.delete(unwanted)
