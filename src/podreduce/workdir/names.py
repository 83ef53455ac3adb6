"""The names that tasks give to files and to a tar's members. The commit merges them all."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from operator import itemgetter

from podreduce.common.messages import brief
from podreduce.common.progress import Progress
from podreduce.errors import BadPair, LimitExceeded, OutputLost
from podreduce.io.formats.named import Placed
from podreduce.io.outputs.packs import Pack
from podreduce.shuffle import DamagedRun, Merger, Run
from podreduce.spec.limits import MAX_FILES
from podreduce.storage import Store
from podreduce.workdir.files import TaskFiles

_LONGEST_URL = 1024  # bytes, which covers S3's limit on a key


def check_named_files(count: int) -> None:
    if count > MAX_FILES:
        raise LimitExceeded(
            f"An output has at most {MAX_FILES:,} files. The format tar takes any number of pairs."
        )


def checked_packs(
    store: Store,
    folder: str,
    tasks: Sequence[TaskFiles],
    memory: int,
    spill: str,
    progress: Progress,
) -> list[Pack]:
    """Refuses names that clash. Returns the packs of a `files` output, and none for any other."""
    if not any(task.pack for task in tasks):  # a tar may have more members than fit in memory
        _require_distinct(progress.ticking(_merged(store, tasks, memory, spill)))
        return []
    packs, names = [], list[tuple[str, Placed]]()
    for task in tasks:
        if task.pack and task.names:
            own = list(progress.ticking(_merged(store, [task], memory, spill)))
            names += own
            check_named_files(len(names))
            in_order = sorted(own, key=lambda item: (item[1].offset, item[1].size))
            files = [(name, each.size, each.crc) for name, each in in_order]
            packs.append(Pack(task.pack.url, (task.stage, task.task), files))
    _require_distinct(sorted(names, key=itemgetter(0)))
    for name, placed in names:
        if len(f"{folder}/{name}".encode(errors="replace")) > _LONGEST_URL:
            raise BadPair(
                f"cannot write the pair ({brief(name)}, {placed.shown}) as a file: with the "
                f"output's path, a name has at most {_LONGEST_URL:,} bytes."
            )
    return packs


def _require_distinct(in_order: Iterable[tuple[str, Placed]]) -> None:
    starts: list[tuple[str, Placed]] = []  # the earlier names that the current one starts with
    for name, placed in in_order:
        while starts and not name.startswith(starts[-1][0]):
            starts.pop()
        for other, earlier in starts:
            if other == name or (earlier.is_file and name[len(other)] == "/"):
                why = "they have one name" if other == name else "one is the other's folder"
                raise BadPair(
                    f"cannot write both ({brief(other)}, {earlier.shown}) and ({brief(name)}, "
                    f"{placed.shown}): {why}. Give each pair a key of its own."
                )
        starts.append((name, placed))


def _merged(
    store: Store, tasks: Sequence[TaskFiles], memory: int, spill: str
) -> Iterator[tuple[str, Placed]]:
    named = [(task, task.names) for task in tasks if task.names]
    runs = [Run(file.size, partial(store.stream, file.url)) for _, file in named]
    try:
        merger = Merger(runs, memory=memory, spill_dir=spill, progress=Progress())
        yield from ((name, Placed(*fields)) for name, fields in merger.reduce(None))
    except DamagedRun as damage:
        task, _ = named[damage.index]
        message = f"The list of a task's files is lost: {damage.reason}"
        raise OutputLost(message, [task.task], task.stage) from None
