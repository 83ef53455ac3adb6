"""What a commit leaves in the working folder, for its own retries and for a purge."""

from podreduce.store.documents import Document
from podreduce.workdir.access import Workdir


class CommitNotice(Document, frozen=True, kw_only=True):
    """Tells a purge that a commit may be under way, and where."""

    folder: str
    named_folders: list[str] = []


def stored_intents(workdir: Workdir) -> list[str]:
    """Their URLs, oldest first."""
    return [entry.url for entry in workdir.store.list(workdir.scratch.intents)]
