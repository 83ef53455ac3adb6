"""Groups pairs in memory, and gives them back as sorted blocks."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from podreduce.shuffle.keys import encode_key, kind_of
from podreduce.shuffle.partition import partition_of_bytes
from tests.shuffle.reference.values import encode_value
from tests.shuffle.reference.wire import BLOCK_BYTES, Segment, batches, field
from tests.shuffle.reference.yielded import checked_pairs

_MAX_KINDS = 64
_KEY_OVERHEAD = 480  # bytes of Python objects, while held and while sorted
_VALUE_OVERHEAD = 64
_ORDER_OVERHEAD = 144
_COPIES_TO_WRITE = 8  # of a large pair, on its way into a compressed block


class _Group(NamedTuple):
    partition: int
    key: bytes
    original: bytes
    values: list[Any]  # encoded; with `sort_values_by`, each is (order, value)


class Table:
    """Calls `on_full`, which must `drain`, whenever it holds more than `limit` bytes.

    `fold` is sum, min or max, which a table may apply to a key's values as they come.
    """

    def __init__(
        self,
        *,
        limit: int,
        reducers: int,
        boundaries: tuple[bytes, ...] | None,
        partition_of: Callable[[Any], int] | None,
        sort_values_by: Callable[[Any], Any] | None,
        fold: Callable[..., Any] | None,
        on_full: Callable[[], None],
    ) -> None:
        self._limit = limit
        self._reducers = reducers
        self._boundaries = boundaries
        self._partition_of = partition_of
        self._sort_values_by = sort_values_by
        self._on_full = on_full
        self._groups: dict[bytes, _Group] = {}
        self._largest = BLOCK_BYTES
        self.size = 0  # bytes held
        self.pairs = 0  # pairs held
        self.added = 0  # pairs ever added
        self.added_bytes = 0  # of those, as encoded; not meaningful with `fold`
        self.kinds: set[str] = set()

    @property
    def keys(self) -> int:
        return len(self._groups)

    @property
    def most_pairs(self) -> int:
        return max((len(group.values) for group in self._groups.values()), default=0)

    def collect(
        self,
        function: Callable[[Any, Any], Any] | None,
        keys: Iterable[Any],
        values: Iterable[Any],
        cells: memoryview,
        /,
    ) -> None:
        for key, value in zip(keys, values, strict=False):
            cells[0] += 1
            if function is None:
                self._add(key, value)
            else:
                self.extend(function(key, value), "map")

    def extend(self, result: Any, function_name: str, /) -> None:
        for key, value in checked_pairs(result, function_name):
            self._add(key, value)

    def drain(self) -> Iterator[tuple[int, bytes]]:
        """Empties the table at once, and gives (partition, block) in order."""
        groups = sorted(self._groups.values())
        self._groups = {}
        self._largest = BLOCK_BYTES
        self.size = self.pairs = 0
        return (
            (partition, block)
            for partition, members in groupby(groups, itemgetter(0))
            for _, block in batches(
                segment.pack() for group in members for segment in self._segments(group)
            )
        )

    def _add(self, key: Any, value: Any) -> None:
        encoded = encode_key(key)
        held: Any = encode_value(value)
        size = len(held) * 9 // 8 + _VALUE_OVERHEAD  # the allocator leaves gaps
        if self._sort_values_by is None:
            self.added_bytes += len(encoded) + len(held)
        else:
            held = encode_key(self._sort_values_by(value)), held
            self.added_bytes += len(encoded) + len(field(held[0])) + len(field(held[1]))
            size += len(held[0]) + _ORDER_OVERHEAD
        (self._groups.get(encoded) or self._begin(key, encoded)).values.append(held)
        if (pair_size := len(encoded) + size) > self._largest:
            size += _COPIES_TO_WRITE * (pair_size - self._largest)
            self._largest = pair_size
        self.size += size
        self.pairs += 1
        self.added += 1
        if self.size > self._limit:
            self._on_full()

    def _begin(self, key: Any, encoded: bytes) -> _Group:
        is_plain = type(key) in (str, bytes) and encoded.count(0) == 1
        original = b"" if is_plain else encode_value(key)
        if len(self.kinds) < _MAX_KINDS:
            self.kinds.add(kind_of(key))
        if self._partition_of is None:
            partition = partition_of_bytes(encoded, self._reducers, self._boundaries)
        else:
            partition = self._partition_of(key)
        self.size += len(encoded) + len(original) + _KEY_OVERHEAD
        group = self._groups[encoded] = _Group(partition, encoded, original, [])
        return group

    def _segments(self, group: _Group) -> Iterator[Segment]:
        if self._sort_values_by is None:
            pieces = ((b"", count, values) for count, values in batches(group.values))
        else:
            pieces = ((order, 1, value) for order, value in sorted(group.values, key=itemgetter(0)))
        original = group.original
        for order, count, values in pieces:
            yield Segment(group.key, order, original, count, values)
            original = b""
