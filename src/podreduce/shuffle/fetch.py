"""Downloads runs from the store up front, so that no request is open while user code runs."""

from collections.abc import Sequence
from threading import Thread

from podreduce.common.progress import Progress
from podreduce.shuffle.blocks import Run, chunks_of
from podreduce.shuffle.spill import LocalRun, SpillFile, SpillMemory

_MAX_CONNECTIONS = 8
_CONNECTION_BYTES = 4 << 20  # a chunk, the one before it, and what the client buffers


def fetch(runs: Sequence[Run], memory: int, spill_dir: str, progress: Progress) -> list[LocalRun]:
    """Copies the runs that are not empty, in order: to memory if they fit, or else to disk."""
    connections = max(2, min(_MAX_CONNECTIONS, memory // (2 * _CONNECTION_BYTES)))
    copies = _make_room(runs, max(memory // 4, memory - connections * _CONNECTION_BYTES), spill_dir)
    waiting = iter(copies)
    errors: list[BaseException] = []

    def work() -> None:
        try:
            for copy in waiting:
                at = copy.start
                for chunk in chunks_of(runs[copy.origin], copy.origin):
                    if errors:
                        return
                    copy.place.write_at(at, chunk)
                    at += len(chunk)
                    progress.tick()
        except BaseException as error:
            errors.append(error)

    threads = [Thread(target=work, daemon=True) for _ in copies[:connections]]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
    return copies


def _make_room(runs: Sequence[Run], memory: int, spill_dir: str) -> list[LocalRun]:
    copies = []
    file = None
    for index, run in enumerate(runs):
        if run.size > memory:
            file = file or SpillFile(spill_dir)
            copies.append(LocalRun(file, file.reserve(run.size), file.size, index))
        elif run.size:
            memory -= run.size
            copies.append(LocalRun(SpillMemory(run.size), 0, run.size, index))
    return copies
