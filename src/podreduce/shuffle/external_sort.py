"""Sorting pairs within one task, when there may be more of them than memory holds."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from podreduce.common.progress import Progress
from podreduce.shuffle.blocks import Run, Sink
from podreduce.shuffle.collector import Collector
from podreduce.shuffle.merger import Merger
from podreduce.shuffle.spill import SpillFile


class ExternalSort:
    """A shuffle of one partition on this machine's disk. It can be read only once.

    Pairs with equal keys keep their order. With `reduce=sum`, each key comes once, with its sum.
    """

    def __init__(
        self, memory: int, spill_dir: str, reduce: Callable[..., Any] | None = None
    ) -> None:
        self._settings: dict[str, Any] = {
            "memory": memory,
            "spill_dir": spill_dir,
            "progress": Progress(),
        }
        self._reduce = reduce
        self._collector = Collector(reducers=1, combine=reduce, **self._settings)

    def extend(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        self._collector.extend(pairs)

    def write_run(self, out: Sink) -> None:
        """Writes the sorted pairs for a `Merger` of another task."""
        self._collector.finish(out)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        file = SpillFile(self._settings["spill_dir"])
        (size,) = self._collector.finish(file, is_local=True)
        del self._collector  # the merge needs its memory
        return Merger([Run(size, file.chunks)], **self._settings).reduce(self._reduce)
