"""Estimating how long a function's remaining calls will take, from those that it has made."""

from collections import deque
from collections.abc import Iterable, Iterator, Sized
from time import monotonic

from podreduce.io.formats.records import Batch

_RECENT_CALLS = 500
_LARGE_RECORD_BYTES = 1000


class RecordCount:
    """How many records a function has in its task. A reader does not know that beforehand."""

    def __init__(self) -> None:
        self.exact: int | None = None
        self.input_bytes = 0
        self._read = self._opened_bytes = self._batches_of_the_file = 0

    def open_file(self, size: int) -> None:
        self._opened_bytes, self._batches_of_the_file = self._opened_bytes + size, 0

    def counting(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self._read += len(batch.values) if isinstance(batch.values, Sized) else 0
            self._batches_of_the_file += 1
            yield batch

    def estimate(self, position: int, bytes_each: float) -> int:
        """Only a first guess, since the first backup counts the records."""
        if self.exact is not None:
            return self.exact
        by_files = self._read * self.input_bytes / (self._opened_bytes or self.input_bytes or 1)
        # A batch of small records is work enough, and a reader may have dropped most columns.
        is_sized = not self._read or bytes_each >= _LARGE_RECORD_BYTES
        by_size = self.input_bytes / max(1, bytes_each) if is_sized else 0
        # Of a compressed file or of row groups, assume that as much is left as is done.
        may_go_on = self._batches_of_the_file != 1 or self._read < position
        return round(max(self._read, by_files, by_size, position * (2 if may_go_on else 1)))


class _TrimmedMean:
    """The recent seconds for a record, without the slowest call, which may have loaded a model."""

    def __init__(self) -> None:
        self._recent = deque[tuple[float, int]](maxlen=_RECENT_CALLS)

    def add(self, seconds: float, records: int) -> None:
        self._recent.append((seconds, records))

    @property
    def value(self) -> float:
        others = sorted(self._recent)[:-1]
        return sum(seconds for seconds, _ in others) / max(1, sum(n for _, n in others))


class CallTimes:
    """The times of the calls that an attempt has made itself."""

    def __init__(self) -> None:
        self.calls = self.most_records = 0
        self.longest = 0.0
        self.bytes_each = 0.0  # of a record
        self._work, self._between = _TrimmedMean(), _TrimmedMean()
        self._ended = 0.0

    def add(self, seconds: float, records: int, size: int, follows_the_last: bool) -> None:
        now = monotonic()
        if follows_the_last:
            self._between.add(max(0, now - seconds - self._ended), records)
        self._work.add(seconds, records)
        self.most_records = max(self.most_records, records)
        self.calls, self.longest, self._ended = self.calls + 1, max(self.longest, seconds), now
        self.bytes_each += (size / records - self.bytes_each) / min(self.calls, _RECENT_CALLS)

    @property
    def per_record(self) -> float:
        return self._work.value

    @property
    def reading_per_record(self) -> float:
        """At most. A backup spends that on every record before its first call."""
        return self._between.value
