"""Watching over an attempt: its log, its stalls, and the crashes that it cannot report itself.

The task runs in a forked child, and shows its position through shared memory. So when it dies of a
signal or stops moving, the supervisor can still report where. With `skipBadRecords`, it starts the
child again and tells it which record to skip.
"""

import errno
import gc
import os
import shutil
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

import msgspec

from podreduce.common.progress import Progress
from podreduce.io.inputs.fetching import lines_in
from podreduce.spec import protocol
from podreduce.spec.protocol import Assignment, Failure, Reason, Report
from podreduce.storage import Router
from podreduce.worker.context import Crashes, TaskContext, open_workdir
from podreduce.worker.ending import Ending, RunTask, attempt, disk_full
from podreduce.worker.follow_up import with_follow_up
from podreduce.worker.journal.outbox import Uploader, upload_seconds
from podreduce.worker.process import Worker
from podreduce.worker.recorder import Recorder
from podreduce.worker.wakeups import Timer, Wakeups

_LOOK_SECONDS = 0.25
_STACK_SECONDS = 0.3
_PIPE_BYTES = 1 << 20
_RETRY_TIMEOUT, _RECORD_RETRY_TIMEOUT = 5, 2
# SIGBUS is not among them: it means that the disk has failed a file which is mapped into memory.
_CRASHES = {-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGFPE, -signal.SIGILL}
_CRASHES_BEFORE_SKIPPING = 2  # as in the paper

# Tells the master whether the task has calls to share. It is called several times a second.
Announce = Callable[[bool], None]


def supervise(
    run_task: RunTask, environment: Mapping[str, str], folder: Path, echo: bool, announce: Announce
) -> Report:
    """Run the attempt that `environment` describes, in a new folder below `folder`."""
    assignment = msgspec.json.decode(environment[protocol.ASSIGNMENT_VARIABLE], type=Assignment)
    uid, wakeups = environment[protocol.UID_VARIABLE], Wakeups()
    chunks = (environment.get(protocol.SPEC_VARIABLE.format(n), "") for n in count())
    spec_json, node = "".join(takewhile(bool, chunks)), environment.get(protocol.NODE_VARIABLE)
    Router().warm_up(assignment.scratch)  # once, for both processes
    store = Router(retry_timeout=_RECORD_RETRY_TIMEOUT)
    pod = _Pod(run_task, spec_json, folder, wakeups, announce)
    gc.freeze()  # so that the worker's collector neither searches nor copies these pages
    gc.enable()

    def follow(follow_up: Assignment, its_uid: str) -> Report:
        recorder = Recorder(store, follow_up, its_uid, node, echo)
        return _Supervisor(pod, follow_up, its_uid, recorder, is_a_follow_up=True).run()

    report = _Supervisor(pod, assignment, uid, Recorder(store, assignment, uid, node, echo)).run()
    return report if wakeups.terminated else with_follow_up(assignment, uid, report, store, follow)


class _Pod(NamedTuple):
    """What an attempt has in common with its follow-up."""

    run_task: RunTask
    spec_json: str
    folder: Path
    wakeups: Wakeups
    announce: Announce


