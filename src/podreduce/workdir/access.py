"""The working folder as one attempt uses it."""

from contextlib import AbstractContextManager

from podreduce.spec.protocol import Assignment
from podreduce.storage import Pending, Store, Writer
from podreduce.storage.documents import Document, save
from podreduce.workdir.layout import Scratch


class UploadRecord(Document, frozen=True, kw_only=True):
    upload: Pending


class Workdir:
    def __init__(self, store: Store, assignment: Assignment, uid: str) -> None:
        self.store = store
        self.assignment = assignment
        self.uid = uid
        self.scratch = Scratch(assignment.scratch)

    def create(self, url: str) -> AbstractContextManager[Writer]:
        return self.store.create(url, self.record_upload)

    def record_upload(self, upload: Pending) -> None:
        """Lets the cleanup abort the upload, whatever becomes of this attempt."""
        save(self.store, self.scratch.new_upload_record(), UploadRecord(upload=upload))
