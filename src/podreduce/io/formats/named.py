"""The output format `files`, in which each pair is a file. `tar` shares its rules for names."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from isal.isal_zlib import crc32

from podreduce.common.messages import brief
from podreduce.io.formats.faults import Unwritable, bad_pair
from podreduce.io.formats.names import is_ours
from podreduce.io.formats.rows import as_bytes

_LONGEST_PIECE = 255  # bytes between two slashes, on most disks
_SHOWN_BYTES = 20
_CHUNK_BYTES = 1 << 18
_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f\\\ud800-\udfff\ufffe\uffff]")

# Short pieces that begin with a letter or a digit pass every check of a piece.
_ORDINARY = re.compile(r"[^\W_][^/]{0,62}(?:/[^\W_][^/]{0,62})*")


class Placed(NamedTuple):
    """The location of a named file's content in its task's pack. `tar` sets no location."""

    shown: str  # the start of the value, for a message
    offset: int = 0
    size: int = 0
    crc: int = 0
    is_file: bool = True  # and not only the name of a tar's sample


OnName = Callable[[str, Placed], None]


def checked_name(key: Any) -> str:
    """Returns the key as a file name, if it is a valid path that stays inside the output."""
    if not isinstance(key, str):
        raise Unwritable(f"its key names a file, so it must be a str, not {type(key).__name__}")
    if forbidden := _FORBIDDEN.search(key):
        raise Unwritable(f"a name cannot hold {forbidden[0]!r}")
    for piece in () if _ORDINARY.fullmatch(key) else key.split("/"):
        if piece in ("", ".", ".."):
            raise Unwritable(
                "a name must lead to a file inside the output, so it has no `.` or `..`, and no "
                "slash at its start, at its end or after another"
            )
        if is_ours(piece):
            raise Unwritable(f"podreduce keeps the name {piece} for itself")
        if len(piece.encode()) > _LONGEST_PIECE:
            raise Unwritable(f"a name has at most {_LONGEST_PIECE} bytes between two slashes")
    return str.__str__(key)


def shown_start(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name!r}: …" for name in value) + "}"
    start = value[:_SHOWN_BYTES]
    return brief(start if isinstance(start, str) else bytes(start)) + "…" * (
        len(value) > len(start)
    )


class PackEncoder:
    """An encoder that writes the contents of a task's files end to end, as one pack.

    The files wait in the pack because only the commit may make them visible.
    """

    def __init__(self, on_name: OnName) -> None:
        self.records = 0
        self._on_name = on_name

    def chunks(
        self, pairs: Iterable[tuple[Any, Any]], chunk_bytes: int = _CHUNK_BYTES
    ) -> Iterator[bytes]:
        held, start, offset = list[bytes](), 0, 0
        for key, value in pairs:
            try:
                name, content = checked_name(key), as_bytes(value)
            except ValueError as error:
                raise bad_pair(key, value, "a file", error) from None
            self._on_name(name, Placed(shown_start(value), offset, len(content), crc32(content)))
            self.records, offset = self.records + 1, offset + len(content)
            held.append(content)
            if offset - start >= chunk_bytes:
                yield b"".join(held)
                held, start = [], offset
        yield b"".join(held)
