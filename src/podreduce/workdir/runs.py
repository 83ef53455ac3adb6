"""What a local run leaves in place of a resource, for `dashboard`, `logs` and `debug`."""

import posixpath
from contextlib import suppress
from typing import Any

from podreduce.outputs.folder import LOCAL_HISTORY
from podreduce.store import NotFound, Store
from podreduce.store.documents import Document, load
from podreduce.workdir.history import AttemptRecord, read_log

RUN_RECORD = "run.json"


class RunRecord(Document, frozen=True, kw_only=True):
    """Kept in the scratch folder, and moved to the output folder when the run succeeds."""

    name: str
    uid: str
    output: str
    scratch: str | None  # None once it has succeeded
    updated: float
    status: dict[str, Any]  # a `JobStatus`
    attempts: list[AttemptRecord] = []
    logs: dict[str, str] = {}  # by attempt UID, once the scratch folder is gone

    def log_of(self, store: Store, uid: str) -> str:
        return read_log(store, self.scratch, uid) if self.scratch else self.logs.get(uid, "")


def scratch_runs(store: Store, scratch_root: str) -> list[RunRecord]:
    """Runs that are under way or have failed, without their attempts."""
    runs = []
    for entry in store.list(scratch_root):
        if posixpath.relpath(entry.url, scratch_root).partition("/")[2] == RUN_RECORD:
            with suppress(NotFound):  # it has just ended
                runs.append(load(store, entry.url, RunRecord))
    return runs


def find_run(store: Store, output: str) -> RunRecord | None:
    """The latest run aimed at the absolute folder `output`."""
    root = posixpath.join(posixpath.dirname(output), "_podreduce")
    runs = [run for run in scratch_runs(store, root) if run.output == output]
    with suppress(NotFound):
        runs.append(load(store, f"{output}/{LOCAL_HISTORY}", RunRecord))
    return max(runs, key=lambda run: run.updated, default=None)
