"""Digests, and the parts in which two fingerprints differ."""

import hashlib
from pathlib import Path

Fingerprint = dict[str, str]  # a digest for each thing that a user would name

PACKAGE = "the package "  # begins the name of each installed one
_MOST_NAMED = 3


def digest(*values: object) -> str:
    """Of values whose `repr` says all about them."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def what_changed(old: Fingerprint, new: Fingerprint) -> str:
    """Empty if nothing did."""
    names = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return f"{', '.join(names[:_MOST_NAMED])}{more} changed" if names else ""
