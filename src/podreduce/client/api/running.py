"""Running a job from a program, locally or on a cluster, and showing its progress."""

import uuid
from pathlib import Path
from typing import TYPE_CHECKING

from podreduce.client.api.result import Result
from podreduce.client.api.tracebacks import WithoutOurFrames
from podreduce.client.display import wording
from podreduce.client.display.progress import showing_progress
from podreduce.client.display.terminal import say
from podreduce.client.views.advice import cluster_address, run_address
from podreduce.errors import JobFailed
from podreduce.spec.job import JobSpec
from podreduce.spec.status import JobStatus

if TYPE_CHECKING:
    from podreduce.client.cluster.handle import Handle


def run_here(spec: JobSpec, name: str, is_trial: bool = False) -> Result:
    from podreduce.client.local.runner import run

    uid = uuid.uuid4().hex
    with showing_progress(name, quiet_in_a_pipe=True) as progress:
        try:
            result = run(
                spec,
                name,
                uid=uid,
                folder=Path(str(spec.code.bundle)).parent,
                on_status=progress.update,
                on_log=lambda task, text: say(text.removesuffix("\n")),
            )
        except JobFailed as failure:
            if not is_trial:  # a preview leaves nothing to resume
                _add_next_steps(failure, progress.status, run_address(spec, uid))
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
        handle, store = self._handle, self._handle.store
        with WithoutOurFrames(), showing_progress(self.name, quiet_in_a_pipe=True) as progress:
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
