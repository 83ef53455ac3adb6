"""A receipt is the last thing that a map or reduce attempt writes. One per task is chosen."""

import time
from collections.abc import Iterator

from podreduce.concurrency import overlapped
from podreduce.errors import OutputLost, TooEarly
from podreduce.store import NotFound, Pending
from podreduce.store.documents import Document, Unreadable, load
from podreduce.workdir.access import Workdir
from podreduce.workdir.files import TaskFiles
from podreduce.workdir.layout import ReceiptName
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.tally import Tally, too_many_skips

_EARLY_SECONDS = 60
_POLL_SECONDS = 0.05


class Receipt(Document, frozen=True, kw_only=True):
    uid: str
    tally: Tally
    sizes: list[int] = []  # of each partition, or of the one run of pairs for the next step
    files: dict[str, TaskFiles] = {}  # by output; the main one's name is empty
    part: Pending | None = None  # 0.1.0 stored these two in place of `files`
    schema: bytes | None = None
    input_name: str | None = None
    key_kinds: list[str] = []


def gather(workdir: Workdir, manifest: Manifest, tally: Tally) -> Iterator[Receipt]:
    """Each task's receipt, in order, added to `tally` as it passes."""

    def fetch(name: ReceiptName) -> Receipt:
        try:
            receipt = load(
                workdir.store, workdir.scratch.receipt(workdir.manifest_uid, name), Receipt
            )
        except (NotFound, Unreadable) as error:
            raise OutputLost(str(error), [name.task]) from None
        if receipt.part:
            receipt.files[""] = TaskFiles(None, name.task, [receipt.part], receipt.schema)
        return receipt

    tally.add(manifest.tally)
    for receipt in overlapped(fetch, _await_receipts(workdir, manifest.tasks)):
        tally.add(receipt.tally)
        yield receipt
    if tally.skips > workdir.assignment.skip_bad_records:
        raise too_many_skips(workdir.assignment.skip_bad_records, tally.skipped[-1])


def _await_receipts(workdir: Workdir, tasks: int) -> list[ReceiptName]:
    began = time.monotonic()
    while True:
        asked = time.monotonic()
        listing = workdir.store.list(workdir.scratch.receipts(workdir.manifest_uid))
        # The latest epoch's receipt wins: an earlier receipt may stand for damaged output.
        chosen = {name.task: name for name in sorted(ReceiptName.of(e.url) for e in listing)}
        missing = [task for task in range(tasks) if task not in chosen]
        if not missing:
            return [chosen[task] for task in range(tasks)]
        if not workdir.assignment.early:
            raise OutputLost(f"{len(missing)} finished tasks' receipts are gone", missing)
        now = time.monotonic()
        if now - began > _EARLY_SECONDS:
            raise TooEarly
        time.sleep(max(_POLL_SECONDS, 2 * (now - asked), (now - began) / 50))
