"""Recording a local run, and cleaning up after it.

A local run has no resource to hold its status, so it saves a `RunRecord` in its scratch folder as
it goes. If it fails or is interrupted, the folder stays for `resume` and `debug`. If it succeeds or
ends in its plan, the record moves to the user's history and the folder is removed. A run that is
killed can do neither, so a later run to the same output removes what it left.
"""

import os
import posixpath
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from msgspec.structs import replace

from podreduce.client.local import history
from podreduce.client.local.runs import (
    RUN_RECORD,
    RunRecord,
    lock_run,
    remove_unrecorded,
    scratch_runs,
    still_under_way,
)
from podreduce.common.urls import is_remote
from podreduce.errors import JobError
from podreduce.io.outputs.lease import own_leases
from podreduce.io.outputs.result import Result
from podreduce.io.outputs.success import holds_output_of
from podreduce.job.packaging.requirements import located
from podreduce.spec.job import JobSpec
from podreduce.spec.protocol import Reason
from podreduce.spec.status import JobStatus
from podreduce.spec.task_spec import keeps_partitions
from podreduce.storage import NotFound, Store, StoreError
from podreduce.storage.documents import load, save
from podreduce.workdir.history import read_history, read_log
from podreduce.workdir.layout import Scratch
from podreduce.workdir.logs import abridged
from podreduce.workdir.removal import abort_uploads, recorded_uploads, remove_scratch

_REFRESH_SECONDS = 1
_ABANDONED_SECONDS = 600
_MOST_LOG_BYTES = 4 << 20
_LEAST_LOG_BYTES = 200
_STORE_FAULTS = ("StorageError", Reason.STORE_UNAVAILABLE)


