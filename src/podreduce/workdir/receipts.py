"""Receipts: the last thing that a map, merge or reduce task writes.

A receipt lists the files of one attempt, and proves that they are whole. Attempts of one task never
overwrite each other, so a retry needs no cleaning up first. The seal picks one receipt for each
task.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from podreduce.common.concurrency import overlapped
from podreduce.errors import OutputLost
from podreduce.spec.protocol import Details, Report
from podreduce.spec.ranges import IndexSet
from podreduce.storage import NotFound
from podreduce.storage.documents import Document, Unreadable, load, save
from podreduce.workdir.access import Workdir
from podreduce.workdir.counters import Counters
from podreduce.workdir.files import TaskFiles
from podreduce.workdir.layout import ReceiptName
from podreduce.workdir.plan import REDUCE
from podreduce.workdir.results import Stored, UsesFile
from podreduce.workdir.stages import Dataset, Stage


class Receipt(Document, frozen=True, kw_only=True):
    """What one successful attempt has stored, counted and read.

    The cache keeps receipts too, with names that are only the ends of its files' URLs.
    """

    counters: Counters
    task: int = 0  # `gather` sets it
    results: dict[Dataset, Stored] = {}
    files: list[TaskFiles] = []
    seconds: dict[str, float] = {}  # by function
    edge: int = REDUCE  # of its head
    uses: UsesFile | None = None  # unless it has read nothing but its input


def issue(workdir: Workdir, stage: Stage, receipt: Receipt) -> Report:
    task = workdir.assignment.index - stage.first_task
    name = ReceiptName(task, workdir.assignment.epoch, workdir.uid)
    save(workdir.store, workdir.scratch.receipt(stage.uid, name), receipt)
    return Report(counters=receipt.counters.merged(), details=Details(seconds=receipt.seconds))


def gather(
    workdir: Workdir,
    stage: Stage,
    tasks: Iterable[int],
    cached: Callable[[int], Receipt] | None = None,
) -> Iterator[Receipt]:
    """The receipt of each task, in that order. `cached` gives those of reused tasks."""
    names = _latest_receipts(workdir, stage)
    if missing := _missing(stage, names):
        raise OutputLost(f"{len(missing)} finished tasks' receipts are gone", missing)
    lost: dict[int, Exception] = {}

    def fetch(task: int) -> Receipt | None:
        try:
            return (
                cached(task) if cached and task not in names else _read(workdir, stage, names[task])
            )
        except (NotFound, Unreadable) as error:
            lost[task] = error
            return None

    yield from filter(None, overlapped(fetch, tasks))
    if lost:
        raise OutputLost(str(lost[min(lost)]), sorted(lost))


def finished_receipts(workdir: Workdir, stage: Stage) -> Iterator[Receipt]:
    def fetch(name: ReceiptName) -> Receipt | None:
        with suppress(NotFound, Unreadable):
            return _read(workdir, stage, name)
        return None

    return filter(None, overlapped(fetch, _latest_receipts(workdir, stage).values()))


def _read(workdir: Workdir, stage: Stage, name: ReceiptName) -> Receipt:
    url = workdir.scratch.receipt(stage.uid, name)
    return replace(load(workdir.store, url, Receipt), task=name.task)


def reopened(workdir: Workdir, stage: Stage, again: Iterable[int] = ()) -> Stage:
    """The stage without its seal, with its unfinished tasks and those of `again` still to run."""
    redo = IndexSet(sorted({*_missing(stage, _latest_receipts(workdir, stage)), *again}))
    return replace(stage, seal="", redo=str(redo), redo_since=workdir.assignment.epoch)


def _latest_receipts(workdir: Workdir, stage: Stage) -> dict[int, ReceiptName]:
    """One for each task: that of the latest epoch, and among those the one with the highest UID.

    A receipt of an earlier epoch may list damaged output.
    """
    listing = workdir.store.walk(workdir.scratch.receipts(stage.uid))
    names, redo = sorted(ReceiptName.of(e.url) for e in listing), IndexSet.parse(stage.redo)
    return {n.task: n for n in names if n.epoch >= stage.redo_since or n.task not in redo}


def _missing(stage: Stage, names: dict[int, ReceiptName]) -> list[int]:
    redo = IndexSet.parse(stage.redo)
    tasks = (task for task in range(stage.tasks) if task >= stage.reused or task in redo)
    return [task for task in tasks if task not in names]
