"""The map side of the shuffle: pairs become one sorted run for each partition.

Pairs are encoded as they arrive and grouped by key in a hash table. When the table is full, the
combiner runs. If there is none, or it frees too little, the table is sorted and spilled to disk. At
the end, each partition's spills are merged with what is still in memory.
"""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from operator import itemgetter
from typing import Any

from podreduce.common.progress import Progress
from podreduce.shuffle import core
from podreduce.shuffle.blocks import SORTED, RunWriter, Sink
from podreduce.shuffle.combine import combined
from podreduce.shuffle.partition import partitioner
from podreduce.shuffle.spill import LocalRun, MergePasses, SpillFile, spare_cells

_COMBINED_PAIR_BYTES = 16
_FEW_PAIRS_OF_A_KEY, _SMALL_PAIR_BYTES = 8, 100
_HOT_KEY_SHARE = 0.01


class Collector:
    """The buffer for a map task's output, which sorts, partitions and combines its pairs.

    It holds at most `memory` bytes, and spills the rest to a file in `spill_dir`. The bound holds,
    here and in `Merger`, as long as no single pair takes over 3 % of `memory`.

    `combine` is sum, min, max or a user's combiner, which gets values in the order that reduce
    would. With `may_skip_combine`, it does not run where it would save little.

    A key's partition is `partition_of(key)` if that is given. Otherwise `partition_by(key)`, or the
    key itself, is encoded and then looked up in `boundaries` or hashed.
    """

    def __init__(
        self,
        *,
        reducers: int,
        memory: int,
        spill_dir: str,
        progress: Progress,
        combine: Callable[..., Any] | None = None,
        may_skip_combine: bool = False,
        sort_values_by: Callable[[Any], Any] | None = None,
        partition_by: Callable[[Any], Any] | None = None,
        boundaries: Sequence[bytes] | None = None,
        partition_of: Callable[[Any], int] | None = None,
    ) -> None:
        if reducers <= len(boundaries or ()):
            raise ValueError(f"{reducers} reducers are too few for the partitions asked for")
        self._reducers = reducers
        self._memory = memory
        self._spill_dir = spill_dir
        self._progress = progress
        self._combine = combine
        self._may_skip_combine = may_skip_combine
        self._is_builtin = combine in (sum, min, max)
        self._sorted_values = sort_values_by is not None
        # Combining fills the table again while its old contents are still held.
        self._limit = memory * 3 // 4 if combine is None else memory * 3 // 8
        self.fold = combine if self._is_builtin and sort_values_by is None else None
        self._table = core.Table(
            limit=self._limit,
            reducers=reducers,
            boundaries=None if boundaries is None else tuple(boundaries),
            partition_of=partitioner(reducers, boundaries, partition_by, partition_of),
            sort_values_by=sort_values_by,
            fold=self.fold,
            on_full=self._make_room,
        )
        self._is_combining = False
        self._pairs_from_combine = 0
        self._file: SpillFile | None = None
        self._spill_offsets: list[array[int]] = []  # each spill's R + 1 offsets in the file
        self.pairs_out = 0
        self.spills = 0

    @property
    def pairs_in(self) -> int:
        return self._table.added - self._pairs_from_combine

    @property
    def bytes_in(self) -> int:
        """The encoded size of the pairs added. Its sum over a step does not depend on the splits.

        With a combiner it is estimated from their number, since some are never encoded.
        """
        return _COMBINED_PAIR_BYTES * self.pairs_in if self._combine else self._table.added_bytes

    @property
    def key_kinds(self) -> set[str]:
        """The first 64 kinds of key that were seen, such as "str" or "(str, number)"."""
        return self._table.kinds

    def collect(
        self, function: Callable[[Any, Any], Any] | None, keys: Iterable[Any], values: Iterable[Any]
    ) -> None:
        """Adds the pairs of `function` for each record. If it is None, adds the records."""
        self._table.collect(function, keys, values, self._progress.cells)

    def extend(self, pairs: Iterable[tuple[Any, Any]], folded_away: int = 0) -> None:
        """Adds pairs. `folded_away` is how many more there were before the caller combined them."""
        self._table.extend(iter(pairs), "map")
        self._pairs_from_combine -= folded_away

    def finish(self, out: Sink, is_local: bool = False) -> list[int]:
        """Writes the partitions one after another, and returns their sizes."""
        self._run_combiner()
        file, self._file = self._file, None
        passes = MergePasses(
            memory=self._memory // 8,
            spill_dir=self._spill_dir,
            progress=self._progress,
            sorted_values=self._sorted_values,
        )
        writer = RunWriter(out, SORTED, is_local)
        sizes = []
        for partition, held in enumerate(self._drain_partitions()):
            if file is None:
                sizes.append(_write_run(writer, held))
                continue
            spans = (offsets[partition : partition + 2] for offsets in self._spill_offsets)
            runs = [LocalRun(file, start, end) for start, end in spans if start < end]
            passes.merge(runs, spare_cells(), held).copy(writer.write)
            sizes.append(writer.end_run())
        self.spills += passes.spills
        return sizes

    def _make_room(self) -> None:
        if not self._is_combining:
            self._run_combiner()
        if self._table.pairs and self._table.size > self._limit // 2:
            self._spill()

    def _run_combiner(self) -> None:
        table = self._table
        if self._combine is None or (self._is_builtin and table.pairs == table.keys):
            return
        if self._may_skip_combine and not self._is_worth_combining():
            return
        blocks = map(itemgetter(1), table.drain())
        merge = core.Merge([blocks], self._sorted_values, spare_cells())
        added = table.added
        self._is_combining = True
        try:
            table.extend(combined(merge, self._combine, self._progress), "combine")
        finally:
            self._is_combining = False
            self._pairs_from_combine += table.added - added

    def _is_worth_combining(self) -> bool:
        """A few small pairs for each key cost less to shuffle than to combine."""
        table = self._table
        return (
            table.pairs >= _FEW_PAIRS_OF_A_KEY * table.keys
            or table.most_pairs > _HOT_KEY_SHARE * table.pairs
            or table.added_bytes > _SMALL_PAIR_BYTES * table.added
        )

    def _spill(self) -> None:
        self._file = self._file or SpillFile(self._spill_dir)
        start = self._file.size
        writer = self._file.run_writer()
        sizes = [_write_run(writer, blocks) for blocks in self._drain_partitions()]
        self._spill_offsets.append(array("Q", accumulate(sizes, initial=start)))
        self.spills += 1

    def _drain_partitions(self) -> Iterator[Iterator[bytes]]:
        """Empties the table. Returns each partition's blocks, which must be read in order."""
        self.pairs_out += self._table.pairs
        drain = self._table.drain()
        upcoming = next(drain, None)

        def blocks_of(partition: int) -> Iterator[bytes]:
            nonlocal upcoming
            while upcoming and upcoming[0] == partition:
                self._progress.tick()
                yield upcoming[1]
                upcoming = next(drain, None)

        return map(blocks_of, range(self._reducers))


def _write_run(writer: RunWriter, blocks: Iterable[bytes]) -> int:
    for block in blocks:
        writer.write(block)
    return writer.end_run()
