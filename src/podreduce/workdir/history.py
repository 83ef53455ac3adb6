"""What each attempt leaves for people: a record of how it went, and its log."""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress

from podreduce.common.concurrency import overlapped
from podreduce.common.urls import require_plain_name
from podreduce.spec.metrics import Metrics, Position
from podreduce.spec.protocol import Assignment, Details, Failure, NextStage
from podreduce.storage import NotFound, Store
from podreduce.storage.documents import Document, load
from podreduce.workdir.layout import Scratch

REFRESH_SECONDS = 10


class AttemptRecord(Document, frozen=True, kw_only=True):
    """How one attempt is going, or how it ended.

    It is rewritten at least every `REFRESH_SECONDS` while the attempt runs. That of a lost attempt
    never ends.
    """

    version: int = 2
    uid: str
    assignment: Assignment
    node: str | None
    started: float  # seconds since 1970, by the node's clock
    updated: float
    ended: bool
    records: int  # begun so far; in reduce, keys
    log_bytes: int
    values: int = 0  # that a reduce has read so far
    failure: Failure | None = None
    counters: dict[str, int] = {}  # until it has succeeded, only the user's so far
    metrics: dict[str, Metrics] = {}  # by function
    position: Position | None = None
    next: NextStage | None = None  # that a plan or a seal has chosen
    details: Details | None = None

    def __post_init__(self) -> None:
        require_plain_name(self.uid)


def read_history(store: Store, scratch: str, known: Container[str] = ()) -> list[AttemptRecord]:
    """The records in order of start. Attempts whose UID is `known` are not fetched again."""
    records = attempt_records(store, scratch, known)
    return sorted(records, key=lambda record: (record.started, record.uid))


def attempt_records(
    store: Store, scratch: str, known: Container[str] = ()
) -> Iterator[AttemptRecord]:
    """Like `read_history`, but one at a time and in any order."""
    urls = (
        entry.url
        for entry in store.walk(Scratch(scratch).history)
        if entry.url.rpartition("/")[2].removesuffix(".json") not in known
    )

    return _records_at(store, urls)


def records_of(store: Store, scratch: str, uids: Iterable[str]) -> list[AttemptRecord]:
    """The records that these attempts have stored so far."""
    return list(_records_at(store, map(Scratch(scratch).attempt_record, uids)))


def _records_at(store: Store, urls: Iterable[str]) -> Iterator[AttemptRecord]:
    def read(url: str) -> AttemptRecord | None:
        with suppress(NotFound):  # the job is being deleted
            return load(store, url, AttemptRecord)
        return None

    return filter(None, overlapped(read, urls))


def read_log(store: Store, scratch: str, uid: str) -> str:
    try:
        return store.get(Scratch(scratch).log(uid)).decode(errors="replace")
    except NotFound:
        return ""
