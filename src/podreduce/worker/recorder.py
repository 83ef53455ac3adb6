"""Storing an attempt's record and log as it runs. A store that is down costs only those."""

import sys
import time
from contextlib import suppress

from podreduce.errors import JobError
from podreduce.spec.protocol import Assignment, Report
from podreduce.store import Router, StoreError
from podreduce.store.documents import save
from podreduce.workdir.history import REFRESH_SECONDS, AttemptRecord
from podreduce.workdir.layout import Scratch
from podreduce.worker.log import BoundedLog

_FIRST_SECONDS = 2  # most attempts that end sooner write once
_RETRY_TIMEOUT = 2


class Recorder:
    def __init__(self, assignment: Assignment, uid: str, node: str | None, echo: bool) -> None:
        self._assignment = assignment
        self._uid = uid
        self._node = node
        self._echo = echo
        self._store = Router(retry_timeout=_RETRY_TIMEOUT)
        self._log = BoundedLog()
        self._stored_bytes = 0
        self._started = time.time()
        self._due = time.monotonic() + _FIRST_SECONDS

    def write(self, data: bytes) -> None:
        self._log.write(data)
        if self._echo:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()

    def refresh(self, records: int) -> None:
        if time.monotonic() >= self._due:
            self.store(records, None)
            self._due = time.monotonic() + REFRESH_SECONDS

    def store(self, records: int, report: Report | None) -> None:
        if self._assignment.purge:
            return
        scratch = Scratch(self._assignment.scratch)
        record = AttemptRecord(
            uid=self._uid,
            assignment=self._assignment,
            node=self._node,
            started=self._started,
            updated=time.time(),
            ended=report is not None,
            records=records,
            log_bytes=self._log.written,
            failure=report.failure if report else None,
            counters=report.counters if report else {},
        )
        with suppress(StoreError, JobError):
            if self._log.written > self._stored_bytes:
                self._store.put(scratch.log(self._uid), self._log.content())
                self._stored_bytes = self._log.written
            save(self._store, scratch.attempt_record(self._uid), record)
