"""Storing an attempt's record and log as it runs. A store that is down costs only those."""

import sys
import time
from contextlib import suppress

from podreduce.common.progress import Progress
from podreduce.common.urls import is_remote
from podreduce.errors import JobError
from podreduce.spec.protocol import Assignment, Report
from podreduce.storage import Store, StoreError
from podreduce.storage.documents import save
from podreduce.workdir.history import REFRESH_SECONDS, AttemptRecord
from podreduce.workdir.layout import Scratch
from podreduce.workdir.logs import BoundedLog
from podreduce.worker.profiling.board import Board

_FIRST_SECONDS = 2  # most attempts that end sooner write once
_FEW_TASKS = 16  # can each write that often
_LOCAL_SECONDS = 1  # in a local folder, a write costs nothing


class Recorder:
    """Collects an attempt's log, and stores it with the attempt's record every few seconds."""

    def __init__(
        self, store: Store, assignment: Assignment, uid: str, node: str | None, echo: bool
    ) -> None:
        self._assignment = assignment
        self._uid = uid
        self._node = node
        self._echo = echo
        self._store = store
        self.board = Board()
        self._log = BoundedLog()
        self._stored_bytes = 0
        self._started = time.time()
        on_s3 = _FIRST_SECONDS if assignment.parallelism <= _FEW_TASKS else REFRESH_SECONDS
        self._refresh_seconds = on_s3 if is_remote(assignment.scratch) else _LOCAL_SECONDS
        self._due = time.monotonic() + min(_FIRST_SECONDS, self._refresh_seconds)

    def write(self, data: bytes) -> None:
        self._log.write(data)
        if self._echo:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()

    def refresh(self, progress: Progress) -> None:
        if time.monotonic() >= self._due:
            self.store(progress, None)
            self._due = time.monotonic() + self._refresh_seconds

    def store(self, progress: Progress, report: Report | None) -> None:
        if self._assignment.purge:
            return
        scratch, latest = Scratch(self._assignment.scratch), self.board.read()
        has_succeeded = report is not None and not report.failure
        record = AttemptRecord(
            uid=self._uid,
            assignment=self._assignment,
            node=self._node,
            started=self._started,
            updated=time.time(),
            ended=report is not None,
            records=progress.records,
            values=progress.values,
            log_bytes=self._log.written,
            failure=report.failure if report else None,
            counters=report.counters if report and has_succeeded else latest.counters,
            metrics=latest.metrics,
            position=latest.position,
            next=report.next if report else None,
            details=report.details if report else None,
        )
        with suppress(StoreError, JobError):
            if self._log.written > self._stored_bytes:
                self._store.put(scratch.log(self._uid), self._log.content())
                self._stored_bytes = self._log.written
            save(self._store, scratch.attempt_record(self._uid), record)
