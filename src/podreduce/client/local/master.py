"""The master of a local run.

It does what the operator does on a cluster, with the same scheduler. In a loop, it shows `schedule`
the status and the attempts, starts and stops the processes that the decision names, saves the new
status, and waits for an attempt to end. An interrupted run is kept like a failed one, unless its
commit has begun, in which case the commit is finished first. A second interrupt ends either wait.
"""

import os
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime

from podreduce.client.local.cleanup import RunRecorder
from podreduce.client.local.credentials import RunCredentials
from podreduce.client.local.processes import Processes
from podreduce.client.local.runs import RunRecord
from podreduce.errors import JobFailed
from podreduce.io.outputs.result import Result
from podreduce.io.outputs.success import output_gone, result_of
from podreduce.scheduler import Attempt, Defaults, World, format_duration, schedule
from podreduce.spec.job import JobSpec
from podreduce.spec.names import WORK_KINDS
from podreduce.spec.status import Condition, JobStatus, RevisionVerdict
from podreduce.storage import Router, StoreError
from podreduce.workdir.commits import summary_of_job
from podreduce.workdir.history import read_log

_MEMORY = 1 << 30  # the chart's default; here it only sizes the sort buffers
_BACKOFF_SECONDS = 0.05
_WAVE_SECONDS = 0.5
_REFRESH_SECONDS = 1
_UNBEGUN_COMMIT_SECONDS = 2
_RETRY_TIMEOUT = 10


