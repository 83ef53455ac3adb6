"""Each behaviour of S3 that jobs rely on, tried in a folder of its own."""

import os
from collections.abc import Iterator
from contextlib import suppress

from podreduce.cli.doctor.checks import CheckFailed, CheckResult, check, require
from podreduce.errors import Changed, JobError, NotFound, StoreError
from podreduce.storage import Pending, Store
from podreduce.storage.base import PART_BYTES

_RIGHTS = "Check the keys, the endpoint and the bucket, and grant what docs/security.md lists."
_UNSAFE_STORE = (
    "podreduce cannot commit safely here. Use another store for outputs, or report this one."
)


def check_store(store: Store, parent: str) -> Iterator[CheckResult]:
    trial = _Trial(store, f"{parent}/doctor-{os.urandom(6).hex()}")
    yield (
        first := check(
            f"Objects can be written and read in {parent}", _RIGHTS, trial.write_and_read
        )
    )
    if first.problem:
        return
    try:
        yield check("A listing shows what was just written", _UNSAFE_STORE, trial.list_at_once)
        yield check("A read of a changed object is refused", _UNSAFE_STORE, trial.read_changed)
        yield (
            pending := check(
                "An upload stays hidden, and its parts are listed", _RIGHTS, trial.begin
            )
        )
        if not pending.problem:
            yield check(
                "An upload can be completed, twice, and keeps its stamp",
                _UNSAFE_STORE,
                trial.complete,
            )
            yield check("An empty file can be committed", _UNSAFE_STORE, trial.commit_empty)
            yield check("An upload can be aborted", _RIGHTS, trial.abort)
    finally:
        removal = check("Objects can be deleted", _RIGHTS, trial.remove)
    yield removal


class _Trial:
    def __init__(self, store: Store, folder: str) -> None:
        self._store = store
        self._folder = folder
        self._object = f"{folder}/deep/a b+é=1"
        self._uploads: list[Pending] = []

    def write_and_read(self) -> None:
        self._store.put(self._object, b"0123456789")
        require(self._store.get(self._object, 2, 5) == b"234", "a range gave other bytes")

    def list_at_once(self) -> None:
        listed = list(self._store.list(self._folder))
        require(listed == [self._store.stat(self._object)], f"the listing gave {listed}")

    def read_changed(self) -> None:
        before = self._store.stat(self._object)
        self._store.put(self._object, b"9876543210")
        with suppress(Changed):
            list(self._store.stream(self._object, etag=before.etag if before else None))
            raise CheckFailed("the new bytes came under the old ETag")

    def begin(self) -> None:
        upload = self._upload("part", PART_BYTES + 1)
        require(self._store.stat(upload.url) is None, "it was visible before it was completed")
        require(self._store.is_pending(upload), "its parts were not listed with their sizes")

    def complete(self) -> None:
        try:
            for _ in range(2):
                self._store.complete(self._uploads[0])
        except NotFound:
            raise CheckFailed("the object lacks the metadata that its upload began with") from None

    def commit_empty(self) -> None:
        self._store.complete(upload := self._upload("empty", 0))
        require(self._store.is_completed(upload), "it has no stamp, or it is not empty")

    def abort(self) -> None:
        self._store.abort(upload := self._upload("aborted", 1))
        require(not self._store.is_pending(upload), "it is still pending")

    def remove(self) -> None:
        for upload in self._uploads:
            with suppress(StoreError, JobError):  # `abort` has reported it
                self._store.abort(upload)
        self._store.delete([self._object, *(upload.url for upload in self._uploads)])
        self._store.prune(self._folder)
        require(not any(self._store.list(self._folder)), f"{self._folder} is not empty")

    def _upload(self, name: str, size: int) -> Pending:
        upload = self._store.begin_upload(f"{self._folder}/{name}", "doctor")
        self._uploads.append(upload.pending)
        upload.write(bytes(size))
        self._uploads[-1] = upload.finish()
        return self._uploads[-1]
