"""A job's output folder: its summary, and whether what is there may be replaced."""

from typing import NamedTuple

from podreduce.errors import JobError
from podreduce.formats import is_part_name
from podreduce.model.result import Result
from podreduce.store import Entry, NotFound, Store
from podreduce.tasks.documents import Document, Unreadable, load

SUCCESS = "_SUCCESS"
LOCAL_HISTORY = "_history.json"
CLAIM_PREFIX = "_claim-"


class Summary(Document, frozen=True, kw_only=True):
    """The content of `_SUCCESS`."""

    job: str
    uid: str
    parts: list[str]  # names in the folder
    counters: dict[str, int]
    skipped: list[str] = []
    warnings: list[str] = []


def read_summary(store: Store, folder: str) -> Summary:
    return load(store, f"{folder}/{SUCCESS}", Summary)


def read_result(store: Store, folder: str) -> Result:
    summary = read_summary(store, folder)
    parts = [f"{folder}/{name}" for name in summary.parts]
    return Result(folder, parts, summary.counters, summary.skipped, summary.warnings)


class Contents(NamedTuple):
    folder: str
    summary: Summary | None
    claims: list[str]  # names, like `files`
    files: list[str]


def list_claims(store: Store, folder: str) -> list[Entry]:
    return [e for e in store.list(folder) if e.url.startswith(f"{folder}/{CLAIM_PREFIX}")]


def inspect(store: Store, folder: str) -> Contents:
    names = [entry.url.removeprefix(f"{folder}/") for entry in store.list(folder)]
    try:
        summary = read_summary(store, folder) if SUCCESS in names else None
    except (Unreadable, NotFound):
        summary = None
    claims = [name for name in names if name.startswith(CLAIM_PREFIX)]
    return Contents(folder, summary, claims, [name for name in names if name not in claims])


def require_replaceable(contents: Contents, overwrite: bool, interrupted: bool) -> None:
    """`interrupted`: a commit has been cut short here, so no summary lists the parts."""
    if contents.files and not overwrite:
        raise JobError(
            "OutputExists",
            f"The output {contents.folder} already exists. Choose another folder, or replace an "
            "earlier job's output with --overwrite (output.overwrite in a manifest).",
        )
    if contents.summary:
        ours = {SUCCESS, LOCAL_HISTORY, *contents.summary.parts}
    else:
        ours = {LOCAL_HISTORY, *filter(is_part_name, contents.files)} if interrupted else set()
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
    contents = inspect(store, folder)
    require_replaceable(contents, overwrite, interrupted=bool(contents.claims))
    return contents.summary.uid if contents.summary else None
