"""What every attempt has to work with: the store, the job's working folder and its own disk."""

import posixpath
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from podreduce.common.progress import Progress
from podreduce.spec.protocol import Assignment
from podreduce.storage import Pending, Router, Upload, Writer
from podreduce.storage.documents import Document, save
from podreduce.storage.etags import without_etags
from podreduce.workdir.layout import Scratch
from podreduce.workdir.upload_cache import UploadCache, upload_cache_folder


class UploadRecord(Document, frozen=True, kw_only=True):
    """A note of an unfinished upload, so that the cleanup can abort it."""

    upload: Pending


class LocalFolders(NamedTuple):
    """An attempt's folders on the disk of its own machine. They are removed when it ends."""

    root: Path
    code: Path  # users' code runs in it
    packages: Path  # exists only if the job has requirements
    spills: Path

    @classmethod
    def made_in(cls, root: Path) -> Self:
        folders = cls(root, root / "code", root / "packages", root / "spills")
        folders.code.mkdir(parents=True)
        folders.spills.mkdir()
        return folders


@dataclass(frozen=True)
class Workdir:
    """One attempt's access to the job's working data. `uid` is the attempt's own."""

    store: Router
    assignment: Assignment
    uid: str
    local: LocalFolders
    progress: Progress

    @cached_property
    def scratch(self) -> Scratch:
        return Scratch(self.assignment.scratch)

    def upload_cache(self) -> UploadCache:
        root = posixpath.dirname(self.scratch.folder)
        return UploadCache(self.store, upload_cache_folder(root, self.assignment.namespace))

    def create(self, url: str) -> AbstractContextManager[Writer]:
        return self.store.create(url, self.record_upload)

    def record_upload(self, upload: Pending) -> None:
        """Lets the cleanup abort the upload, whatever becomes of this attempt."""
        save(self.store, self.scratch.new_upload_record(), UploadRecord(upload=upload))

    def finish_upload(self, upload: Upload) -> Pending:
        """Finishes a part of an output, and returns what the commit needs to complete it."""
        return without_etags(self.store, upload.finish(), self.scratch.new_etags())
