"""The record of a local run, which replaces a cluster's resource for `status` and `resume`.

A run that is killed cannot record its end. So a run holds a file lock in its scratch folder for as
long as it lives. On S3, which has no locks, a run counts as killed once its record is stale.
"""

import fcntl
import os
import posixpath
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from msgspec.structs import replace

from podreduce.common.urls import require_plain_name
from podreduce.errors import JobError
from podreduce.io.summary import Summary
from podreduce.spec.task_spec import keeps_partitions
from podreduce.storage import NotFound, Store
from podreduce.storage.documents import Document, load
from podreduce.storage.folder import open_making_folders
from podreduce.workdir.commits import summary_of_job
from podreduce.workdir.history import AttemptRecord, read_log

RUN_RECORD = "run.json"
_LOCK = "run.lock"
_LOOK_SECONDS = 2


class RunRecord(Document, frozen=True, kw_only=True):
    """The stored state of a local run.

    It is in the scratch folder while the run has working data, and then in the user's history.
    """

    version: int = 2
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
    # Set after a success. Unlike those in `_SUCCESS`, these quote records and keys.
    skipped: list[str] = []
    warnings: list[str] = []

    def __post_init__(self) -> None:
        require_plain_name(self.uid)

    @property
    def keeps_partitions(self) -> bool:
        return keeps_partitions(self.spec)

    @property
    def address(self) -> str:
        """The path by which commands find the run.

        That is its output, or its scratch folder if the output is a table that several runs share.
        """
        return self.scratch if self.scratch and self.keeps_partitions else self.output

    def is_repeated_by(self, spec: Mapping[str, Any]) -> bool:
        """Runs to one table may write different partitions, so only a repeat stands for a run."""
        return all(self.spec.get(name) == spec.get(name) for name in ("inputs", "params"))

    def is_over(self, silence_seconds: float) -> bool:
        """Whether the run has ended or was killed, judged by its lock or else by its record."""
        if self.scratch and (is_locked := _is_locked(self.scratch)) is not None:
            return not is_locked
        return self._has_ended or time.time() - self.updated > silence_seconds

    def was_killed(self, silence_seconds: float) -> bool:
        return bool(self.scratch) and not self._has_ended and self.is_over(silence_seconds)

    @property
    def has_succeeded(self) -> bool:
        return self.status.get("phase") == "Succeeded"

    def summary(self, store: Store) -> Summary | None:
        """The summary of the run's output, or None once another job has replaced that output."""
        if not (summary := summary_of_job(store, self.output, self.uid, self.scratch)):
            return None
        skipped, warnings = self.skipped or summary.skipped, self.warnings or summary.warnings
        return replace(summary, skipped=skipped, warnings=warnings)

    @property
    def _has_ended(self) -> bool:
        return self.status.get("phase") in ("Succeeded", "Failed")

    def log_of(self, store: Store, uid: str) -> str:
        return read_log(store, self.scratch, uid) if self.scratch else self.logs.get(uid, "")


def lock_run(scratch: str) -> IO[bytes]:
    """Locks the scratch folder until the returned file is closed.

    Raises `BlockingIOError` if a run holds it. Those who only look hold it for a moment.
    """
    give_up = time.monotonic() + _LOOK_SECONDS
    while True:
        lock = open_making_folders(f"{scratch}/{_LOCK}")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            if time.monotonic() > give_up:
                raise
            time.sleep(0.01)
            continue
        if os.fstat(lock.fileno()).st_nlink:
            return lock
        lock.close()  # `remove_unrecorded` took the folder for a dead run's


def _is_locked(scratch: str) -> bool | None:
    """Whether a run holds the folder's lock, or None if there is no lock file, as on S3."""
    try:
        with open(f"{scratch}/{_LOCK}", "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return True if isinstance(error, BlockingIOError) else None
    return False


def remove_unrecorded(scratch_root: str) -> None:
    """Removes the local folders of runs that were killed before they stored a record."""
    for path in Path(scratch_root).glob(f"*/{_LOCK}"):
        with suppress(OSError), path.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            if not path.with_name(RUN_RECORD).exists():
                shutil.rmtree(path.parent)


def scratch_runs(store: Store, scratch_root: str) -> list[RunRecord]:
    """Runs that are under way or have failed, without their attempts."""
    runs = []
    for entry in store.list(scratch_root):
        if posixpath.relpath(entry.url, scratch_root).partition("/")[2] == RUN_RECORD:
            with suppress(NotFound):  # it has just ended
                run = load(store, entry.url, RunRecord)
                runs.append(replace(run, scratch=posixpath.dirname(entry.url)))
    return runs


def runs_to(store: Store, output: str) -> list[RunRecord]:
    """The runs aimed at the absolute folder `output` that have working data, oldest first."""
    root = posixpath.join(posixpath.dirname(output), "_podreduce")
    runs = (run for run in scratch_runs(store, root) if run.output == output)
    return sorted(runs, key=lambda run: run.updated)


def stopped_runs(store: Store, output: str, silence_seconds: float) -> list[RunRecord]:
    """The runs to a table that failed or were killed, and can be resumed. Oldest first."""
    return [
        run
        for run in runs_to(store, output)
        if run.keeps_partitions and not run.has_succeeded
        if run.is_over(silence_seconds)
    ]


def still_under_way(run: RunRecord) -> JobError:
    return JobError("WrongCall", f"The run {run.name} is still under way")