class _Supervisor:
    def __init__(
        self,
        pod: _Pod,
        assignment: Assignment,
        uid: str,
        recorder: Recorder,
        is_a_follow_up: bool = False,
    ) -> None:
        self._run_task, self._spec_json, self._folder, self._wakeups, self._announce = pod
        self._assignment, self._uid, self._recorder = assignment, uid, recorder
        self._is_a_follow_up = is_a_follow_up
        self._progress = Progress()
        self._crashes: Counter[int] = Counter()  # by record
        self._stalls: set[int] = set()  # those of the records on which it stalled
        self._suspects: set[range] = set()  # batches that crashed, to be tried a record at a time

    def run(self) -> Report:
        while (ending := self._run_worker()) is None:
            self._recorder.write(
                b"The process crashed or stalled; starting over, to skip a bad record.\n"
            )
        report, trace = ending
        if report.failure and self._is_a_follow_up:
            return report  # a pod of its own will try again, and report what fails
        # A backup is usually stopped, when its task ends.
        if report.failure and (report.exit_status or not self._assignment.is_sharing):
            self._recorder.write(f"{trace}{report.failure}\n".encode(errors="backslashreplace"))
        self._recorder.store(self._progress, report)
        return report

    def _run_worker(self) -> Ending | None:
        try:
            folder = Path(tempfile.mkdtemp(dir=self._folder)).resolve()
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            return Ending(Report(failure=disk_full(self._folder)))
        # This store is used only to number the line that a message names.
        self._progress = Progress(partial(lines_in, Router(retry_timeout=_RETRY_TIMEOUT)))
        worker = Worker(folder, lambda: attempt(self._run_task, self._context(folder)))
        journals = Uploader(folder, Router(retry_timeout=_RETRY_TIMEOUT))
        try:
            stopped = self._watch(worker, journals)
            worker.kill()
            journals.upload()
            self._drain(worker)
            if ending := worker.ending():
                return ending
            if stopped:
                return None if self._may_skip_after(stopped) else stopped
            return self._death_of(worker)
        finally:
            worker.close()
            shutil.rmtree(folder, ignore_errors=True)

    def _context(self, folder: Path) -> TaskContext:
        fatal = {record for record, n in self._crashes.items() if n >= _CRASHES_BEFORE_SKIPPING}
        workdir = open_workdir(self._assignment, self._uid, folder, self._progress)
        crashes = Crashes(fatal, self._suspects, self._stalls)
        is_restarted = bool(self._crashes or self._suspects)
        return TaskContext(
            workdir,
            self._spec_json,
            crashes,
            is_restarted,
            background_store=Router(),
            board=self._recorder.board,
        )

    def _watch(self, worker: Worker, journals: Uploader) -> Ending | None:
        """Returns None once the worker has ended, or else the reason why it must be ended."""
        pulse, changed = -1, time.monotonic()
        upload = Timer(upload_seconds(self._assignment))
        time_the_calls = Timer(_LOOK_SECONDS)
        while not worker.has_ended():
            # The master does not know of this commit, and would not wait for it to end.
            must_finish = self._is_a_follow_up and self._assignment.kind == "commit"
            if self._wakeups.terminated and not must_finish:
                return self._failed(Reason.DISRUPTED, "it was told to stop")
            if pulse != (pulse := self._progress.pulse()):
                changed = time.monotonic()
            elif time.monotonic() - changed > self._assignment.stall_seconds:
                return self._stall_of(worker)
            if not self._is_a_follow_up:
                self._recorder.refresh(self._progress)
            if time_the_calls.is_due():
                self._progress.timing[0] = 1
            self._announce(bool(self._progress.offering[0]))
            if upload.is_due() or self._progress.uploading[0]:
                self._progress.uploading[0] = 0
                journals.upload()
            if self._wakeups.wait(worker.output, _LOOK_SECONDS) and not self._drain(worker):
                time.sleep(0.001)  # its output is closed, so it is about to end
        return None

    def _drain(self, worker: Worker) -> bool:
        with suppress(BlockingIOError):
            data = os.read(worker.output, _PIPE_BYTES)
            self._recorder.write(data)
            return bool(data)
        return False

    def _stall_of(self, worker: Worker) -> Ending:
        worker.ask_for_stack()
        time.sleep(_STACK_SECONDS)
        message = f"it made no progress for stallSeconds ({self._assignment.stall_seconds:g} s)"
        return self._failed(Reason.STALLED, message + self._whereabouts(worker), worker.stack())

    def _death_of(self, worker: Worker) -> Ending | None:
        """Explains the worker's death. None means that it should start over."""
        code = worker.exit_code or 0
        if code == -signal.SIGTERM and self._wakeups.terminated:
            return self._failed(Reason.DISRUPTED, "it was told to stop")
        # A library in C may call exit() where another would crash.
        if (code >= 0 or code in _CRASHES) and self._may_skip_current_record():
            return None
        whereabouts = self._whereabouts(worker)
        if code == -signal.SIGKILL:
            return self._failed(Reason.OUT_OF_MEMORY, f"it was killed for memory{whereabouts}")
        how = f"died of {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
        if code == 0:
            how = "ended before its task did: the job's code or a library called os._exit"
        return self._failed(Reason.CRASHED, f"the process {how}{whereabouts}", worker.stack())

    def _may_skip_after(self, stopped: Ending) -> bool:
        """A stall counts like a crash, if the task was working on one record alone."""
        failure = stopped.report.failure
        if not failure or failure.reason != Reason.STALLED or len(self._progress.span) > 1:
            return False
        self._stalls.add(self._progress.records)
        return self._may_skip_current_record()

    def _may_skip_current_record(self) -> bool:
        if self._assignment.is_sharing:
            return False
        if len(span := self._progress.span) > 1:
            is_new = span not in self._suspects
            self._suspects.add(span)
            allowed = self._assignment.skip_bad_records
            return is_new and allowed > 0 and len(self._suspects) <= allowed + 1
        if self._progress.offset() is None:
            return False
        record = self._progress.records
        self._crashes[record] += 1
        is_avoidable = self._crashes[record] <= _CRASHES_BEFORE_SKIPPING
        return is_avoidable and len(self._crashes) <= self._assignment.skip_bad_records

    def _whereabouts(self, worker: Worker) -> str:
        stack, record = worker.stack_summary(), self._progress.where()
        return (f" ({stack})" if stack else "") + (f" at {record}" if record else "")

    def _failed(self, reason: Reason, message: str, trace: str = "") -> Ending:
        if reason != Reason.DISRUPTED:
            message = self._progress.blaming(message)
        return Ending(Report(failure=Failure(reason, message)), trace)
