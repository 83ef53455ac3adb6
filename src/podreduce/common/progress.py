"""Where an attempt is, kept in memory that its supervisor can still read after a segfault.

The task notes its place once for each batch of records, and adds one to a counter for each record.
From those two, the supervisor tells whether the task has stalled, and which record it died on.
"""

import json
import mmap
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

_RECORDS, _VALUES, _TICKS, _RECORDS_BEFORE_PLACE, _PLACE_SIZE, _SPAN = range(6)
_TIMING, _OFFERING, _UPLOADING = range(6, 9)
_CELL_BYTES = 72
_PLACE_BYTES = 256 * 1024
_FUNCTION_BYTES = 128

T = TypeVar("T")


class Prefix(NamedTuple):
    """The bytes of a file that come before a piece of it."""

    url: str
    etag: str
    size: int


CountLines = Callable[[Prefix], int | None]  # None if they cannot be counted
ShowRecord = Callable[[], str]  # gives the current record as text, for a message


class Place(NamedTuple):
    """The position of a run of consecutive records."""

    path: str
    unit: str = "record"  # what users call one: line, row, key
    first: int = 1
    # For a piece from the middle of a file, `first` counts from the piece's start. The lines
    # above it cost a read, so they are counted only when a message needs them.
    above: Prefix | None = None
    block: int = 0  # `mr.tables` puts records of different blocks into different tables

    def after(self, records: int) -> "Place":
        return self._replace(first=self.first + records)

    def describe(self, count_lines: CountLines = lambda prefix: None) -> str:
        if not self.above:
            return f"{self.path}, {self.unit} {self.first}"
        if (lines := count_lines(self.above)) is None:
            return f"{self.path}, {self.unit} {self.first} after byte {self.above.size}"
        return f"{self.path}, {self.unit} {lines + self.first}"


class Progress:
    """An attempt's position, shared across `fork`.

    Hot loops add one to `cells[0]` before each call of user code.
    """

    def __init__(self, count_lines: CountLines = lambda prefix: None) -> None:
        self._count_lines = count_lines
        self._show_record: ShowRecord | None = None
        self._memory = mmap.mmap(-1, _CELL_BYTES + _PLACE_BYTES + _FUNCTION_BYTES)
        self.cells = memoryview(self._memory)[:_CELL_BYTES].cast("Q")
        self.ticks = self.cells[_TICKS : _TICKS + 1]
        # While this is set, the journal times each call. A fast function clears it, and the
        # supervisor sets it again now and then, since a function may become slow.
        self.timing = self.cells[_TIMING : _TIMING + 1]
        # The task sets these for its supervisor: it has calls to share, and its journal is awaited.
        self.offering = self.cells[_OFFERING : _OFFERING + 1]
        self.uploading = self.cells[_UPLOADING : _UPLOADING + 1]

    @property
    def records(self) -> int:
        """How many records (in reduce: keys) have been begun."""
        return self.cells[_RECORDS]

    @property
    def values(self) -> int:
        """How many values a reduce has read, give or take a block."""
        return self.cells[_VALUES]

    def tick(self) -> None:
        """Show life during work that begins no record, such as a spill or an upload."""
        self.cells[_TICKS] += 1

    def ticking(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self.tick()
            yield item

    def pulse(self) -> int:
        """A number that changes for as long as the attempt is not stalled."""
        return self.cells[_RECORDS] + self.cells[_TICKS]

    def enter_fused(self, function: str) -> None:
        """Notes that the task now runs a fused function, which the task's name does not show."""
        self._memory[-_FUNCTION_BYTES:] = function.encode().ljust(_FUNCTION_BYTES)

    def blaming(self, message: str) -> str:
        """Begins with the name of the fused function that is running, if any."""
        function = self._memory[-_FUNCTION_BYTES:].strip(b"\0 ").decode()
        return f"In {function}: {message}" if function else message

    def enter(
        self,
        place: Place,
        span: int = 1,
        last: Place | None = None,
        *,
        show: ShowRecord | None = None,
    ) -> None:
        """The next record to begin is the first of `place`."""
        self._show_record = show
        encoded = json.dumps([place, last]).encode()
        self._memory[_CELL_BYTES : _CELL_BYTES + len(encoded)] = encoded
        self.cells[_RECORDS_BEFORE_PLACE] = self.records
        self.cells[_PLACE_SIZE] = len(encoded)
        self.cells[_SPAN] = span

    def enter_call(
        self, first: Place, last: Place, number: int, span: int, show: ShowRecord | None
    ) -> None:
        """A function is working on `span` records at once, up to the one with that number."""
        self.cells[_RECORDS] = number - 1
        self.enter(first, span, last, show=show)
        self.cells[_RECORDS] = number

    @property
    def span(self) -> range:
        """The numbers of the records that could be to blame for a crash now."""
        return range(self.records - self.cells[_SPAN] + 1, self.records + 1)

    def leave(self) -> None:
        self.cells[_PLACE_SIZE] = 0
        self._show_record = None  # or it would keep the function's buffers alive

    def record(self) -> str | None:
        """The current record as text. Only the task's own process can tell it."""
        return self._show_record() if self._show_record else None

    def offset(self) -> int | None:
        """The current record's offset in its place; None between records."""
        begun = self.records - self.cells[_RECORDS_BEFORE_PLACE]
        return begun - 1 if begun and self.cells[_PLACE_SIZE] else None

    def where(self) -> str | None:
        offset = self.offset()
        if offset is None:
            return None
        encoded = self._memory[_CELL_BYTES : _CELL_BYTES + self.cells[_PLACE_SIZE]]
        first, last = json.loads(encoded)
        return self.describe(_place(*first).after(offset), _place(*last) if last else None)

    def describe(self, first: Place, last: Place | None = None) -> str:
        start = first.describe(self._count_lines)
        if last is None or last == first:
            return start
        return f"the batch from {start} to {last.describe(self._count_lines)}"


def _place(path: str, unit: str, first: int, above: list[Any] | None, block: int) -> Place:
    return Place(path, unit, first, Prefix(*above) if above else None, block)