class RunRecorder:
    """Saves one run's record, and removes its working data and that of runs which it replaces."""

    def __init__(self, store: Store, spec: JobSpec, name: str, uid: str) -> None:
        self._store = store
        self._name = name
        self._uid = uid
        self._output = spec.output.path
        self._scratch = Scratch(spec.scratch_folder(uid))
        self._record_url = f"{self._scratch.folder}/{RUN_RECORD}"
        self._root = posixpath.dirname(self._scratch.folder)
        self._due = 0.0
        self._stage: int | None = None  # of the stored record
        self._lock: IO[bytes] | None = None
        self._new_folders: set[Path] = set()
        self.describe(spec)

    def describe(self, spec: JobSpec) -> None:
        """Sets the spec that the record holds. It has the same output and scratch folder."""
        self._spec = spec.to_fields()
        self._named = {name: output.path for name, output in spec.named_outputs.items()}
        local = [
            Path(folder)
            for folder in (self._output, self._root, *self._named.values())
            if not is_remote(folder)
        ]
        self._new_folders |= {f for path in local for f in (path, *path.parents) if not f.exists()}

    def begin(self, status: JobStatus) -> None:
        """Locks a local scratch folder, so that other processes can tell that this run is alive."""
        if not is_remote(self._root):
            with suppress(OSError, JobError):  # the plan says what is wrong with the folder
                self._lock = self._lock or lock_run(self._scratch.folder)
                self._keep_code()
                self._store_in_scratch(status)

    def take_over(self, run: RunRecord) -> None:
        """Becomes the master of a stopped run. Raises `JobError` if another process was quicker."""
        with suppress(BlockingIOError, NotFound):
            self._lock = None if is_remote(self._root) else lock_run(self._scratch.folder)
            if load(self._store, self._record_url, RunRecord).updated == run.updated:
                return
        raise still_under_way(run)

    def _keep_code(self) -> None:
        """Copies the code to the scratch folder, since a resumed run cannot use temporary files."""
        code = self._spec["code"]
        if "bundle" in code:
            code["bundle"] = self._kept(code["bundle"])
        for number, found in enumerate(map(located, code.get("requirements", ()))):
            if found and not found.option:
                code["requirements"][number] = found.at(self._kept(found.path))

    def _kept(self, path: str) -> str:
        if not os.path.isfile(path) or path.startswith(self._scratch.folder):
            return path
        os.makedirs(self._scratch.code, exist_ok=True)
        return shutil.copy(path, self._scratch.code)

    def close(self) -> None:
        if self._lock:
            self._lock.close()

    def refresh(self, status: JobStatus) -> None:
        """Saves the record if it is due. On S3 it lets the plan report a broken store first."""
        is_due = time.monotonic() >= self._due or status.checkpoint.stage != self._stage
        if (self._lock or status.checkpoint.code) and is_due:
            self._due, self._stage = time.monotonic() + _REFRESH_SECONDS, status.checkpoint.stage
            self.save(status)

    def has_begun_to_commit(self) -> bool:
        with suppress(StoreError):
            return any(self._store.list(self._scratch.intents))
        return False

    def release_leases(self) -> None:
        """For a commit that was stopped before it began, so that no other job waits for it."""
        with suppress(StoreError, JobError):
            for folder in (self._output, *self._named.values()):
                self._store.delete(own_leases(self._store, folder, self._uid))

    def save(self, status: JobStatus) -> None:
        with suppress(StoreError, JobError):
            self._store_in_scratch(status)

    def keep_for_resuming(self, status: JobStatus) -> None:
        has_no_parts = "map" in status.tasks and not status.tasks["map"].done
        with suppress(StoreError, JobError):  # on a full disk, the record that is there will do
            if has_no_parts and not self.has_begun_to_commit():
                abort_uploads(self._store, self._scratch)
            self._store_in_scratch(status)
            self._remove_earlier_runs(self._partitions_begun(self._scratch), has_succeeded=False)
        self._remove_empty_folders()

    def keep_history(self, status: JobStatus, result: Result) -> None:
        with suppress(StoreError, JobError):  # the output is complete without the history
            record = self._whole_record(status)
            history.save_record(replace(record, skipped=result.skipped, warnings=result.warnings))
            self._remove_earlier_runs(result.partitions or (), has_succeeded=True)
        self.remove()

    @contextmanager
    def recording_failure(self, status: JobStatus) -> Iterator[None]:
        """Records the failure of a run whose working data the block removes.

        Without that record, `status` would show an earlier run to the same output as the latest.
        """
        record = self._record(status, scratch=None)
        is_readable = not is_remote(self._root) or status.reason not in _STORE_FAULTS
        if is_readable:
            with suppress(StoreError, JobError):
                record = self._whole_record(status)
        if status.reason != "OutputExists":  # that run never began, and the output is as it was
            history.save_record(record)
        yield
        with suppress(StoreError, JobError):
            if status.checkpoint.code and holds_output_of(self._store, self._output, self._uid):
                history.forget_failure(self._output)  # the purge has finished its commit

    def remove(self) -> None:
        with suppress(StoreError, JobError):
            remove_scratch(self._store, self._scratch)
        self._remove_empty_folders()

    def _store_in_scratch(self, status: JobStatus) -> None:
        record = self._record(status, scratch=self._scratch.folder, spec=self._spec)
        save(self._store, self._record_url, record)

    def _whole_record(self, status: JobStatus) -> RunRecord:
        store, folder = self._store, self._scratch.folder
        attempts = read_history(store, folder)
        room, logs = _MOST_LOG_BYTES, {}
        # From the shortest, so that what a log does not need of its share goes to the others.
        with_logs = sorted((a for a in attempts if a.log_bytes), key=lambda a: a.log_bytes)
        for position, attempt in enumerate(with_logs):
            share = max(_LEAST_LOG_BYTES, room // (len(with_logs) - position))
            logs[attempt.uid] = abridged(read_log(store, folder, attempt.uid), share)
            room -= min(share, attempt.log_bytes)
        return self._record(status, scratch=None, attempts=attempts, logs=logs)

    def _record(self, status: JobStatus, **fields: Any) -> RunRecord:
        return RunRecord(
            name=self._name,
            uid=self._uid,
            output=self._output,
            named_outputs=self._named,
            updated=time.time(),
            status=status.to_fields(),
            **fields,
        )

    def _remove_earlier_runs(self, partitions: Collection[str], has_succeeded: bool) -> None:
        """Removes the working data of failed or killed runs that this run supersedes."""
        for run in scratch_runs(self._store, self._root):
            if run.uid == self._uid or not run.is_over(_ABANDONED_SECONDS):
                continue
            earlier = Scratch(f"{self._root}/{run.uid}")
            if run.has_succeeded or self._supersedes(run, earlier, partitions, has_succeeded):
                remove_scratch(self._store, earlier)
        if not is_remote(self._root):
            remove_unrecorded(self._root)
        for folder in (self._output, *self._named.values()):
            self._store.sweep(folder)

    def _supersedes(
        self, run: RunRecord, earlier: Scratch, partitions: Collection[str], has_succeeded: bool
    ) -> bool:
        if run.output != self._output:
            return False
        if not has_succeeded and any(self._store.list(earlier.intents)):
            return False  # resuming it is the only way to finish its commit
        if not run.keeps_partitions or (has_succeeded and not keeps_partitions(self._spec)):
            return True
        return run.is_repeated_by(self._spec) and self._partitions_begun(earlier) <= set(partitions)

    def _partitions_begun(self, scratch: Scratch) -> set[str]:
        if not self._spec["output"].get("overwritePartitions"):
            return set()
        inside = f"{self._output}/"
        urls = (upload.url for upload in recorded_uploads(self._store, scratch))
        names = (url.removeprefix(inside) for url in urls if url.startswith(inside))
        return {posixpath.dirname(name) for name in names} - {""}  # "" is the plan's test upload

    def _remove_empty_folders(self) -> None:
        default_root = {Path(self._root)} if self._root.endswith("/_podreduce") else set()
        for folder in sorted(self._new_folders | default_root, reverse=True):
            with suppress(OSError):
                os.rmdir(folder)
