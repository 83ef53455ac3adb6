"""What a commit leaves in the working folder, for its own retries and for a purge."""

from contextlib import suppress

from podreduce.outputs.success import Summary, own_summary
from podreduce.store import NotFound, Store
from podreduce.store.documents import Document, load
from podreduce.workdir.access import Workdir
from podreduce.workdir.layout import Scratch


class CommitNotice(Document, frozen=True, kw_only=True):
    """Tells a purge that a commit may be under way, and where."""

    folder: str
    named_folders: list[str] = []

    @property
    def folders(self) -> list[str]:
        return [self.folder, *self.named_folders]


def stored_intents(workdir: Workdir) -> list[str]:
    """Their URLs, oldest first."""
    return [entry.url for entry in workdir.store.list(workdir.scratch.intents)]


def summary_of_job(store: Store, output: str, uid: str, scratch: str | None) -> Summary | None:
    """In a table, `_SUCCESS` is soon another day's, so the job has a copy of its own."""
    if (summary := own_summary(store, output, uid)) or not scratch:
        return summary
    with suppress(NotFound):
        return load(store, Scratch(scratch).outcome, Summary)
    return None
