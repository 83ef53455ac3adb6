"""An input folder that is another job's output."""

import os
from collections.abc import Sequence
from contextlib import suppress

from podreduce.errors import NotFound
from podreduce.formats.faults import BadInput
from podreduce.formats.names import LEASE_PREFIX, REPLACING, SUCCESS
from podreduce.store import Entry, Store
from podreduce.store.documents import Document, Unreadable, load
from podreduce.urls import is_remote


class _Summary(Document, frozen=True, kw_only=True):
    format: str = ""
    parts: list[str] = []


def refuse_unfinished(root: str, listed: Sequence[Entry]) -> None:
    """`listed` is what a remote folder holds."""
    names = _names_in(root, listed)
    if SUCCESS not in names and any(n == REPLACING or n.startswith(LEASE_PREFIX) for n in names):
        raise BadInput(
            f"{root} is an output that a job has not finished writing, so it may lack files; wait "
            "for that job, or resume it"
        )


def names_of_users(store: Store, root: str, listed: Sequence[Entry] = ()) -> set[str]:
    """Of the files and folders in an output of the format `files`. All are data, even `_a`."""
    with suppress(NotFound, Unreadable):
        if SUCCESS in _names_in(root, listed):
            summary = load(store, f"{root.rstrip('/')}/{SUCCESS}", _Summary)
            parts = summary.parts if summary.format == "files" else []
            return {name for part in parts for name in part.split("/")}
    return set()


def _names_in(root: str, listed: Sequence[Entry]) -> list[str]:
    if is_remote(root):
        return [entry.url.removeprefix(f"{root.rstrip('/')}/") for entry in listed]
    with suppress(OSError):  # listing the input will say what is wrong
        return os.listdir(root)
    return []
