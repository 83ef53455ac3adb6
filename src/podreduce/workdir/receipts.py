"""A receipt is the last thing that a map, merge or reduce writes. One per task is chosen."""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from podreduce.cache.folder import CacheFolder, stem_of
from podreduce.concurrency import overlapped
from podreduce.errors import OutputLost, TooEarly
from podreduce.formats.names import part_name
from podreduce.spec.protocol import PLAN_STAGE, Details, Report
from podreduce.spec.ranges import IndexSet
from podreduce.store import NotFound
from podreduce.store.documents import Document, Unreadable, load, save
from podreduce.workdir.access import Workdir
from podreduce.workdir.files import TaskFiles
from podreduce.workdir.layout import ReceiptName
from podreduce.workdir.ledger import FIRST_MAP_STAGE, Stage
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.results import Stored
from podreduce.workdir.tally import Tally

_EARLY_SECONDS = 60
_POLL_SECONDS = 0.05


class Receipt(Document, frozen=True, kw_only=True):
    """The cache keeps these too, with names that are only the ends of its files' URLs."""

    tally: Tally
    task: int = 0  # `gather` sets it
    results: dict[str, Stored] = {}
    files: list[TaskFiles] = []
    seconds: dict[str, float] = {}  # by function


class Reuse(Document, frozen=True, kw_only=True):
    """Which results of the cache a plan has chosen for the job's first stage."""

    positions: list[int]  # of each map task's shard in the input
    receipts: list[str]  # the URLs of those of the first tasks


def issue(workdir: Workdir, stage: Stage, receipt: Receipt) -> Report:
    name = ReceiptName(workdir.assignment.index, workdir.assignment.epoch, workdir.uid)
    save(workdir.store, workdir.scratch.receipt(stage.uid, name), receipt)
    return Report(counters=receipt.tally.all_counters(), details=Details(seconds=receipt.seconds))


def gather(workdir: Workdir, manifest: Manifest) -> Iterator[Receipt]:
    """The receipt of each task of the manifest's stage, in the order of the input."""
    stage, reuse = manifest.stage, _read_reuse(workdir, manifest)
    names = _await_receipts(workdir, stage)
    lost: dict[int, Exception] = {}

    def fetch(task: int) -> Receipt | None:
        try:
            if task not in names:
                return _cached(workdir, manifest, reuse, task)
            url = workdir.scratch.receipt(stage.uid, names[task])
            return replace(load(workdir.store, url, Receipt), task=task)
        except (NotFound, Unreadable) as error:
            lost[task] = error
            return None

    tasks = sorted(range(stage.tasks), key=reuse.positions.__getitem__ if reuse.positions else None)
    yield from filter(None, overlapped(fetch, tasks))
    if lost:
        raise OutputLost(str(lost[min(lost)]), sorted(lost))


def unfinished_tasks(workdir: Workdir, stage: Stage) -> IndexSet:
    return IndexSet(_missing(stage, _latest_receipts(workdir, stage)))


def _latest_receipts(workdir: Workdir, stage: Stage) -> dict[int, ReceiptName]:
    """The latest epoch's receipt wins: an earlier receipt may stand for damaged output."""
    listing = workdir.store.list(workdir.scratch.receipts(stage.uid))
    names, redo = sorted(ReceiptName.of(e.url) for e in listing), IndexSet.parse(stage.redo)
    return {n.task: n for n in names if n.epoch >= stage.redo_since or n.task not in redo}


def _missing(stage: Stage, names: dict[int, ReceiptName]) -> list[int]:
    redo = IndexSet.parse(stage.redo)
    tasks = (task for task in range(stage.tasks) if task >= stage.reused or task in redo)
    return [task for task in tasks if task not in names]


def _await_receipts(workdir: Workdir, stage: Stage) -> dict[int, ReceiptName]:
    began = time.monotonic()
    while True:
        asked = time.monotonic()
        names = _latest_receipts(workdir, stage)
        if not (missing := _missing(stage, names)):
            return names
        if not workdir.assignment.early:
            raise OutputLost(f"{len(missing)} finished tasks' receipts are gone", missing)
        now = time.monotonic()
        if now - began > _EARLY_SECONDS:
            raise TooEarly
        time.sleep(max(_POLL_SECONDS, 2 * (now - asked), (now - began) / 50))


def _read_reuse(workdir: Workdir, manifest: Manifest) -> Reuse:
    if not (manifest.plan.cache and manifest.stage.number == FIRST_MAP_STAGE):
        return Reuse(positions=[], receipts=[])
    try:
        return load(workdir.store, workdir.scratch.reuse(manifest.plan.uid), Reuse)
    except (NotFound, Unreadable) as error:
        raise OutputLost(str(error), (), PLAN_STAGE) from None


def _cached(workdir: Workdir, manifest: Manifest, reuse: Reuse, task: int) -> Receipt:
    plan, stage, url = manifest.plan, manifest.stage, reuse.receipts[task]
    assert plan.cache
    receipt, stem = CacheFolder(workdir.store, plan.cache.path).load(url, Receipt), stem_of(url)
    (action,), position = stage.heads, reuse.positions[task]
    counts, function = receipt.tally.built_in, manifest.graph.function(action)
    counts[f"{function}.reused_tasks"] = 1
    counts[f"{function}.reused_bytes"] = counts.get(f"{function}.input_bytes", 0)

    def located(stored: Stored) -> Stored:
        samples = {step: f"{stem}.{name}" for step, name in stored.samples.items()}
        return replace(stored, name=f"{stem}.{stored.name}", samples=samples)

    def with_targets(files: TaskFiles) -> TaskFiles:
        output, is_own = plan.outputs[files.output], files.output in plan.steps[0].outputs
        index, total = (
            (position, stage.tasks) if is_own else manifest.emitted_part(action, position)
        )
        cached = [
            replace(
                file,
                source=f"{stem}.{file.source}",
                target=f"{output.path}/{file.target}"
                + part_name(index, output.format, output.compression, total, file.number),
            )
            for file in files.cached
        ]
        return replace(files, task=task, rank=index, cached=cached)

    return Receipt(
        tally=receipt.tally,
        task=task,
        results={result: located(stored) for result, stored in receipt.results.items()},
        files=list(map(with_targets, receipt.files)),
    )
