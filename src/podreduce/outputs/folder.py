"""What an output folder holds, and whether a job may replace it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from podreduce.errors import JobError
from podreduce.formats.names import folder_columns, format_of, is_part_name
from podreduce.outputs.success import SUCCESS, Summary, read_summary
from podreduce.store import Entry, NotFound, Store
from podreduce.store.documents import Document, Unreadable, load

# Hidden, and with no extension, so that no other program takes it for data.
LOCAL_HISTORY = ".podreduce-history"
HISTORY_NAMES = (LOCAL_HISTORY, "_history.json")  # the second is what 0.1.0 wrote
REPLACING = ".podreduce-replacing"
LEASE_PREFIX = "_claim-"


class Replacing(Document, frozen=True, kw_only=True):
    """Stands in for `_SUCCESS` while some partitions are replaced, and says which are whole."""

    uid: str
    kept: list[str]  # parts
    partitions: list[str]  # that may be half replaced


class Contents(NamedTuple):
    folder: str
    summary: Summary | None
    leases: list[str]  # names, like `files`
    files: list[str]
    replacing: Replacing | None

    @property
    def uid(self) -> str | None:
        """The UID of the job whose whole output is there."""
        return self.summary.uid if self.summary else None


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


def require_replaceable(contents: Contents, overwrite: bool, interrupted: bool) -> None:
    """`interrupted`: a commit has been cut short here, so no summary lists the parts."""
    if contents.files and not overwrite:
        raise JobError(
            "OutputExists",
            f"The output {contents.folder} already exists. Choose another folder, or replace an "
            "earlier job's output with --overwrite (output.overwrite in the spec).",
        )
    if contents.summary:
        ours = {SUCCESS, REPLACING, *HISTORY_NAMES, *contents.summary.parts}
    elif interrupted or contents.replacing:
        ours = {REPLACING, *HISTORY_NAMES, *filter(is_part_name, contents.files)}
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


def require_free(store: Store, folder: str, overwrite: bool) -> Contents:
    if store.stat(folder):
        raise JobError("OutputExists", f"The output {folder} is a file; it must be a folder.")
    contents = contents_of(store, folder)
    require_replaceable(contents, overwrite, interrupted=bool(contents.leases))
    return contents


def whole_parts(contents: Contents, columns: Sequence[str], format: str) -> list[str]:
    """The earlier parts that may be kept beside new partitions of this shape."""
    if contents.summary:
        parts = contents.summary.parts
    elif contents.replacing:
        parts = contents.replacing.kept
    elif any(map(is_part_name, contents.files)):
        raise JobError(
            "OutputExists",
            f"A commit to {contents.folder} was cut short, so its partitions cannot be kept. "
            "Resume that job, or replace the whole output with --overwrite.",
        )
    else:
        parts = []
    for part in parts[:1]:
        if (list(folder_columns(part)), format_of(part)) != (list(columns), format):
            raise JobError(
                "OutputExists",
                f"The output {contents.folder} holds {part}, which does not fit {format} that is "
                f"partitioned by {', '.join(columns)}. Replace all of it with --overwrite.",
            )
    return sorted(set(parts) & set(contents.files))  # old partitions may have been removed by hand
