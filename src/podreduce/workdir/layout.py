"""Where a job keeps its working data. An attempt writes only names that hold its own UID."""

import uuid
from typing import NamedTuple


class ReceiptName(NamedTuple):
    task: int
    epoch: int
    uid: str

    @classmethod
    def of(cls, url: str) -> "ReceiptName":
        task, epoch, uid, _ = url.rpartition("/")[2].split(".")
        return cls(int(task), int(epoch), uid)


class Scratch:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        # Kept until the job is deleted.
        self.history = f"{folder}/history"
        self.logs = f"{folder}/logs"
        # Removed once it has succeeded.
        self.work = f"{folder}/work"
        self.schemas = f"{self.work}/schemas"
        self.probe = f"{self.work}/probe"
        self.uploads = f"{self.work}/uploads"
        self.manifests = f"{self.work}/manifests"
        self.commit_notice = f"{self.work}/commit.json"
        self.intents = f"{self.work}/intents"

    def attempt_record(self, uid: str) -> str:
        return f"{self.history}/{uid}.json"

    def log(self, uid: str) -> str:
        return f"{self.logs}/{uid}.log"

    def archive(self, plan: str) -> str:
        return f"{self.work}/plans/{plan}/code.zip"

    def inline_input(self, plan: str, position: int) -> str:
        return f"{self.work}/plans/{plan}/input-{position}"

    def manifest(self, uid: str) -> str:
        return f"{self.manifests}/{uid}.json"

    def manifest_entries(self, uid: str) -> str:
        return f"{self.manifests}/{uid}.entries"

    # Results are filed under the manifest that their attempt read, so a seal meets no others.

    def receipts(self, manifest: str) -> str:
        return f"{self.work}/receipts/{manifest}"

    def receipt(self, manifest: str, name: ReceiptName) -> str:
        return f"{self.receipts(manifest)}/{name.task}.{name.epoch}.{name.uid}.json"

    def outputs(self, manifest: str) -> str:
        return f"{self.work}/data/{manifest}"

    def output(self, manifest: str, uid: str) -> str:
        return f"{self.outputs(manifest)}/{uid}"

    def chosen_files(self, manifest: str) -> str:
        return f"{self.manifests}/{manifest}.files"

    def sample(self, uid: str) -> str:
        return f"{self.work}/samples/{uid}.json"

    def new_upload_record(self) -> str:
        return f"{self.uploads}/{uuid.uuid4().hex}.json"

    def intent(self, epoch: int) -> str:
        return f"{self.intents}/{epoch:09}.json"
