"""Where a job keeps its working data. An attempt writes only names that hold its own UID."""

import uuid
from typing import NamedTuple
from zlib import crc32

_MOST_UNDER_ONE_PREFIX = 64


class ReceiptName(NamedTuple):
    """What the name of a receipt's file says about its attempt."""

    task: int
    epoch: int
    uid: str

    @classmethod
    def of(cls, url: str) -> "ReceiptName":
        task, epoch, uid, _ = url.rpartition("/")[2].split(".")
        return cls(int(task), int(epoch), uid)


def output_name(uid: str, tasks: int) -> str:
    """S3 limits the requests to each prefix, so a large stage's outputs go under 16 of them."""
    return f"{crc32(uid.encode()) % 16:x}/{uid}" if tasks > _MOST_UNDER_ONE_PREFIX else uid


def is_absolute(name: str) -> bool:
    return name.startswith(("/", "s3://"))


def file_in(folder: str, name: str) -> str:
    """`name` is from `output_name`. A file in the cache is named by its whole URL."""
    return name if is_absolute(name) else f"{folder}/{name}"


class Scratch:
    """The URLs of all that is in one job's working folder."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        # Kept until the job is deleted.
        self.history = f"{folder}/history"
        self.logs = f"{folder}/logs"
        self.revisions = f"{folder}/revisions"  # fixed code, as `resume` uploads it
        self.code = f"{folder}/code"  # a local run's, as it was given
        self.outcome = f"{folder}/outcome.json"  # its `_SUCCESS`, with the skipped records in full
        # Removed once it has succeeded.
        self.work = f"{folder}/work"
        self.schemas = f"{self.work}/schemas"
        self.probe = f"{self.work}/probe"
        self.rate_claims = f"{self.work}/rate"
        self.journals = f"{self.work}/journals"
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

    def packages(self, plan: str) -> str:
        return f"{self.work}/plans/{plan}/packages.zip"

    def fingerprints(self, plan: str) -> str:
        return f"{self.work}/plans/{plan}/fingerprints.json"

    def frozen_code(self, plan: str) -> str:
        return f"{self.work}/plans/{plan}/code.json"

    def spec(self, plan: str) -> str:
        return f"{self.work}/plans/{plan}/spec.json"

    def shards(self, plan: str, step: int, edge: int) -> str:
        return f"{self.work}/plans/{plan}/shards-{step}-{edge}.jsonl"

    def inline_input(self, plan: str, position: int) -> str:
        return f"{self.work}/plans/{plan}/input-{position}"

    def manifest(self, uid: str) -> str:
        return f"{self.manifests}/{uid}.json"

    def manifest_entries(self, uid: str) -> str:
        return f"{self.manifests}/{uid}.entries"

    def slots(self, uid: str) -> str:
        return f"{self.manifests}/{uid}.slots"

    def reused(self, uid: str) -> str:
        return f"{self.manifests}/{uid}.reused"

    def stage_results(self, seal: str) -> str:
        return f"{self.manifests}/{seal}.results"

    def chosen_files(self, seal: str) -> str:
        return f"{self.manifests}/{seal}.files"

    # What tasks make is filed under their stage's UID, so a seal meets nothing of other stages.

    def receipts(self, stage: str) -> str:
        return f"{self.work}/receipts/{stage}"

    def receipt(self, stage: str, name: ReceiptName) -> str:
        return f"{self.receipts(stage)}/{name.task}.{name.epoch}.{name.uid}.json"

    def results(self, stage: str) -> str:
        return f"{self.work}/data/{stage}"

    def result(self, stage: str, result: str) -> str:
        return f"{self.results(stage)}/{result}"

    def result_file(self, stage: str, result: str, name: str) -> str:
        return file_in(self.result(stage, result), name)

    def claims(self, stage: str, epoch: int, task: int) -> str:
        return f"{self.work}/claims/{stage}/{epoch}-{task}"

    def follow_up(self, stage: str) -> str:
        return f"{self.work}/claims/{stage}/follow-up"

    def uses(self, digest: str) -> str:
        """Attempts that have read the same write the same bytes here."""
        return f"{self.work}/uses/{digest}"

    def new_pack(self) -> str:
        return f"{self.work}/packs/{uuid.uuid4().hex}"

    def new_etags(self) -> str:
        return f"{self.work}/etags/{uuid.uuid4().hex}"

    def new_upload_record(self) -> str:
        return f"{self.uploads}/{uuid.uuid4().hex}.json"

    def settled(self, epoch: int) -> str:
        return f"{self.schemas}/{epoch:09}.json"

    def intent(self, epoch: int) -> str:
        return f"{self.intents}/{epoch:09}.json"
