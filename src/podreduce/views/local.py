"""The view of a run on this machine."""

import time

from podreduce.spec.status import JobStatus
from podreduce.store import Store
from podreduce.views import units
from podreduce.views.attempts import SILENCE_SECONDS, piece_together
from podreduce.views.history import History
from podreduce.views.job import JobView
from podreduce.workdir.runs import RunRecord


def view_of_run(store: Store, run: RunRecord, history: History | None = None) -> JobView:
    """`history` has the records of a run in progress that were read before."""
    status, records = status_of_run(run), run.attempts
    if run.scratch:
        history = history or History(run.scratch)
        history.refresh(store)
        records = history.records
    return JobView(
        name=run.name,
        output=run.output,
        status=status,
        attempts=piece_together(records, None, status, time.time()),
        read_log=lambda attempt: run.log_of(store, attempt.uid),
    )


def status_of_run(run: RunRecord) -> JobStatus:
    status = JobStatus.model_validate(run.status)
    if was_killed(run):
        status.phase = "Failed"
        status.message = f"Silent since {units.moment(run.updated)}: it was probably killed"
    return status


def was_killed(run: RunRecord) -> bool:
    """A run rewrites its record every second, but one that is killed cannot record its end."""
    has_ended = run.status.get("phase") in ("Succeeded", "Failed")
    return not has_ended and time.time() - run.updated > SILENCE_SECONDS
