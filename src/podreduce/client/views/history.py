"""Following a job's attempt records without reading any ended one twice."""

from collections.abc import Iterable

from podreduce.storage import Store
from podreduce.workdir.history import AttemptRecord, read_history, records_of

MOST_FOLLOWED = 8  # jobs whose records stay in memory


class History:
    """A cache of one job's attempt records. A refresh skips those of attempts that have ended."""

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._records: dict[str, AttemptRecord] = {}

    @property
    def records(self) -> list[AttemptRecord]:
        return list(self._records.values())

    def refresh(self, store: Store, uids: Iterable[str] | None = None) -> list[AttemptRecord]:
        """With `uids`, it looks only for those attempts, which saves a listing of all."""
        known = {record.uid for record in self.records if record.ended}
        if uids is None:
            fresh = read_history(store, self._scratch, known)
        else:
            fresh = records_of(store, self._scratch, set(uids) - known)
        self._records = self._records | {record.uid: record for record in fresh}
        return self.records