def as_failed(status: JobStatus, reason: str, message: str, when: float) -> JobStatus:
    """Marks a status as failed, for a kill or an interrupt, which the scheduler does not see."""
    at = datetime.fromtimestamp(int(when), UTC)
    failed = Condition(
        type="Failed", status="True", reason=reason, message=message, last_transition_time=at
    )
    ending = {"phase": "Failed", "message": message, "conditions": [failed], "completion_time": at}
    return status.model_copy(update=ending)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Master:
    """Drives one local run, and decides what of it is kept when it ends."""

    def __init__(
        self,
        spec: JobSpec,
        name: str,
        uid: str,
        status: JobStatus,
        processes: Processes,
        on_status: Callable[[JobStatus], None],
        on_log: Callable[[str, str], None],
    ) -> None:
        self._spec = spec
        self._name = name
        self._uid = uid
        self._processes = processes
        self._on_status = on_status
        self._on_log = on_log
        self._store = Router(retry_timeout=_RETRY_TIMEOUT)
        self._recorder = RunRecorder(self._store, spec, name, self._uid)
        self._credentials = RunCredentials(spec, processes.folder)
        self._variables = self._credentials.variables
        self._defaults = Defaults(
            parallelism=_cores(),
            memory=_MEMORY,
            backoff_seconds=_BACKOFF_SECONDS,
            follow_ups=False,
            wave_seconds=_WAVE_SECONDS,
        )
        self._status = status
        self._resume_token = status.checkpoint.resumed
        self._started = time.time()
        self._is_trial = False
        self._tasks: dict[str, str] = {}  # by attempt UID
        self._last_failed: Attempt | None = None

    def take_over(self, run: RunRecord) -> None:
        self._recorder.take_over(run)

    def revise(self) -> RevisionVerdict | None:
        """Runs a plan task to check the spec's revision, unless one has already checked it."""
        revision, verdict = self._spec.revision, self._status.revision
        if not revision or (verdict and verdict.id == revision.id):
            return None
        on_status, self._on_status = self._on_status, lambda status: None
        duration = self._status.duration  # checking code is no part of the job's time
        try:
            self._drive()
        except BaseException as error:
            # The scheduler takes that for a refusal, and returns the job to its earlier state.
            ending = self._interrupted(error)
            if self._status.checkpoint.revising:
                self._status = schedule(self._spec, ending, self._world(), time.time()).status
            on_status(ending)
            raise
        finally:
            self._on_status, self._last_failed, self._status.duration = on_status, None, duration
            self._adopt_rerun()
            self._recorder.keep_for_resuming(self._status)
        return self._status.revision

    def _adopt_rerun(self) -> None:
        """Unlike a resource, a run's record can simply take the spec that a plan has accepted."""
        revision, verdict = self._spec.revision, self._status.revision
        if revision and revision.rerun:
            is_accepted = verdict and verdict.id == revision.id and verdict.accepted
            spec = self._spec.revised() if is_accepted else self._spec
            self._spec = spec.model_copy(update={"revision": None})
            self._recorder.describe(self._spec)

    def run(self, resume_token: str = "", is_trial: bool = False) -> Result:
        self._resume_token, self._started, self._is_trial = resume_token, time.time(), is_trial
        try:
            self._recorder.begin(self._status)
            self._drive()
        except BaseException as error:
            if self._status.phase == "Succeeded" or self._is_committing():
                # A commit only goes forward. If it fails, `resume` needs its working data.
                self._mute_callbacks()
                self._drive()
                with suppress(JobFailed):
                    self._finish()
            elif self._is_worth_keeping():
                self._keep(self._interrupted(error))
            else:
                self._purge(self._interrupted(error))
            raise
        return self._finish()

    def _is_committing(self) -> bool:
        """An intent alone does not tell, since it may be left from before a resume."""
        return self._status.checkpoint.kind == "commit" and self._recorder.has_begun_to_commit()

    def _is_worth_keeping(self) -> bool:
        return bool(self._status.checkpoint.code) and not self._is_trial

    def _interrupted(self, error: BaseException) -> JobStatus:
        cause = repr(error) if isinstance(error, Exception) else "It was interrupted"
        return as_failed(self._status, "Interrupted", cause, time.time())

    def _keep(self, ending: JobStatus) -> None:
        """Saves the record before it waits for the attempts, since a second interrupt may come."""
        self._recorder.save(ending)
        with suppress(Exception):  # the callback may be what has stopped the run
            self._on_status(ending)
        self._processes.close()
        if ending.checkpoint.kind == "commit" and not self._recorder.has_begun_to_commit():
            self._recorder.release_leases()
        self._recorder.keep_for_resuming(ending)

    def _finish(self) -> Result:
        status = self._status
        if status.phase == "Succeeded":
            result = self._result()
            self._recorder.keep_history(status, result)
            return result
        if self._last_failed and self._last_failed.kind != "plan":
            self._relay_log(self._last_failed)
        if self._is_worth_keeping():
            self._recorder.keep_for_resuming(status)
        else:
            self._purge(status)
        raise JobFailed(status.reason, status.message, status.counters)

    def _mute_callbacks(self) -> None:
        self._on_status, self._on_log = lambda status: None, lambda task, text: None

    def close(self) -> None:
        self._recorder.close()

    def _result(self) -> Result:
        output, scratch = self._spec.output.path, self._spec.scratch_folder(self._uid)
        if summary := summary_of_job(Router(), output, self._uid, scratch):
            return result_of(summary, output)
        self._recorder.remove()
        raise output_gone(self._name, output)

    def _purge(self, ending: JobStatus) -> None:
        with nullcontext() if self._is_trial else self._recorder.recording_failure(ending):
            if self._status.checkpoint.code:
                self._mute_callbacks()
                # The commit had not begun, so it can only be waiting for a lease.
                self._defaults = replace(self._defaults, commit_seconds=_UNBEGUN_COMMIT_SECONDS)
                self._drive(deleted_at=time.time())
            else:  # only a plan has run, and it starts no upload of a part
                self._processes.close()
            if (
                self._recorder.has_begun_to_commit()
            ):  # it began just then, and could not be finished
                self._recorder.keep_for_resuming(ending)
            else:
                self._recorder.remove()

    def _world(self, deleted_at: float | None = None) -> World:
        return World(
            name=self._name,
            uid=self._uid,
            defaults=self._defaults,
            attempts=list(self._processes.attempts.values()),
            deleted_at=deleted_at,
            resume_token=self._resume_token,
        )

    def _drive(self, deleted_at: float | None = None) -> None:
        processes = self._processes
        while True:
            self._credentials.renew()
            decision = schedule(self._spec, self._status, self._world(deleted_at), time.time())
            self._status = decision.status
            for attempt in decision.stop:
                processes.stop(attempt)
            for launch in decision.start:
                assignment = launch.assignment
                spec = self._spec.revised() if assignment.revising else self._spec
                spec_json = spec.to_json() if assignment.kind == "plan" else ""
                uid = processes.start(assignment, spec_json, self._variables)
                self._tasks[uid] = assignment.task
            if deleted_at is None:
                self._publish()
            if decision.settled and not any(a.leaving for a in processes.attempts.values()):
                return
            longest = 0 if decision.stop else _REFRESH_SECONDS
            for attempt in processes.wait(min(longest, (decision.wake_at or 1e18) - time.time())):
                self._note_end(attempt)

    def _publish(self) -> None:
        self._status.duration = format_duration(
            self._status.checkpoint.earlier_seconds + time.time() - self._started
        )
        self._on_status(self._status)
        self._recorder.refresh(self._status)

    def _note_end(self, attempt: Attempt) -> None:
        if not attempt.succeeded:
            if not attempt.is_sharing:  # such a backup never fails the job
                self._last_failed = attempt
        elif attempt.kind in WORK_KINDS:  # the plan's log would only repeat what loading prints
            self._relay_log(attempt)

    def _relay_log(self, attempt: Attempt) -> None:
        try:
            text = read_log(self._store, self._spec.scratch_folder(self._uid), attempt.uid)
        except StoreError:  # tasks retry for longer, so a missing log must not end the run
            return
        if failure := attempt.report.failure:
            text = text.removesuffix(f"{failure}\n")  # the job's own message says the same
        if text:
            self._on_log(self._tasks[attempt.uid], text)
