"""One store for every URL."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from os import environ
from typing import TYPE_CHECKING, NamedTuple

from podreduce.common import tracer
from podreduce.common.urls import hub_path, is_hub, is_read_only, is_remote, is_web, shown_url
from podreduce.errors import JobError, NotFound, storage_error
from podreduce.storage.backoff import RetryPolicy
from podreduce.storage.base import Entry, Pending, Store, Upload
from podreduce.storage.etags import with_etags
from podreduce.storage.folder import FolderStore
from podreduce.storage.network import network_settings
from podreduce.storage.versions import WebVersion

if TYPE_CHECKING:
    from podreduce.storage.s3.store import S3Store
    from podreduce.storage.web.client import WebClient
    from podreduce.storage.web.files import WebFiles
    from podreduce.storage.web.hub import Hub


class _Web(NamedTuple):
    client: "WebClient"
    files: "WebFiles"
    hub: "Hub"


class Router(Store):
    """Sends each call to S3, the web or the local disk, and imports S3's client only if needed.

    `on_activity` runs before every try of a request and for every chunk read.
    `retry_timeout` is how many seconds a call keeps trying. With
    `outwaits_limits`, it tries for longer if a server only asks it to slow down.

    `settings` say where S3 is. `identity` says who we are and where our token goes, if that
    comes from elsewhere.
    """

    def __init__(
        self,
        settings: Mapping[str, str] = environ,
        *,
        identity: Mapping[str, str] | None = None,
        remote_only: bool = False,
        on_activity: Callable[[], None] = lambda: None,
        retry_timeout: float = 120,
        outwaits_limits: bool = False,
    ) -> None:
        self._settings = settings
        self._identity = settings if identity is None else identity
        self._remote_only = remote_only
        self._hooks = [on_activity]
        self._retry_policy = RetryPolicy(retry_timeout, self._run_hooks, outwaits_limits)
        self._folder = FolderStore(self._run_hooks)
        self._s3: dict[bool, S3Store] = {}  # by whether it is for the public buckets
        self._public = settings.get("PODREDUCE_PUBLIC_BUCKETS", "").replace(",", " ").split()
        self._on_the_web: _Web | None = None
        self._lock = threading.Lock()

    def _run_hooks(self) -> None:
        for hook in self._hooks:
            hook()

    @contextmanager
    def guarded_by(self, checks: Iterable[Callable[[], None]]) -> Iterator[None]:
        """Inside it, the checks run before every request, and forbid it by raising."""
        unguarded, self._hooks = self._hooks, [*self._hooks, *checks]
        try:
            yield
        finally:
            self._hooks = unguarded

    @property
    def requests(self) -> int:
        """How many S3 requests were sent, retries included."""
        return sum(store.requests for store in self._s3.values())

    def warm_up(self, url: str) -> None:
        """Loads the modules, addresses and CAs for that URL, so that forked processes have them.

        It sends nothing. A wrong setting is reported by the first real request.
        """
        with suppress(JobError):
            self._for(url)

    def _web(self) -> "_Web":
        with self._lock, tracer.paused:
            if self._on_the_web is None:
                from podreduce.storage.web.client import WebClient
                from podreduce.storage.web.files import WebFiles
                from podreduce.storage.web.hub import Hub

                client = WebClient(self._retry_policy)
                self._on_the_web = _Web(client, WebFiles(client), Hub(client))
            return self._on_the_web

    def _for_reading(self, url: str) -> "Store | Hub":
        if not is_hub(url):
            return self._for(url)
        try:
            hub_path(url)
        except ValueError as error:
            raise storage_error(str(error)) from None
        return self._web().hub

    def _for(self, url: str) -> Store:
        if is_read_only(url):
            raise storage_error(f"{shown_url(url)} is on a web server, so it can only be an input")
        if not is_remote(url):
            if self._remote_only:
                raise JobError("StorageError", f"A job on a cluster names the local path {url}")
            return self._folder
        is_public = url.split("/")[2] in self._public
        with self._lock, tracer.paused:
            if is_public not in self._s3:
                self._s3[is_public] = self._connect(is_public)
            return self._s3[is_public]

    def _connect(self, is_public: bool) -> "S3Store":
        from podreduce.storage.s3.settings import S3Settings
        from podreduce.storage.s3.store import S3Store

        if not is_public:
            return S3Store(self._settings, self._identity, self._retry_policy)
        # Public buckets are Amazon's by default. Only the way there is that of the job's own store.
        settings = network_settings(S3Settings(self._settings).values)
        settings["AWS_ENDPOINT_URL"] = self._settings.get("PODREDUCE_PUBLIC_ENDPOINT_URL", "")
        return S3Store(settings, None, self._retry_policy)

    def list(self, folder: str, prefix: str = "") -> Iterator[Entry]:
        return self._for_reading(folder).list(folder, prefix)

    def walk(self, folder: str) -> Iterator[Entry]:
        return self._for(folder).walk(folder)

    def list_level(self, folder: str) -> tuple[Sequence[Entry], Sequence[str]]:
        return self._for_reading(folder).list_level(folder)

    def stat(self, url: str) -> Entry | None:
        return (self._web().files if is_web(url) else self._for_reading(url)).stat(url)

    def pin(self, root: str, commit: str) -> None:
        """Reads a dataset on Hugging Face at that commit, whatever its branch says now."""
        self._web().hub.pin(root, commit)

    def expect(self, url: str) -> None:
        self._web().client.expect(url)

    def stream(
        self, url: str, start: int = 0, end: int | None = None, etag: str | None = None
    ) -> Generator[bytes, None, None]:
        if is_web(url):
            return self._web().files.stream(
                url, start, end, WebVersion.parse(etag) if etag else None
            )
        return self._for_reading(url).stream(url, start, end, etag)

    def put(self, url: str, data: bytes) -> None:
        self._for(url).put(url, data)

    def copy(self, source: str, url: str) -> None:
        if (store := self._for(url)) is self._for(source):
            store.copy(source, url)
        else:
            super().copy(source, url)

    def put_durably(self, url: str, data: bytes) -> None:
        self._for(url).put_durably(url, data)

    def put_many(self, folder: str, batches: Iterable[Mapping[str, bytes]]) -> None:
        self._for(folder).put_many(folder, batches)

    def sync(self, folders: Sequence[str]) -> None:
        self._for(folders[0]).sync(folders)

    def sync_upload(self, upload: Pending) -> None:
        self._for(upload.url).sync_upload(upload)

    def delete(self, urls: Sequence[str]) -> None:
        for _, alike in groupby(urls, is_remote):
            batch = list(alike)
            self._for(batch[0]).delete(batch)

    def prune(self, folder: str) -> None:
        self._for(folder).prune(folder)

    def sweep(self, folder: str) -> None:
        self._for(folder).sweep(folder)

    def begin_upload(self, url: str, stamp: str) -> Upload:
        return self._for(url).begin_upload(url, stamp)

    def is_pending(self, upload: Pending) -> bool:
        whole = with_etags(self, upload)
        return whole is not None and self._for(upload.url).is_pending(whole)

    def is_completed(self, upload: Pending) -> bool:
        return self._for(upload.url).is_completed(upload)

    def complete(self, upload: Pending) -> None:
        if whole := with_etags(self, upload):
            self._for(upload.url).complete(whole)
        elif not self.is_completed(upload):
            raise NotFound(f"{upload.etags_url} is missing or damaged")

    def abort(self, upload: Pending) -> None:
        self._for(upload.url).abort(upload)
