"""Digests, and the parts in which two fingerprints differ."""

import hashlib
from pathlib import Path

Fingerprint = dict[str, str]  # a digest for each thing that a user would name

_MOST_NAMED = 3


def digest(*values: object) -> str:
    """Of values whose `repr` says all about them."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def differences(old: Fingerprint, new: Fingerprint) -> list[str]:
    return sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))


def what_changed(old: Fingerprint, new: Fingerprint) -> str:
    names = differences(old, new)
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return f"{', '.join(names[:_MOST_NAMED])}{more} changed"
