"""Sets of task indexes as ranges, written `0-99,101`: their cost follows the gaps, not the size."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

PATTERN = r"^([0-9]{1,9}(-[0-9]{1,9})?(,[0-9]{1,9}(-[0-9]{1,9})?)*)?$"


class IndexSet:
    """A set of task indexes, stored as sorted ranges."""

    def __init__(self, indexes: Iterable[int] = ()) -> None:
        self._edges: list[int] = []  # start, end, start, end...; ends are exclusive
        for index in indexes:
            self.add(index)

    @classmethod
    def parse(cls, text: str) -> "IndexSet":
        parsed = cls()
        for span in filter(None, text.split(",")):
            first, _, last = span.partition("-")
            parsed.add_range(int(first), int(last or first) + 1)
        return parsed

    def add(self, index: int) -> None:
        self.add_range(index, index + 1)

    def add_range(self, start: int, end: int) -> None:
        if start >= end:
            return
        if not self._edges or start > self._edges[-1]:
            self._edges += start, end
            return
        low, high = bisect_right(self._edges, start - 1), bisect_right(self._edges, end)
        # An odd position lies in or touches an existing range, which then absorbs that edge.
        self._edges[low:high] = [start] * (low % 2 == 0) + [end] * (high % 2 == 0)

    def complement(self, total: int) -> "IndexSet":
        """The indexes below `total` that are not in this set."""
        others = IndexSet()
        edges = [0, *self._edges, total]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            others.add_range(start, min(end, total))
        return others

    def below(self, total: int) -> "IndexSet":
        return self.complement(total).complement(total)

    def _spans(self) -> Iterator[tuple[int, int]]:
        return zip(self._edges[::2], self._edges[1::2], strict=True)

    def __iter__(self) -> Iterator[int]:
        for start, end in self._spans():
            yield from range(start, end)

    def __contains__(self, index: int) -> bool:
        return bisect_right(self._edges, index) % 2 == 1

    def __len__(self) -> int:
        return sum(self._edges[1::2]) - sum(self._edges[::2])

    def __str__(self) -> str:
        return ",".join(
            f"{start}-{end - 1}" if end - start > 1 else str(start) for start, end in self._spans()
        )


def widened(text: str, length: int) -> str:
    """Shortens ranges to about `length` characters by merging the last ones into one."""
    if len(text) <= length:
        return text
    head, _, cut = text[:length].rpartition(",")
    rest = list(IndexSet.parse(cut + text[length:]))
    return f"{head},{rest[0]}-{rest[-1]}"
