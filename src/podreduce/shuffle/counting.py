"""Counting values in ascending order, when there may be more of them than memory holds."""

import tempfile
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

from podreduce.common.progress import Progress
from podreduce.shuffle.blocks import Run
from podreduce.shuffle.collector import Collector
from podreduce.shuffle.merger import Merger
from podreduce.shuffle.spill import SpillFile

_MEMORY = 32 << 20


class SortedCounts:
    """A counter of values that spills to disk, and yields (value, count) in sorted order.

    It is a shuffle within one task, so the values must be valid keys. It can be read only once.
    """

    def __init__(self) -> None:
        self._settings: dict[str, Any] = {
            "memory": _MEMORY,
            "spill_dir": tempfile.gettempdir(),
            "progress": Progress(),
        }
        self._collector = Collector(reducers=1, combine=sum, **self._settings)

    def add(self, values: Sequence[Any]) -> None:
        self._collector.collect(None, values, repeat(1))

    def __iter__(self) -> Iterator[tuple[Any, int]]:
        file = SpillFile(self._settings["spill_dir"])
        (size,) = self._collector.finish(file, is_local=True)
        return Merger([Run(size, file.chunks)], **self._settings).reduce(sum)
