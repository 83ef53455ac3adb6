"""Following a job's attempt records without reading any ended one twice."""

from podreduce.storage import Store
from podreduce.workdir.history import AttemptRecord, read_history

MOST_FOLLOWED = 8  # jobs whose records stay in memory


class History:
    """A cache of one job's attempt records. A refresh skips those of attempts that have ended."""

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._records: dict[str, AttemptRecord] = {}

    @property
    def records(self) -> list[AttemptRecord]:
        return list(self._records.values())

    def refresh(self, store: Store) -> None:
        known = {record.uid for record in self.records if record.ended}
        fresh = read_history(store, self._scratch, known)
        self._records = self._records | {record.uid: record for record in fresh}
