"""What an output folder holds, and whether a job may replace it."""

from typing import NamedTuple

from podreduce.errors import JobError
from podreduce.formats.names import is_part_name
from podreduce.outputs.success import SUCCESS, Summary, read_summary
from podreduce.store import Entry, NotFound, Store
from podreduce.store.documents import Unreadable

# Hidden, and with no extension, so that no other program takes it for data.
LOCAL_HISTORY = ".podreduce-history"
HISTORY_NAMES = (LOCAL_HISTORY, "_history.json")  # the second is what 0.1.0 wrote
LEASE_PREFIX = "_claim-"


class Contents(NamedTuple):
    folder: str
    summary: Summary | None
    leases: list[str]  # names, like `files`
    files: list[str]


def list_leases(store: Store, folder: str) -> list[Entry]:
    return [e for e in store.list(folder) if e.url.startswith(f"{folder}/{LEASE_PREFIX}")]


def contents_of(store: Store, folder: str) -> Contents:
    names = [entry.url.removeprefix(f"{folder}/") for entry in store.list(folder)]
    try:
        summary = read_summary(store, folder) if SUCCESS in names else None
    except (Unreadable, NotFound):
        summary = None
    leases = [name for name in names if name.startswith(LEASE_PREFIX)]
    return Contents(folder, summary, leases, [name for name in names if name not in leases])


def require_replaceable(contents: Contents, overwrite: bool, interrupted: bool) -> None:
    """`interrupted`: a commit has been cut short here, so no summary lists the parts."""
    if contents.files and not overwrite:
        raise JobError(
            "OutputExists",
            f"The output {contents.folder} already exists. Choose another folder, or replace an "
            "earlier job's output with --overwrite (output.overwrite in the spec).",
        )
    if contents.summary:
        ours = {SUCCESS, *HISTORY_NAMES, *contents.summary.parts}
    else:
        ours = {*HISTORY_NAMES, *filter(is_part_name, contents.files)} if interrupted else set()
    if foreign := [name for name in contents.files if name not in ours]:
        others = f" and {len(foreign) - 1} more" if len(foreign) > 1 else ""
        raise JobError(
            "OutputExists",
            f"The output {contents.folder} holds {foreign[0]}{others}, which no podreduce job "
            "wrote. Overwrite replaces only an earlier job's files: choose another folder.",
        )


def require_free(store: Store, folder: str, overwrite: bool) -> str | None:
    """Gives the UID of the job whose output would be replaced."""
    if store.stat(folder):
        raise JobError("OutputExists", f"The output {folder} is a file; it must be a folder.")
    contents = contents_of(store, folder)
    require_replaceable(contents, overwrite, interrupted=bool(contents.leases))
    return contents.summary.uid if contents.summary else None
