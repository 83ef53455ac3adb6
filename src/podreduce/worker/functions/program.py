"""The interface through which a task runs a step: Python functions, or streaming programs."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from podreduce.common.progress import Place
from podreduce.io.formats.records import Batch, Source
from podreduce.job.step import Pair
from podreduce.shuffle import Collector, Merger


class Records(NamedTuple):
    """What a map reads: a shard of the input `source`, or else the pairs of an earlier step."""

    batches: Iterable[Batch]
    source: Source | None = None
    # If the batches have only some columns, this finds the whole record for a message.
    whole_row: Callable[[Place], Any] | None = None


class Program(Protocol):
    """One function of a step, ready to run in this task."""

    @property
    def records_mapped(self) -> int: ...

    def map_only(self, records: Records) -> Iterable[Pair]:
        """Maps the records of a step that has no shuffle."""

    def collect(self, records: Records) -> Collector:
        """Maps the records into sorted partitions."""

    def reduce(self, merger: Merger, partition: int) -> Iterator[Pair]: ...
