"""A receipt is the last thing that a map or reduce attempt writes. One per task is chosen."""

import time
from collections.abc import Iterator

from podreduce.model import context as user_context
from podreduce.spec.protocol import Report
from podreduce.store import NotFound, Pending
from podreduce.tasks.context import Context
from podreduce.tasks.documents import Document, Unreadable, load, overlapped, save
from podreduce.tasks.endings import OutputLost, TooEarly
from podreduce.tasks.layout import ReceiptName
from podreduce.tasks.manifest import Manifest
from podreduce.tasks.tally import Tally, too_many_skips

_EARLY_SECONDS = 60
_POLL_SECONDS = 0.05


class Receipt(Document, frozen=True, kw_only=True):
    uid: str
    tally: Tally
    sizes: list[int] = []  # of each partition, or of the one run of pairs for the next step
    part: Pending | None = None  # in place of those, in the last step
    schema: bytes | None = None
    input_name: str | None = None
    key_kinds: list[str] = []


def issue(context: Context, receipt: Receipt) -> Report:
    """Call inside the task's scope, while the user's counters are there."""
    if context.store.requests:
        context.count("store_requests", context.store.requests + 1)
    receipt.tally.counters = dict(user_context.counters)
    name = ReceiptName(context.assignment.index, context.assignment.epoch, context.uid)
    save(context.store, context.scratch.receipt(context.manifest_uid, name), receipt)
    return Report(counters=receipt.tally.all_counters())


def gather(context: Context, manifest: Manifest, tally: Tally) -> Iterator[Receipt]:
    """Each task's receipt, in order, added to `tally` as it passes."""

    def fetch(name: ReceiptName) -> Receipt:
        try:
            return load(context.store, context.scratch.receipt(context.manifest_uid, name), Receipt)
        except (NotFound, Unreadable) as error:
            raise OutputLost(str(error), [name.task]) from None

    tally.add(manifest.tally)
    for receipt in overlapped(fetch, _await_receipts(context, manifest.tasks)):
        tally.add(receipt.tally)
        yield receipt
    if tally.skips > context.assignment.skip_bad_records:
        raise too_many_skips(context.assignment.skip_bad_records, tally.skipped[-1])


def _await_receipts(context: Context, tasks: int) -> list[ReceiptName]:
    began = time.monotonic()
    while True:
        asked = time.monotonic()
        listing = context.store.list(context.scratch.receipts(context.manifest_uid))
        # The latest epoch's wins: an earlier one may stand for output that is damaged.
        chosen = {name.task: name for name in sorted(ReceiptName.of(e.url) for e in listing)}
        missing = [task for task in range(tasks) if task not in chosen]
        if not missing:
            return [chosen[task] for task in range(tasks)]
        if not context.assignment.early:
            raise OutputLost(f"{len(missing)} finished tasks' receipts are gone", missing)
        now = time.monotonic()
        if now - began > _EARLY_SECONDS:
            raise TooEarly
        time.sleep(max(_POLL_SECONDS, 2 * (now - asked), (now - began) / 50))
