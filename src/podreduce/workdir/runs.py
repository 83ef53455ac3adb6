"""What a local run leaves in place of a resource, for `dashboard`, `debug` and `resume`."""

import fcntl
import os
import posixpath
import time
from contextlib import suppress
from typing import IO, Any

from msgspec.structs import replace

from podreduce.outputs.folder import HISTORY_NAMES
from podreduce.store import Entry, NotFound, Store
from podreduce.store.documents import Document, load
from podreduce.urls import require_plain_name
from podreduce.workdir.history import AttemptRecord, read_log

RUN_RECORD = "run.json"
_LOCK = "run.lock"


class RunRecord(Document, frozen=True, kw_only=True):
    """Kept in the scratch folder, and moved to the output folder when the run succeeds."""

    name: str
    uid: str
    output: str
    scratch: str | None  # None once its working data is gone
    updated: float
    status: dict[str, Any]  # a `JobStatus`
    named_outputs: dict[str, str] = {}
    spec: dict[str, Any] = {}  # for `resume`, until the run has succeeded
    attempts: list[AttemptRecord] = []
    logs: dict[str, str] = {}  # by attempt UID, once the scratch folder is gone

    def __post_init__(self) -> None:
        require_plain_name(self.uid)

    def was_killed(self, silence_seconds: float) -> bool:
        """A killed run cannot record its end. It lets go of its lock, and falls silent."""
        if not self.scratch or self.status.get("phase") in ("Succeeded", "Failed"):
            return False
        with suppress(OSError), open(f"{self.scratch}/{_LOCK}", "rb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            return True
        return time.time() - self.updated > silence_seconds

    def log_of(self, store: Store, uid: str) -> str:
        return read_log(store, self.scratch, uid) if self.scratch else self.logs.get(uid, "")


def lock_run(scratch: str) -> IO[bytes]:
    os.makedirs(scratch, exist_ok=True)
    lock = open(f"{scratch}/{_LOCK}", "wb")  # noqa: SIM115 (it is held for the whole run)
    fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


def history_in(store: Store, output: str) -> Entry | None:
    """The file in which a run that succeeded left its record."""
    return next(filter(None, (store.stat(f"{output}/{name}") for name in HISTORY_NAMES)), None)


def scratch_runs(store: Store, scratch_root: str) -> list[RunRecord]:
    """Runs that are under way or have failed, without their attempts."""
    runs = []
    for entry in store.list(scratch_root):
        if posixpath.relpath(entry.url, scratch_root).partition("/")[2] == RUN_RECORD:
            with suppress(NotFound):  # it has just ended
                run = load(store, entry.url, RunRecord)
                runs.append(replace(run, scratch=posixpath.dirname(entry.url)))
    return runs


def find_run(store: Store, output: str) -> RunRecord | None:
    """The latest run aimed at the absolute folder `output` that left an output or working data."""
    root = posixpath.join(posixpath.dirname(output), "_podreduce")
    runs = [run for run in scratch_runs(store, root) if run.output == output]
    if history := history_in(store, output):
        with suppress(NotFound):
            runs.append(load(store, history.url, RunRecord))
    return max(runs, key=lambda run: run.updated, default=None)
