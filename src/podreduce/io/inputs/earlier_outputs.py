"""Reading an input folder that is another job's output.

A folder with a lease or `.podreduce-replacing` but no `_SUCCESS` is in the middle of a commit, so
it is refused.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress

from podreduce.common.urls import is_remote
from podreduce.errors import NotFound
from podreduce.io.formats.faults import BadInput
from podreduce.io.formats.names import LEASE_PREFIX, REPLACING, is_lease
from podreduce.io.summary import read_summary
from podreduce.spec.names import SUCCESS
from podreduce.storage import Entry, Store
from podreduce.storage.documents import Unreadable

_MARKS = (SUCCESS, REPLACING, LEASE_PREFIX)


def marks_in(store: Store, root: str, listed: Sequence[Entry] | None = None) -> set[str]:
    """Which of our own files are in the folder. `listed` is all that it holds, if that is known."""
    names: Iterable[str] = ()
    if is_remote(root):
        if listed is None:
            listed = [entry for mark in _MARKS for entry in store.list(root, mark)]
        names = (entry.url.removeprefix(f"{root.rstrip('/')}/") for entry in listed)
    else:
        with suppress(OSError):  # listing the input will say what is wrong
            names = os.listdir(root)
    return {name for name in names if name in (SUCCESS, REPLACING) or is_lease(name)}


def refuse_unfinished(root: str, marks: set[str]) -> None:
    if marks and SUCCESS not in marks:
        raise BadInput(
            f"{root} is an output that a job has not finished writing, so it may lack files; wait "
            "for that job, or resume it"
        )


def names_of_users(store: Store, root: str, marks: set[str]) -> set[str]:
    """The file and folder names in an output of the format `files`. None of them is hidden."""
    with suppress(NotFound, Unreadable):
        if SUCCESS in marks:
            summary = read_summary(store, root.rstrip("/"))
            parts = summary.parts if summary.format == "files" else []
            return {name for part in parts for name in part.split("/")}
    return set()
