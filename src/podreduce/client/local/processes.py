"""Running attempts as local processes, which the scheduler sees just as it sees pods."""

import dataclasses
import os
import select
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import msgspec

from podreduce.client.local.requests import OFFERS, ForkRequest, ServerSetup
from podreduce.errors import JobFailed
from podreduce.scheduler import Attempt, State
from podreduce.spec import protocol
from podreduce.spec.protocol import Assignment, Failure, Reason, Report

_STOPPED = Report(failure=Failure(Reason.DISRUPTED, "it was stopped"))
_SILENT = Report(failure=Failure(Reason.CRASHED, "its process was killed from outside"))


class Processes:
    """The client of the fork server. It starts and stops attempts, and tracks their states."""

    def __init__(self, server: "subprocess.Popen[bytes]", folder: Path | None) -> None:
        """The server removes `folder` when the run ends, even if the run is killed."""
        self.attempts: dict[str, Attempt] = {}
        self._host = socket.gethostname()
        self._unread = b""
        self.folder = folder or Path(tempfile.mkdtemp(prefix="podreduce-"))
        self._server = server
        assert self._server.stdin and self._server.stdout
        self._requests, self._endings = self._server.stdin, self._server.stdout
        self._send(ServerSetup(str(self.folder)))

    def start(self, assignment: Assignment, spec_json: str, variables: dict[str, str]) -> str:
        uid = uuid.uuid4().hex
        self.attempts[uid] = Attempt.of(
            assignment, uid, state=State.RUNNING, node=self._host, started_at=time.time()
        )
        environment = variables | protocol.assignment_environment(assignment, spec_json)
        environment |= {protocol.UID_VARIABLE: uid, protocol.NODE_VARIABLE: self._host}
        self._send(ForkRequest(uid, environment))
        return uid

    def stop(self, attempt: Attempt) -> None:
        if attempt.live:
            self._end(attempt, _STOPPED, leaving=True)
            self._send(ForkRequest(attempt.uid, None))
        else:
            del self.attempts[attempt.uid]

    def wait(self, seconds: float) -> list[Attempt]:
        """Waits up to `seconds`, and returns the attempts that have ended by themselves."""
        if not select.select([self._endings], [], [], max(0, seconds))[0]:
            return []
        if not (data := os.read(self._endings.fileno(), 1 << 16)):
            raise JobFailed(Reason.CRASHED, "The process that starts this job's tasks has ended.")
        *lines, self._unread = (self._unread + data).split(b"\n")
        ended = []
        for uid, _, report in (line.partition(b" ") for line in lines):
            attempt = self.attempts.get(uid.decode())
            if report in OFFERS.values():
                if attempt and attempt.live:
                    offered_at = time.time() if report == OFFERS[True] else None
                    self.attempts[attempt.uid] = dataclasses.replace(attempt, offered_at=offered_at)
            elif attempt and attempt.leaving:
                del self.attempts[attempt.uid]
            elif attempt and attempt.live:
                ended.append(self._end(attempt, protocol.decode_report(report) or _SILENT))
        return ended

    def close(self) -> None:
        """Stops the attempts, and waits while they store their journals.

        If that wait is interrupted, a later call does not take it up again.
        """
        if self._requests.closed:
            return
        with suppress(BrokenPipeError):
            self._requests.close()
        try:
            self._server.wait()
        finally:
            self._endings.close()
        shutil.rmtree(self.folder, ignore_errors=True)  # in case the server was killed

    def _send(self, request: ServerSetup | ForkRequest) -> None:
        with suppress(BrokenPipeError):  # `wait` reports that the server has ended
            self._requests.write(msgspec.json.encode(request) + b"\n")
            self._requests.flush()

    def _end(self, attempt: Attempt, report: Report, leaving: bool = False) -> Attempt:
        self.attempts[attempt.uid] = dataclasses.replace(
            attempt, state=State.ENDED, ended_at=time.time(), report=report, leaving=leaving
        )
        return self.attempts[attempt.uid]
