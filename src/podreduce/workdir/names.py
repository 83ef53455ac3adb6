"""The names that tasks give to files and to a tar's members. The commit merges them all."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from podreduce.common.messages import brief
from podreduce.common.progress import Progress
from podreduce.errors import BadPair, LimitExceeded, OutputLost
from podreduce.io.formats.named import Placed
from podreduce.io.formats.records import Writable
from podreduce.io.outputs.packs import Pack
from podreduce.shuffle import Collector, DamagedRun, Merger, Run
from podreduce.spec.limits import MAX_FILES
from podreduce.storage import Store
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
    starts: list[tuple[str, Placed]] = []  # the earlier names that the current one starts with
    for name, fields in progress.ticking(_merged(store, tasks, memory, spill)):
        while starts and not name.startswith(starts[-1][0]):
            starts.pop()
        placed = Placed(*fields)
        for other, earlier in starts:
            if other == name or (earlier.is_file and name[len(other)] == "/"):
                why = "they have one name" if other == name else "one is the other's folder"
                raise BadPair(
                    f"cannot write both ({brief(other)}, {earlier.shown}) and ({brief(name)}, "
                    f"{placed.shown}): {why}. Give each pair a key of its own."
                )
        starts.append((name, placed))


def packs_of(
    store: Store, folder: str, tasks: Sequence[TaskFiles], memory: int, spill: str
) -> list[Pack]:
    packs, count = [], 0
    for task in tasks:
        if task.pack and task.names:
            placed = {name: Placed(*each) for name, each in _merged(store, [task], memory, spill)}
            check_named_files(count := count + len(placed))
            for name, each in placed.items():
                if len(f"{folder}/{name}".encode(errors="replace")) > _LONGEST_URL:
                    raise BadPair(
                        f"cannot write the pair ({brief(name)}, {each.shown}) as a file: with the "
                        f"output's path, a name has at most {_LONGEST_URL:,} bytes."
                    )
            in_order = sorted(placed.items(), key=lambda item: (item[1].offset, item[1].size))
            files = [(name, each.size, each.crc) for name, each in in_order]
            packs.append(Pack(task.pack.url, (task.stage, task.task), files))
    return packs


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
