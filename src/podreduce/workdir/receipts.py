"""A receipt is the last thing that a map, merge or reduce writes. One per task is chosen."""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from podreduce.cache.folder import CacheFolder, stem_of
from podreduce.concurrency import overlapped
from podreduce.errors import JobError, OutputLost, TooEarly
from podreduce.formats.names import part_name
from podreduce.spec.protocol import Report
from podreduce.store import NotFound, Pending
from podreduce.store.documents import Document, Unreadable, load, save
from podreduce.workdir.access import Workdir
from podreduce.workdir.cached import CachedResult, KeptFiles, Reuse
from podreduce.workdir.doubts import doubts_about
from podreduce.workdir.files import CachedFile, TaskFiles
from podreduce.workdir.layout import FIRST_MAP_STAGE, ReceiptName
from podreduce.workdir.manifest import Manifest, Plan
from podreduce.workdir.tally import Tally, too_many_skips

_EARLY_SECONDS = 60
_POLL_SECONDS = 0.05


class Receipt(Document, frozen=True, kw_only=True):
    uid: str
    tally: Tally
    task: int = 0  # `gather` sets it
    output: str = ""  # its name, for `Scratch.output`. 0.1.0 always named it after the UID.
    output_bytes: int | None = None  # 0.1.0 wrote no footer, so there it is the sum of `sizes`
    sizes: list[
        int
    ] = []  # of each partition, unless M × R is so large that only the footer has them
    sample: str = ""  # its URL, if it is in the cache
    files: dict[str, TaskFiles] = {}  # by output; the main one's name is empty
    part: Pending | None = None  # 0.1.0 stored these two in place of `files`
    schema: bytes | None = None
    input_name: str | None = None
    key_kinds: list[str] = []
    row_type: bytes | None = None  # of its pairs, if the next step takes them as tables

    @property
    def size(self) -> int:
        return sum(self.sizes) if self.output_bytes is None else self.output_bytes


def issue(workdir: Workdir, receipt: Receipt) -> Report:
    name = ReceiptName(workdir.assignment.index, workdir.assignment.epoch, workdir.uid)
    save(workdir.store, workdir.scratch.receipt(workdir.manifest_uid, name), receipt)
    return Report(counters=receipt.tally.all_counters())


def gather(workdir: Workdir, manifest: Manifest, tally: Tally) -> Iterator[Receipt]:
    """Each task's receipt, in the order of the input, added to `tally` as it passes."""
    reuse = _read_reuse(workdir, manifest)
    names = _await_receipts(workdir, manifest, len(reuse.results))
    lost: dict[int, Exception] = {}

    def fetch(task: int) -> Receipt | None:
        try:
            if task in names:
                return _issued(workdir, names[task])
            return _cached(workdir, manifest.plan, reuse, task)
        except (NotFound, Unreadable) as error:
            lost[task] = error
            return None

    tally.add(manifest.tally)
    tasks = sorted(
        range(manifest.tasks), key=reuse.positions.__getitem__ if reuse.positions else None
    )
    for receipt in filter(None, overlapped(fetch, tasks)):
        tally.add(receipt.tally)
        yield receipt
    if lost:
        raise OutputLost(str(lost[min(lost)]), sorted(lost))
    if tally.skips > workdir.assignment.skip_bad_records:
        raise too_many_skips(workdir.assignment.skip_bad_records, tally.skipped[-1])
    tally.warn(doubts_about(tally))


def _issued(workdir: Workdir, name: ReceiptName) -> Receipt:
    receipt = load(workdir.store, workdir.scratch.receipt(workdir.manifest_uid, name), Receipt)
    if receipt.part:
        receipt.files[""] = TaskFiles(None, name.task, [receipt.part], receipt.schema)
    return replace(receipt, task=name.task, output=receipt.output or receipt.uid)


def _read_reuse(workdir: Workdir, manifest: Manifest) -> Reuse:
    if not (manifest.plan.cache and len(workdir.assignment.manifests) == 1):
        return Reuse(positions=[], results=[])
    try:
        return load(workdir.store, workdir.scratch.reuse(workdir.manifest_uid), Reuse)
    except NotFound as error:
        raise JobError("OutputLost", f"The job's plan is gone: {error}") from None


def _cached(workdir: Workdir, plan: Plan, reuse: Reuse, task: int) -> Receipt:
    assert plan.cache
    url = reuse.results[task]
    result, stem = CacheFolder(workdir.store, plan.cache.path).load(url, CachedResult), stem_of(url)
    counts = result.tally.built_in
    counts |= {"map.reused_tasks": 1, "map.reused_bytes": counts.get("map.input_bytes", 0)}

    def files(name: str, kept: KeptFiles) -> TaskFiles:
        output, position = plan.outputs[name], reuse.positions[task]
        total = sum(step.maps + step.reducers for step in plan.steps)
        cached = [
            CachedFile(
                f"{stem}.{file.suffix}",
                f"{output.path}/{file.folder}"
                + part_name(position, output.format, output.compression, total, file.number),
                file.crc,
            )
            for file in kept.files
        ]
        return TaskFiles(FIRST_MAP_STAGE, task, [], kept.schema, cached, kept.stored)

    return Receipt(
        uid="",
        tally=result.tally,
        task=task,
        output=f"{stem}.data",
        output_bytes=result.output_bytes,
        sizes=result.sizes,
        sample=f"{stem}.sample",
        files={name: files(name, kept) for name, kept in result.outputs.items()},
        input_name=result.input_name,
        key_kinds=result.key_kinds,
        row_type=result.row_type,
    )


def _await_receipts(workdir: Workdir, manifest: Manifest, reused: int) -> dict[int, ReceiptName]:
    began, since = time.monotonic(), manifest.plan.receipts_since.get(workdir.manifest_uid, 0)
    while True:
        asked = time.monotonic()
        listing = workdir.store.list(workdir.scratch.receipts(workdir.manifest_uid))
        # The latest epoch's receipt wins: an earlier receipt may stand for damaged output.
        names = sorted(ReceiptName.of(entry.url) for entry in listing)
        chosen = {name.task: name for name in names if name.epoch >= since}
        missing = [task for task in range(reused, manifest.tasks) if task not in chosen]
        if not missing:
            return chosen
        if not workdir.assignment.early:
            raise OutputLost(f"{len(missing)} finished tasks' receipts are gone", missing)
        now = time.monotonic()
        if now - began > _EARLY_SECONDS:
            raise TooEarly
        time.sleep(max(_POLL_SECONDS, 2 * (now - asked), (now - began) / 50))
