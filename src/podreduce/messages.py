"""Keeping users' text and values short enough for a message."""

import reprlib

import msgspec

_repr = reprlib.Repr()
_repr.maxstring = _repr.maxother = 120
_repr.maxdict = 8


def brief(value: object) -> str:
    """Like `repr`, but long strings and collections are cut."""
    return _repr.repr(value)


def shortened(text: str, limit: int = 600) -> str:
    """Text that takes at most `limit` bytes inside a JSON string, as in a report or a status."""
    kept = encodable(text[: limit + 1])
    while len(msgspec.json.encode(kept)) > limit + len('""'):
        kept = kept[: (len(kept) - 1) * 9 // 10] + "…"
    return kept


def encodable(text: str) -> str:
    """UTF-8 cannot hold a lone surrogate, so each is written as its escape."""
    return text.encode(errors="backslashreplace").decode()
