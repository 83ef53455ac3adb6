"""Running a job from a program, locally or on a cluster, and showing its progress."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from podreduce.client.api.result import Result
from podreduce.client.api.tracebacks import WithoutOurFrames
from podreduce.client.display import wording
from podreduce.client.display.progress import showing_progress
from podreduce.client.display.terminal import say
from podreduce.client.resuming import Resuming
from podreduce.client.views.advice import cluster_address
from podreduce.errors import JobFailed
from podreduce.spec.job import JobSpec
from podreduce.spec.status import JobStatus

if TYPE_CHECKING:
    from podreduce.client.cluster.handle import Handle


class _Terminated(SystemExit):
    """Raised by SIGTERM, so that a run can save its work as it does after Ctrl-C."""


@contextmanager
def stopping_on_sigterm() -> Iterator[None]:
    """Lets the block clean up before SIGTERM ends the program. A program's own handler stays."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def terminate(*_: object) -> None:
        raise _Terminated(128 + signal.SIGTERM)

    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    except _Terminated:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        raise  # a container's first process ignores the signal
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def run_here(spec: JobSpec, name: str, resuming: Resuming, is_trial: bool = False) -> Result:
    from podreduce.client.local.runner import as_job_failure
    from podreduce.client.running import LocalRun

    with as_job_failure():
        call = LocalRun(spec, name, resuming, "resume=True", is_trial)
    with showing_progress(name, quiet_in_a_pipe=True) as progress, as_job_failure():
        try:
            result = call.run(
                progress,
                on_log=lambda task, text: say(text.removesuffix("\n")),
                folder=Path(str(spec.code.bundle)).parent,
            )
        except JobFailed as failure:
            if not is_trial:  # a preview leaves nothing to resume
                _add_next_steps(failure, progress.status, call.address)
            raise
    return Result(**vars(result))


class SubmittedJob:
    """A handle on a job on a cluster. The job keeps running if this program ends."""

    def __init__(self, handle: "Handle") -> None:
        self.name = handle.name
        self._handle = handle

    def wait(self, timeout: float | None = None) -> Result:
        """Waits for the job to end, and returns its result.

        Raises `JobFailed`, or `TimeoutError` if it is still running after `timeout` seconds.
        """
        from podreduce.client.views.cluster import record_reader

        handle, store = self._handle, self._handle.store
        with WithoutOurFrames(), showing_progress(self.name, quiet_in_a_pipe=True) as progress:
            progress.follow_records(record_reader(handle.cluster, handle.job))
            try:
                result = handle.wait(timeout, progress.update, progress.tell)
            except JobFailed as failure:
                address = cluster_address(self.name, store.namespace, store.context)
                if failure.reason != "Deleted":
                    _add_next_steps(failure, progress.status, address)
                raise
        return Result(**vars(result), stored_in=store)

    def cancel(self) -> None:
        """Delete the job, with its pods and its working data."""
        self._handle.cancel()

    def __repr__(self) -> str:
        return f"<job {self.name} in the namespace {self._handle.store.namespace}>"


def _add_next_steps(failure: JobFailed, status: JobStatus, address: str) -> None:
    for step in wording.next_steps(status, address):
        failure.add_note(step)
