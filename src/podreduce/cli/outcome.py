"""Waiting for a job to end, reporting its outcome, and exiting with the matching status."""

import sys
from collections.abc import Container
from typing import TYPE_CHECKING, NoReturn

from podreduce.client.display import wording
from podreduce.client.display.progress import showing_progress
from podreduce.client.display.terminal import ExitStatus, say, show
from podreduce.errors import JobError, JobFailed
from podreduce.io.outputs.result import Result
from podreduce.spec.status import JobStatus
from podreduce.storage import StoreError

if TYPE_CHECKING:
    from podreduce.client.cluster.handle import Handle


def follow(handle: "Handle", address: str, as_json: bool) -> None:
    from podreduce.client.views.cluster import record_reader

    try:
        with showing_progress(handle.name) as progress:
            progress.follow_records(record_reader(handle.cluster, handle.job))
            handle.follow(on_status=progress.update, on_notice=progress.tell)
    except JobFailed as failure:
        status, is_gone = handle.job.status, failure.reason == "Deleted"
        steps = [] if is_gone else wording.next_steps(status, address)
        fail(handle.name, handle.job.output, status, failure, steps, as_json)
    except KeyboardInterrupt:
        again = _again(handle) if handle.downloads else f"podreduce status {address} --watch"
        say(f"The job keeps running. To follow it again: {again}")
        raise
    succeed(handle.name, handle.job.status, _result(handle), as_json, progress.told)


def _again(handle: "Handle") -> str:
    return f"the same command, with --name {handle.name}"


def _result(handle: "Handle") -> Result:
    try:
        return handle.result()
    except (JobError, StoreError) as error:
        if handle.downloads:
            say(f"{handle.name} succeeded, but the download failed. To retry: {_again(handle)}")
            raise
        # Whoever may watch a job need not be allowed to read its store.
        return result_from(handle.job.status, handle.job.output, str(error))


def result_from(status: JobStatus, output: str, cause: str = "") -> Result:
    warnings = [*status.warnings, f"Counters are from the status alone. {cause}".strip()]
    return Result(output, [], status.counters, [], warnings)


def succeed(
    name: str, status: JobStatus, result: Result, as_json: bool, told: Container[object] = ()
) -> None:
    say(wording.summary(name, result, status.duration, told))
    if as_json:
        show(wording.as_json(name, result.output, status, result))


def fail(
    name: str, output: str, status: JobStatus, failure: JobFailed, steps: list[str], as_json: bool
) -> NoReturn:
    say("\n".join([f"{name} failed ({failure.reason}): {failure.message}", *steps]))
    if as_json:
        failed = status.model_copy(update={"phase": "Failed", "message": failure.message})
        show(wording.as_json(name, output, failed, reason=failure.reason))
    sys.exit(ExitStatus.JOB_FAILED)
