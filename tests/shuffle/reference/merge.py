"""Merges sorted runs of blocks, stably."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Self

from podreduce.shuffle.keys import STR
from podreduce.shuffle.single_pass import STALE_VALUES
from podreduce.shuffle.watch import Values
from tests.shuffle.reference.values import decode_values
from tests.shuffle.reference.wire import Segment, batches, segments


class Merge:
    """An iterator of (key, values) that adds one to `cells[0]` for each key.

    `cells[1]` follows `pairs`.

    An error met while reading is kept as `failure` and raised by every later read, so that a
    user's `except` cannot turn it into a short result.
    """

    def __init__(
        self, runs: Sequence[Iterator[bytes]], sorted_values: bool, cells: memoryview, /
    ) -> None:
        self._runs = [(each for block in run for each in segments(block)) for run in runs]
        self._sorted_values = sorted_values
        self._cells = cells
        self._heap: list[tuple[bytes, bytes, int, Segment]] = []
        self._encoded_key = b""
        self._turn = 0
        self.failure: BaseException | None = None
        self.key: Any = None
        self.keys = 0
        self.pairs = 0
        self.heaviest_key: Any = None  # of those that have ended, the first with the most pairs
        self.heaviest_pairs = 0
        self._pairs_before_key = 0
        self._single_pairs = ((key, value) for key, values in self for value in values)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[Any, Iterator[Any]]:
        self._read(self._begin_group)
        self.keys += 1
        self._cells[0] += 1
        values = (value for each in self._key_segments() for value in decode_values(each.values))
        return self.key, Values(partial(self._next_value, self._turn, values.__next__))

    def next_pair(self) -> tuple[Any, Any] | None:
        return next(self._single_pairs, None)

    def _next_value(self, turn: int, step: Callable[[], Any]) -> Any:
        if turn != self._turn:
            raise RuntimeError(STALE_VALUES)
        return self._read(step)

    def copy(self, write: Callable[[bytes], None], /) -> None:
        """Writes the merged blocks, without decoding keys or values."""
        for _, block in batches(self._packed_segments()):
            write(block)

    def _packed_segments(self) -> Iterator[bytes]:
        while (original := self._next_key()) is not None:
            for segment in self._key_segments():
                yield segment._replace(original=original).pack()
                original = b""

    def _read(self, step: Callable[[], Any]) -> Any:
        if self.failure is not None:
            raise self.failure
        try:
            return step()
        except StopIteration:
            raise
        except BaseException as error:
            self.failure = error
            raise

    def _begin_group(self) -> None:
        original = self._next_key()
        if original is None:
            raise StopIteration
        if original:
            self.key = next(decode_values(original))
        else:
            body = self._encoded_key[1:-1]
            is_text = self._encoded_key.startswith(STR)
            self.key = body.decode("utf-8", "surrogatepass") if is_text else body

    def _next_key(self) -> bytes | None:
        """Moves to the next key, and gives its original from the earliest run that has it."""
        if not self._turn:
            for index in range(len(self._runs)):
                self._advance(index)
        self._turn += 1
        for _ in self._key_segments():
            pass
        if (pairs := self.pairs - self._pairs_before_key) > self.heaviest_pairs:
            self.heaviest_key, self.heaviest_pairs = self.key, pairs
        self._pairs_before_key = self.pairs
        if not self._heap:
            return None
        self._encoded_key = self._heap[0][0]
        return (min(self._heads(0)) if self._sorted_values else self._heap[0][2:])[1].original

    def _heads(self, at: int) -> Iterator[tuple[int, Segment]]:
        if at < len(self._heap) and self._heap[at][0] == self._encoded_key:
            yield self._heap[at][2:]
            yield from self._heads(2 * at + 1)
            yield from self._heads(2 * at + 2)

    def _key_segments(self) -> Iterator[Segment]:
        while self._heap and self._heap[0][0] == self._encoded_key:
            _, _, index, segment = heapq.heappop(self._heap)
            self._advance(index)
            self.pairs += segment.pairs
            self._cells[1] = self.pairs
            yield segment

    def _advance(self, index: int) -> None:
        if segment := next(self._runs[index], None):
            order = segment.order if self._sorted_values else b""
            heapq.heappush(self._heap, (segment.key, order, index, segment))
