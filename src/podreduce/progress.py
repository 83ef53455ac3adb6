"""Where an attempt is, kept in memory that its supervisor can still read after a segfault."""

import json
import mmap
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

_RECORDS, _VALUES, _TICKS, _RECORDS_BEFORE_PLACE, _PLACE_SIZE, _SPAN = range(6)
_CELL_BYTES = 48
_PLACE_BYTES = 32 * 1024

T = TypeVar("T")


class Place(NamedTuple):
    """The position of a run of consecutive records."""

    path: str
    unit: str = "record"  # what users call one: line, row, key
    first: int = 1
    after_byte: int = 0  # where counting began, for a piece cut from the middle of a file

    def after(self, records: int) -> "Place":
        return self._replace(first=self.first + records)

    def describe(self, offset: int = 0) -> str:
        if not self.unit:  # `path` says it all
            return self.path
        counted_from = f" after byte {self.after_byte}" if self.after_byte else ""
        return f"{self.path}, {self.unit} {self.first + offset}{counted_from}"


class Progress:
    """Shared across `fork`. Hot loops add one to `cells[0]` before each call of user code."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _CELL_BYTES + _PLACE_BYTES)
        self.cells = memoryview(self._memory)[:_CELL_BYTES].cast("Q")
        self.ticks = self.cells[_TICKS : _TICKS + 1]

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

    def enter(self, place: Place, span: int = 1) -> None:
        """The next record to begin is the first of `place`."""
        encoded = json.dumps(place).encode()
        self._memory[_CELL_BYTES : _CELL_BYTES + len(encoded)] = encoded
        self.cells[_RECORDS_BEFORE_PLACE] = self.records
        self.cells[_PLACE_SIZE] = len(encoded)
        self.cells[_SPAN] = span

    def enter_call(self, description: str, last: int, span: int) -> None:
        """A function is working on `span` records at once, up to the one numbered `last`."""
        self.cells[_RECORDS] = last - 1
        self.enter(Place(description, unit=""), span)
        self.cells[_RECORDS] = last

    @property
    def span(self) -> range:
        """The numbers of the records that could be to blame for a crash now."""
        return range(self.records - self.cells[_SPAN] + 1, self.records + 1)

    def leave(self) -> None:
        self.cells[_PLACE_SIZE] = 0

    def offset(self) -> int | None:
        """The current record's offset in its place; None between records."""
        begun = self.records - self.cells[_RECORDS_BEFORE_PLACE]
        return begun - 1 if begun and self.cells[_PLACE_SIZE] else None

    def where(self) -> str | None:
        offset = self.offset()
        if offset is None:
            return None
        encoded = self._memory[_CELL_BYTES : _CELL_BYTES + self.cells[_PLACE_SIZE]]
        return Place(*json.loads(encoded)).describe(offset)
