"""What a commit leaves in the working folder, for its own retries and for a purge."""

from podreduce.store.documents import Document, load, save
from podreduce.workdir.access import Workdir


class CommitNotice(Document, frozen=True, kw_only=True):
    """Tells a purge that a commit may be under way, and where."""

    folder: str


def stored_intents(workdir: Workdir) -> list[str]:
    """Their URLs, oldest first."""
    return [entry.url for entry in workdir.store.list(workdir.scratch.intents)]


class _SettledSchema(Document, frozen=True, kw_only=True):
    schema: bytes


def save_schema(workdir: Workdir, schema: bytes) -> None:
    """Leaves the schema that all Parquet parts must have, for the tasks that run again."""
    folder = workdir.scratch.schemas(workdir.manifest_uid)
    url = f"{folder}/{workdir.assignment.epoch:09}.json"
    save(workdir.store, url, _SettledSchema(schema=schema))


def settled_schema(workdir: Workdir) -> bytes | None:
    if not workdir.assignment.epoch:  # no commit has sent the job back
        return None
    saved = list(workdir.store.list(workdir.scratch.schemas(workdir.manifest_uid)))
    return load(workdir.store, saved[-1].url, _SettledSchema).schema if saved else None
