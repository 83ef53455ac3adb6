"""How many of its records a function has done, and about how many it has in its task.

The sampler's thread asks, so nothing here costs the task any time for a record.
"""

from collections.abc import Callable

from podreduce.common.progress import Progress
from podreduce.workdir.counters import FunctionCounters
from podreduce.worker.sharing.estimates import RecordCount


class RecordPosition:
    """The input comes in pieces: files for a map, and partitions for a reduce.

    Those that have not been opened are taken to be as full, for their size, as the others.
    """

    def __init__(self, progress: Progress, counters: FunctionCounters, count: RecordCount) -> None:
        self.limit: int | None = None
        self.size = 0  # of all pieces, in the unit that `open` is given
        self._progress, self._counters, self._count = progress, counters, count
        self._base = progress.records
        self._opened = self._closed = self._before = 0
        self._expected: Callable[[int], float | None] = lambda done: 0
        self._merged: Callable[[], int] | None = None

    def open(
        self,
        size: int,
        expected: Callable[[int], float | None],
        merged: Callable[[], int] | None = None,
    ) -> None:
        """`expected` estimates the piece's records, given how many of them are done.

        A reduce gives `merged`, since `Progress` counts its keys.
        """
        self._before, self._closed = self.done(), self._opened
        self._opened, self._expected, self._merged = self._opened + size, expected, merged

    def done(self) -> int:
        if self._merged:
            return self._before + self._merged()
        return max(0, self._progress.records - self._base)

    def total(self) -> int:
        if self._count.exact is not None or not self._opened:
            return self._count.exact or 0
        done = self.done()
        if (expected := self._expected(done - self._before)) is not None:
            total = round(max(done, self._before + expected) * max(1, self.size / self._opened))
        elif self._closed:
            total = max(done, round(self._before * self.size / self._closed))
        else:
            return self.limit or 0
        return min(total, self.limit or total)

    def replayed(self) -> int:
        counters = self._counters
        return counters.task.built_in.get(f"{counters.function}.replayed_records", 0)
