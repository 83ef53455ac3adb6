"""What a commit leaves in the working folder, for its own retries and for a purge."""

from contextlib import suppress

from podreduce.io.outputs.success import own_summary
from podreduce.io.summary import Summary
from podreduce.storage import NotFound, Store
from podreduce.storage.documents import Document, load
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
    """The job's own copy of `_SUCCESS` also has the skipped records and their errors' messages.

    It is None once the output has been replaced. In a table, another day's commit does not do that.
    """
    summary = own_summary(store, output, uid)
    with suppress(NotFound):
        outcome = load(store, Scratch(scratch).outcome, Summary) if scratch else None
        if outcome and (summary or outcome.replaced is not None):
            return outcome
    return summary
