"""The names that tasks give to files and to a tar's members. The commit merges them all."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from podreduce.errors import BadPair, LimitExceeded, OutputLost
from podreduce.formats.named import Placed
from podreduce.formats.records import Writable
from podreduce.messages import brief
from podreduce.outputs.packs import Pack
from podreduce.progress import Progress
from podreduce.shuffle import Collector, DamagedRun, Merger, Run
from podreduce.spec.limits import MAX_FILES
from podreduce.store import Store
from podreduce.workdir.files import TaskFiles

_LONGEST_URL = 1024  # bytes, which covers S3's limit on a key


def write_names(names: Iterable[tuple[str, Any]], out: Writable, memory: int, spill: str) -> None:
    collector = Collector(reducers=1, memory=memory, spill_dir=spill, progress=Progress())
    collector.extend(names)
    collector.finish(out)


def check_named_files(count: int) -> None:
    if count > MAX_FILES:
        raise LimitExceeded(
            f"An output has at most {MAX_FILES:,} files. The format tar takes any number of pairs."
        )


def require_distinct(
    store: Store, tasks: Sequence[TaskFiles], memory: int, spill: str, progress: Progress
) -> None:
    names = progress.ticking(_merged(store, tasks, memory, spill))
    for (name, one), (following, other) in pairwise(names):
        if name == following:
            raise BadPair(
                f"cannot write both ({brief(name)}, {one[0]}) and ({brief(name)}, {other[0]}): "
                "they have one name. Give each pair a key of its own."
            )


def packs_of(
    store: Store, folder: str, tasks: Sequence[TaskFiles], memory: int, spill: str
) -> list[Pack]:
    packs, values = [], dict[str, str]()
    for task in tasks:
        if task.pack and task.names:
            placed = {name: Placed(*each) for name, each in _merged(store, [task], memory, spill)}
            values |= {name: each.shown for name, each in placed.items()}
            check_named_files(len(values))
            in_order = sorted(placed.items(), key=lambda item: (item[1].offset, item[1].size))
            files = [(name, each.size, each.crc) for name, each in in_order]
            packs.append(Pack(task.pack.url, (task.stage, task.task), files))
    for name, value in values.items():
        if why := _obstacle(folder, name, values):
            raise BadPair(f"cannot write the pair ({brief(name)}, {value}) as a file: {why}.")
    return packs


def _obstacle(folder: str, name: str, values: dict[str, str]) -> str | None:
    if len(f"{folder}/{name}".encode(errors="replace")) > _LONGEST_URL:
        return f"with the output's path, a name has at most {_LONGEST_URL:,} bytes"
    while name := posixpath.dirname(name):
        if name in values:
            return f"its folder is the file of the pair ({brief(name)}, {values[name]})"
    return None


def _merged(
    store: Store, tasks: Sequence[TaskFiles], memory: int, spill: str
) -> Iterator[tuple[str, Any]]:
    named = [(task, task.names) for task in tasks if task.names]
    runs = [Run(file.size, partial(store.stream, file.url)) for _, file in named]
    try:
        yield from Merger(runs, memory=memory, spill_dir=spill, progress=Progress()).reduce(None)
    except DamagedRun as damage:
        task, _ = named[damage.index]
        message = f"The list of a task's files is lost: {damage.reason}"
        raise OutputLost(message, [task.task], task.stage) from None
