"""The reduce side of the shuffle: one partition's runs become groups in key order.

All runs are downloaded first, to memory or to disk, and then merged as reduce asks for values. So a
key's values never have to fit in memory together.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from podreduce.common.progress import Progress
from podreduce.shuffle import core
from podreduce.shuffle.blocks import Run
from podreduce.shuffle.combine import built_in
from podreduce.shuffle.fetch import fetch
from podreduce.shuffle.spill import MergePasses, SpillFile


class Merger:
    """The input of a reduce task, which merges sorted runs and calls reduce for each key.

    It can be read once, and fetches the runs when the first pair is asked for. A key's values come
    in run order, or with `sorted_values` by their `sort_values_by` key and then in run order. Each
    key adds one to `progress.cells[0]`.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        *,
        memory: int,
        spill_dir: str,
        progress: Progress,
        sorted_values: bool = False,
    ) -> None:
        self._runs = runs
        self._memory = memory
        self._spill_dir = spill_dir
        self._progress = progress
        self._sorted_values = sorted_values
        self._merge = core.Merge([], sorted_values, progress.cells)
        self.spills = 0

    @property
    def key(self) -> Any:
        """The current key, for messages."""
        return self._merge.key

    @property
    def keys(self) -> int:
        return self._merge.keys

    @property
    def pairs_in(self) -> int:
        """The number of pairs merged so far, including values that reduce left unread."""
        return self._merge.pairs

    @property
    def heaviest(self) -> tuple[Any, int]:
        """The key with the most values, and their number."""
        return self._merge.heaviest_key, self._merge.heaviest_pairs

    def reduce(self, function: Callable[..., Any] | None) -> Iterator[tuple[Any, Any]]:
        """`function` is a user's reduce, one of sum, min and max, or None to pass pairs through."""
        merge = self._start()
        try:
            if function is None:
                yield from iter(merge.next_pair, None)
            elif function in (sum, min, max):
                fold = built_in(function)
                for key, values in merge:
                    yield key, fold(key, values)
            else:
                checked_pairs = core.checked_pairs
                for key, values in merge:
                    yield from checked_pairs(function(key, values), "reduce")
        except Exception as error:
            if merge.failure is None or merge.failure is error:
                raise
            raise merge.failure from None  # the user's code caught it and raised its own

    def _start(self) -> core.Merge:
        runs = fetch(self._runs, self._memory // 2, self._spill_dir, self._progress)
        self.spills = sum(isinstance(run.place, SpillFile) for run in runs)
        passes = MergePasses(
            memory=self._memory // 6,
            spill_dir=self._spill_dir,
            progress=self._progress,
            sorted_values=self._sorted_values,
        )
        self._merge = passes.merge(runs, self._progress.cells)
        self.spills += passes.spills
        return self._merge
