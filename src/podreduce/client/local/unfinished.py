"""Finding the unfinished run that a new one would continue or replace, and what it has saved."""

import time
from collections.abc import Callable
from contextlib import suppress

from podreduce.client.local.runs import RunRecord, scratch_runs
from podreduce.common.urls import is_remote
from podreduce.errors import JobError
from podreduce.spec.job import JobSpec
from podreduce.spec.names import WORK_KINDS
from podreduce.spec.task_spec import keeps_partitions
from podreduce.storage import Store, StoreError
from podreduce.workdir.history import read_history
from podreduce.workdir.layout import Scratch

SILENCE_SECONDS = 60  # after which a run with its working data on S3 counts as killed

_POLL_SECONDS = 1


def unfinished_run(store: Store, spec: JobSpec) -> RunRecord | None:
    """The latest run to the output of `spec` that has working data and has not succeeded.

    The paths of `spec` must be absolute.
    """
    fields, root = spec.to_fields(), spec.storage.scratch_root(spec.output.path)
    runs = [
        run
        for run in scratch_runs(store, root)
        if run.output == spec.output.path and run.spec and not run.has_succeeded
        if run.is_repeated_by(fields) or not (run.keeps_partitions or keeps_partitions(fields))
    ]
    return max(runs, key=lambda run: run.updated, default=None)


def run_to_resume(
    store: Store, spec: JobSpec, on_notice: Callable[[str], None]
) -> RunRecord | None:
    """Like `unfinished_run`. On S3, it waits to tell a run that was killed from a live one."""
    run = unfinished_run(store, spec)
    if run and is_remote(str(run.scratch)) and not run.is_over(SILENCE_SECONDS):
        on_notice(f"Waiting up to {SILENCE_SECONDS} s to see whether {run.name} is still running")
        while not run.is_over(SILENCE_SECONDS):
            time.sleep(_POLL_SECONDS)
            if (latest := unfinished_run(store, spec)) != run:
                return latest
    return run


def seconds_at_stake(store: Store, spec: JobSpec) -> float:
    """How long the tasks have worked whose results a fresh run of `spec` would throw away."""
    with suppress(StoreError, JobError):  # the plan says what is wrong with the store
        run = unfinished_run(store, spec)
        if run and run.scratch and run.is_over(SILENCE_SECONDS):
            return _saved_seconds(store, run.scratch)
    return 0


def _saved_seconds(store: Store, scratch: str) -> float:
    finished: dict[tuple[int, int], float] = {}  # a task that ran twice counts once
    unfinished = 0.0
    for attempt in read_history(store, scratch):
        task, seconds = attempt.assignment, attempt.updated - attempt.started
        if task.kind not in WORK_KINDS or task.is_sharing:  # a shared task counts once too
            continue
        if attempt.ended and not attempt.failure:
            finished[task.stage, task.index] = seconds
        else:
            unfinished += seconds
    has_journals = any(store.list(Scratch(scratch).journals))
    return sum(finished.values()) + (unfinished if has_journals else 0)
