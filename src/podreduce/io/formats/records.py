"""The types that readers take and yield. `Source` and `Piece` are stored in manifests."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from podreduce.common.progress import Place


class Source(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One input of a job.

    Besides the public formats there are `file`, whose one record is the open file, and
    `bytelines`, whose lines are not decoded.
    """

    path: str
    alias: str | None = None  # replaces `path` in keys and messages
    name: str | None = None
    format: str | None = None
    format_is_guessed: bool = False  # from the files' names, so their content may overrule it
    encoding: str = "utf-8"
    encoding_errors: str = "strict"
    delimiter: str | None = None
    quoting: str | None = None
    header: bool | None = None
    column_names: list[str] = []
    skip_rows: int = 0
    record_size: int | None = None
    columns: list[str] = []
    limit: int | None = None
    is_list: bool = False  # `path` is a list of the files
    used: list[str] | None = None  # all that the map can ask a row for; others may be left out
    as_tables: bool = False  # a batch's values may then be one Arrow table


class Piece(Struct, frozen=True, array_like=True):
    """The records of one file that begin at or after byte `start`, and before `end`."""

    url: str
    etag: str
    start: int
    end: int
    file_size: int
    shown: str = ""  # what `map` calls the file, if a list named it
    has_ranges: bool = True  # false if its web server sends only the whole file

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def is_whole(self) -> bool:
        return self.size == self.file_size


class Batch(NamedTuple):
    """Consecutive records, which are `zip(keys, values)`. Record i is at `place.after(i)`."""

    keys: Iterable[Any]
    values: Sequence[Any]
    place: Place


class BlankRow:
    """A marker that the CSV reader yields for a blank row, which it has skipped."""


class Writable(Protocol):
    """Anything that bytes can be written to, such as a file or an upload."""

    def write(self, data: bytes, /) -> object: ...


OpenFile = Callable[[str], AbstractContextManager[Writable]]  # starts the next file in a folder
