"""Refusing table formats whose folders also hold rows that were replaced or deleted."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress

from podreduce.common.urls import is_remote
from podreduce.errors import JobError
from podreduce.io.formats.faults import BadInput
from podreduce.storage import Entry, Store

# For each format: the folder that marks a table, and how the name of a file in it ends.
_MARKS: dict[str, tuple[str, str | tuple[str, ...]]] = {
    "a Delta": ("_delta_log", ""),
    "a Hudi": (".hoodie", ""),
    "an Iceberg": ("metadata", (".metadata.json", ".metadata.json.gz")),
}


def refuse_tables(
    store: Store, root: str, prefix: str, files: Sequence[Entry], listed: Sequence[Entry]
) -> None:
    """Refuses files in a Delta, Hudi or Iceberg table, whose folder may be above `root`.

    `listed` is what begins with `prefix` in `root`.
    """
    folders = {above for url in {posixpath.dirname(f.url) for f in files} for above in _up(url)}
    for table, (mark, endings) in _MARKS.items():
        if f"/{mark}/" in f"{root}/":
            continue  # the job asks for the table's own records
        marked = {
            entry.url.rpartition(f"/{mark}/")[0]
            for entry in listed
            if f"/{mark}/" in entry.url and entry.url.endswith(endings)
        }
        for folder in sorted(folders):
            was_listed = is_remote(folder) and f"{folder}/".startswith(
                f"{root.rstrip('/')}/{prefix}"
            )
            # Any folder may hold a large `metadata`. An Iceberg table's rows are in `data`.
            is_likely = mark != "metadata" or f"{folder}/data" in folders
            if folder in marked or (
                is_likely and not was_listed and _holds(store, f"{folder}/{mark}", endings)
            ):
                raise BadInput(
                    f"{folder} is {table} table (it holds {mark}), whose files include "
                    "superseded rows; export the table to plain Parquet first"
                )


def _up(folder: str) -> Iterator[str]:
    while folder not in ("/", "", "s3:", "hf:"):
        yield folder
        folder = posixpath.dirname(folder)


def _holds(store: Store, folder: str, endings: str | tuple[str, ...]) -> bool:
    with suppress(JobError, OSError):  # the job need not have the right to look above its input
        if not is_remote(folder):
            return any(name.endswith(endings) for name in [*os.listdir(folder), ""])
        return any(entry.url.endswith(endings) for entry in store.list(folder))
    return False
