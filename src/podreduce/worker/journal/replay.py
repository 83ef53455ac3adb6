"""The calls that earlier attempts have journalled, in an index on the attempt's own disk."""

import math
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from podreduce.cache.folder import TROUBLE
from podreduce.cache.uses import UseList, decoded
from podreduce.cache.validity import ReuseValidator
from podreduce.common.concurrency import overlapped
from podreduce.workdir.access import Workdir
from podreduce.workdir.journals import Earlier, Entry, Found, Segment, list_segments

_DECODER = msgspec.msgpack.Decoder(Entry)
_TABLES = """
    pragma journal_mode = off;
    pragma synchronous = off;
    create table entries (key blob, journal int, after int, entry blob);
    create index by_key on entries (key, journal);
    create table uses (journal int, number int, uses blob);
"""


@dataclass
class _Reading:
    """How far one journal has been read."""

    journal: Earlier
    number: int
    segments: set[str] = field(default_factory=set)
    valid_uses: set[int | None] = field(default_factory=lambda: {None})
    inherited: int = -1  # the latest segment of uses that the task has made its own
    old_from: float = math.inf  # the first segment of uses that no longer hold

    def is_old_after(self, uses: int) -> bool:
        return self.journal.is_of_old_code or uses >= self.old_from


class Replay:
    """Gives each journalled call once. Only one thread may use it at a time."""

    def __init__(self, workdir: Workdir, validator: ReuseValidator, uses: UseList) -> None:
        self.seconds = 0.0  # that the calls took which it still has
        self.calls = 0
        self.has_used_old_code = False
        self.found = Found()
        self._workdir, self._validator, self._uses = workdir, validator, uses
        self._readings: dict[str, _Reading] = {}
        self._by_number: list[_Reading] = []
        self._path = workdir.local.spills / "replay"
        self._index = sqlite3.connect(self._path, check_same_thread=False)
        self._index.executescript(_TABLES)

    def read(self, journal: Earlier) -> None:
        """Adds the segments that are new. Of equal calls, those of the first journal come first."""
        if journal.marker not in self._readings:
            self._by_number.append(_Reading(journal, len(self._by_number)))
            self._readings[journal.marker] = self._by_number[-1]
        reading = self._readings[journal.marker]
        for number, segment in self._new_segments(reading):
            if segment.after not in reading.valid_uses:
                continue
            if not segment.uses:
                self._add(reading, segment)
                continue
            if journal.is_checked and not reading.is_old_after(number) and self._is_stale(segment):
                reading.old_from = number
            if journal.may_be_stale or not reading.is_old_after(number):
                reading.valid_uses.add(number)
                row = reading.number, number, segment.uses
                self._index.execute("insert into uses values (?, ?, ?)", row)
        if not journal.is_aligned:  # another task may have the records that these were made for
            self.calls -= self._index.execute(
                "delete from entries where journal = ?1 and key in (select key from entries "
                "where journal = ?1 group by key having count(*) > 1)",
                [reading.number],
            ).rowcount

    def _new_segments(self, reading: _Reading) -> Iterator[tuple[int, Segment]]:
        store, numbered = self._workdir.store, {}
        with suppress(*TROUBLE):
            listed = list_segments(store, reading.journal.marker)
            numbered = {n: url for n, url in listed.items() if url not in reading.segments}
        reading.segments.update(numbered.values())

        def fetched(number: int) -> tuple[int, bytes]:
            with suppress(*TROUBLE):
                return number, store.get(numbered[number])
            return number, b""

        for number, data in overlapped(fetched, sorted(numbered), threads=4):
            if segment := Segment.decoded(data):
                yield number, segment

    def _is_stale(self, segment: Segment) -> bool:
        return bool(self._validator.verdict_on(decoded([segment.uses])).change)

    def _add(self, reading: _Reading, segment: Segment) -> None:
        after = -1 if segment.after is None else segment.after

        def rows() -> Iterable[tuple[bytes, int, int, bytes]]:
            for raw in segment.entries:
                entry = _DECODER.decode(raw)
                self.calls, self.seconds = self.calls + 1, self.seconds + entry.seconds
                self.found = self.found.plus(entry.seconds)
                yield entry.key, reading.number, after, bytes(raw)

        self._index.executemany("insert into entries values (?, ?, ?, ?)", rows())

    def has(self, key: bytes) -> bool:
        return bool(self._index.execute("select 1 from entries where key = ?", [key]).fetchone())

    def take(self, key: bytes) -> Entry | None:
        """The task then depends on all that the call's own attempt had read."""
        query = "select rowid, * from entries where key = ? order by journal, rowid limit 1"
        if not (row := self._index.execute(query, [key]).fetchone()):
            return None
        self._index.execute("delete from entries where rowid = ?", row[:1])
        reading, after, entry = self._by_number[row[2]], row[3], _DECODER.decode(row[4])
        self.calls, self.seconds = self.calls - 1, self.seconds - entry.seconds
        if reading.is_old_after(after):
            self.has_used_old_code = True
        elif after > reading.inherited:
            query = "select uses from uses where journal = ? and number > ? and number <= ?"
            lists = self._index.execute(query, [reading.number, reading.inherited, after])
            self._uses.extend(decoded(uses for (uses,) in lists))
            reading.inherited = after
        return entry

    def close(self) -> None:
        self._index.close()
        self._path.unlink()
