"""Holding all of a key's values, for the aggregates that cannot combine them."""

import math
import tempfile
from collections.abc import Iterator
from itertools import repeat
from typing import Any

from podreduce.shuffle import ExternalSort

_HELD_BYTES = 4 << 20  # of the values of one key, before they go to the disk
_SORT_BYTES = 32 << 20
_OBJECT_BYTES = 48


class ValueBag:
    """All of a key's values: floats, or else bytes. They go to the disk when they are many."""

    def __init__(self) -> None:
        self.count = 0
        self.has_nan = False
        self._held: list[Any] = []
        self._bytes = 0
        self._spilled: ExternalSort | None = None

    def add(self, values: list[Any]) -> None:
        self.count += len(values)
        if values and isinstance(values[0], bytes):
            self._bytes += sum(map(len, values))
        elif any(map(math.isnan, values)):
            self.has_nan = True
            return
        self._held += values
        if self._bytes + _OBJECT_BYTES * len(self._held) > _HELD_BYTES:
            self._spilled = self._spilled or ExternalSort(_SORT_BYTES, tempfile.gettempdir(), sum)
            self._spilled.extend(zip(self._held, repeat(1)))
            self._held, self._bytes = [], 0

    def distinct(self) -> int:
        return sum(1 for _ in self._counted(self._spilled)) if self._spilled else len({*self._held})

    def from_rank(self, rank: int) -> Iterator[Any]:
        """The values in ascending order, without so many of the first."""
        if not self._spilled:
            yield from sorted(self._held)[rank:]
            return
        for value, times in self._counted(self._spilled):
            if times > rank:
                yield from (value for _ in range(times - max(0, rank)))
            rank -= times

    def _counted(self, spilled: ExternalSort) -> Iterator[tuple[Any, int]]:
        spilled.extend(zip(self._held, repeat(1)))
        return iter(spilled)
