"""Keeping users' text and values short and harmless enough for a message."""

import re
import reprlib
from collections.abc import Sequence

import msgspec

_repr = reprlib.Repr()
_repr.maxstring = _repr.maxother = 120
_repr.maxdict = 8
_COLOUR = re.compile(r"\x1b\[[0-9;:]*m")
_CONTROLS = {
    code: f"\\x{code:02x}" for code in [*range(0x20), *range(0x7F, 0xA0)] if chr(code) not in "\n\t"
}


def brief(value: object) -> str:
    """Like `repr`, but long strings and collections are cut."""
    return _repr.repr(value)


def shortened(text: str, limit: int = 600) -> str:
    """Text that takes at most `limit` bytes inside a JSON string, as in a report or a status."""
    kept = encodable(text[: limit + 1])
    while len(msgspec.json.encode(kept)) > limit + len('""'):
        kept = kept[: (len(kept) - 1) * 9 // 10] + "…"
    return kept


def listed(names: Sequence[str], most: int = 10) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(encodable, names[:most])) + more


def encodable(text: str) -> str:
    """UTF-8 cannot hold a lone surrogate, so each is written as its escape."""
    return text.encode(errors="backslashreplace").decode()


def printable(text: str) -> str:
    """Escapes every control character that a terminal would obey."""
    return encodable(text.replace("\r\n", "\n").translate(_CONTROLS))


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)
