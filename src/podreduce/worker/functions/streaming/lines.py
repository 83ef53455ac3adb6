"""From programs' lines to the shuffle's pairs, and back.

A line is held as its key and its rest: a tab and the value, or nothing if it had no separator.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import Any

from podreduce.job.step import Pair
from podreduce.worker.functions.streaming.settings import Cut, HadoopSettings

Line = tuple[bytes, bytes]

_CHUNK_BYTES = 1 << 16


def cut_lines(lines: Iterable[bytes], cut: Cut) -> list[Line]:
    separator, key_fields = cut
    if key_fields == 1:
        pieces = (line.partition(separator) for line in lines)
        return [(key, found and b"\t" + value) for key, found, value in pieces]
    fields = (line.split(separator, key_fields) for line in lines)
    return [
        (separator.join(each[:key_fields]), b"\t" + each[-1] if len(each) > key_fields else b"")
        for each in fields
    ]


def as_input(lines: Iterable[Line]) -> Iterator[bytes]:
    """Chunks for a reducer or a combiner, which get the tab even with an empty value."""
    chunk = bytearray()
    for key, rest in lines:
        chunk += b"%b%b\n" % (key, rest or b"\t")
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


class Ordering:
    """Turns lines into the shuffle's pairs and back, so that they sort as the settings ask.

    With sort fields, the shuffle's key is (partition, *fields), and its value the whole line.
    """

    def __init__(self, settings: HadoopSettings, reducers: int) -> None:
        self._settings = settings
        self._reducers = reducers
        self.partition_of: Callable[[Any], int] | None = None
        if settings.sort_fields:
            self.partition_of = itemgetter(0)
        elif settings.partition_fields:
            self.partition_of = self._partition

    def as_pairs(self, lines: list[Line]) -> list[Pair]:
        if not self._settings.sort_fields:
            return lines
        return [(self._shuffle_key(line[0]), line) for line in lines]

    def as_lines(self, pairs: Iterable[Pair]) -> Iterable[Line]:
        return map(itemgetter(1), pairs) if self._settings.sort_fields else pairs

    def _shuffle_key(self, key: bytes) -> tuple[object, ...]:
        separator = self._settings.field_separator
        fields = key.split(separator)
        sort_keys = (field.sort_key(fields, separator) for field in self._settings.sort_fields)
        return self._partition(key), *sort_keys

    def _partition(self, key: bytes) -> int:
        if chosen := self._settings.partition_fields:
            separator = self._settings.field_separator
            fields = key.split(separator)
            key = b"".join(field.of(fields, separator) or b"" for field in chosen)
        return zlib.crc32(key) % self._reducers
