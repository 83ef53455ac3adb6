"""What an output folder holds, and whether a job may replace it.

Overwriting deletes only an earlier job's own files: those that its `_SUCCESS` lists, or the parts
of a commit that was interrupted. A folder with any other file is refused, so a mistyped path cannot
destroy data.
"""

import posixpath
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from podreduce.errors import JobError
from podreduce.io.formats.names import (
    LEASE_PREFIX,
    REPLACING,
    folder_columns,
    format_of,
    is_part_name,
)
from podreduce.io.outputs.path_checks import require_real_folders
from podreduce.io.summary import Summary, read_summary
from podreduce.spec.names import SUCCESS
from podreduce.spec.task_spec import OutputSpec
from podreduce.storage import Entry, NotFound, Store
from podreduce.storage.documents import Document, Unreadable, load

# Where releases up to 0.2.0 left a local run's history, in its output folder.
HISTORY_NAMES = (".podreduce-history", "_history.json")


class Replacing(Document, frozen=True, kw_only=True):
    """The content of `.podreduce-replacing`, which records a folder's state during a commit.

    It is written before `_SUCCESS` is deleted, if some partitions are kept or users name the files.
    """

    uid: str
    kept: list[str]  # parts
    partitions: list[str]  # that may be half replaced
    earlier: Summary | None = None  # what `_SUCCESS` last held
    names: list[str] = []  # of the files that are ours, though they do not look like parts


class Contents(NamedTuple):
    """A listing of an output folder, with the content of its marker files."""

    folder: str
    summary: Summary | None
    leases: list[str]  # names, like `files`
    files: list[str]
    replacing: Replacing | None

    @property
    def uid(self) -> str | None:
        """The UID of the job whose whole output is there."""
        return self.summary.uid if self.summary else None

    @property
    def latest_summary(self) -> Summary | None:
        """The content of `_SUCCESS`, or its last content while partitions are being replaced."""
        return self.replacing.earlier if self.replacing else self.summary

    @property
    def user_named_files(self) -> list[str]:
        """Earlier jobs' files that do not look like parts, and are known only from a list."""
        if self.replacing:
            return self.replacing.names
        return self.summary.user_named_files if self.summary else []

    @property
    def inner_folders(self) -> set[str]:
        return set(map(posixpath.dirname, self.files)) - {""}


def list_leases(store: Store, folder: str) -> list[Entry]:
    return [e for e in store.list(folder) if e.url.startswith(f"{folder}/{LEASE_PREFIX}")]


def contents_of(store: Store, folder: str) -> Contents:
    names = [entry.url.removeprefix(f"{folder}/") for entry in store.list(folder)]
    try:
        summary = read_summary(store, folder) if SUCCESS in names else None
    except (Unreadable, NotFound):
        summary = None
    leases = [name for name in names if name.startswith(LEASE_PREFIX)]
    replacing = None
    if REPLACING in names and not summary:
        with suppress(NotFound):
            replacing = load(store, f"{folder}/{REPLACING}", Replacing)
    files = [name for name in names if not name.startswith(LEASE_PREFIX)]
    return Contents(folder, summary, leases, files, replacing)


def require_replaceable(
    contents: Contents, overwrite: bool, interrupted: bool, advice: str = ""
) -> None:
    """Raises `OutputExists` unless the folder is empty, or holds only what may be overwritten.

    `interrupted` says that a commit stopped halfway here, so no `_SUCCESS` lists the parts.
    """
    if contents.files and not overwrite:
        advice = advice or "Choose another folder."
        raise JobError("OutputExists", f"The output {contents.folder} already exists. {advice}")
    if contents.summary:
        ours = {SUCCESS, REPLACING, *HISTORY_NAMES, *contents.summary.parts}
    elif interrupted or contents.replacing:
        ours = {REPLACING, *HISTORY_NAMES, *filter(is_part_name, contents.files)}
        ours.update(contents.user_named_files)
    else:
        ours = set()
    foreign = [name for name in contents.files if name not in ours]
    if inner := [
        name.removesuffix(f"/{SUCCESS}") for name in foreign if name.endswith(f"/{SUCCESS}")
    ]:
        others = f" and {len(inner) - 1} more" if len(inner) > 1 else ""
        raise JobError(
            "OutputExists",
            f"The output {contents.folder} holds other jobs' outputs: {inner[0]}{others}. "
            "Overwrite replaces only one job's files: name one of those, or another folder.",
        )
    if foreign:
        others = f" and {len(foreign) - 1} more" if len(foreign) > 1 else ""
        raise JobError(
            "OutputExists",
            f"The output {contents.folder} holds {foreign[0]}{others}, which no {SUCCESS} there "
            "lists. Overwrite replaces only an earlier job's files: choose another folder.",
        )


def require_free(
    store: Store, outputs: Mapping[str, OutputSpec], name: str, uid: str = ""
) -> Contents:
    """Checks, without a lease, that an output may be written. The job `uid` may write again."""
    output = outputs[name]
    if store.stat(output.path):
        raise JobError("OutputExists", f"The output {output.path} is a file; it must be a folder.")
    contents = contents_of(store, output.path)
    while True:
        try:
            overwrite = bool(output.overwrite or output.overwrite_partitions or contents.uid == uid)
            advice = _advice(outputs, name, contents)
            require_replaceable(contents, overwrite, bool(contents.leases), advice)
            if output.overwrite_partitions:
                intact_parts(contents, output.partition_by, output.format)
            else:
                require_real_folders(output.path, contents.inner_folders)
            return contents
        except JobError:
            # Another job's commit may have changed the folder between our listing and our reading.
            if contents == (contents := contents_of(store, output.path)):
                raise


def _advice(outputs: Mapping[str, OutputSpec], name: str, contents: Contents) -> str:
    """What to do about an existing output. It never advises an `--overwrite` that drops days."""
    field = f"namedOutputs.{name}" if name else "output"
    if outputs[name].partition_by and contents.inner_folders:
        flag = f"overwritePartitions in {field}" if name else "--overwrite-partitions"
        return f"Choose another folder, or set {flag} to replace only what this job writes."
    if any(output.overwrite_partitions for output in outputs.values()):
        return (
            "Give each run its own folder for it, or set partitionBy and overwritePartitions in "
            f"{field} (with --spec)."
        )
    return (
        "Choose another folder, or replace an earlier job's output with --overwrite "
        "(output.overwrite in the spec)."
    )


def intact_parts(contents: Contents, columns: Sequence[str], format: str) -> list[str]:
    """The earlier parts that may be kept beside new partitions of this shape."""
    if contents.summary:
        parts = [] if contents.summary.is_empty else contents.summary.parts
    elif contents.replacing:
        parts = contents.replacing.kept
    elif any(map(is_part_name, contents.files)):
        raise JobError(
            "OutputExists",
            f"A commit to {contents.folder} was interrupted, so its partitions cannot be kept. "
            "Resume that job, or run it again.",
        )
    else:
        parts = []
    for part in parts[:1]:
        if (list(folder_columns(part)), format_of(part)) != (list(columns), format):
            raise JobError(
                "OutputExists",
                f"The output {contents.folder} holds {part}, which does not fit {format} that is "
                f"partitioned by {', '.join(columns)}. Choose another folder for this job.",
            )
    return sorted(set(parts) & set(contents.files))  # old partitions may have been removed by hand
