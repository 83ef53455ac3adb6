"""The view of a run on this machine."""

import time

from podreduce.client.local.runs import RunRecord
from podreduce.client.views import units
from podreduce.client.views.advice import path_address
from podreduce.client.views.attempts import SILENCE_SECONDS, reconstruct_attempts
from podreduce.client.views.history import History
from podreduce.client.views.job import JobView
from podreduce.spec.names import SUCCESS
from podreduce.spec.status import JobStatus, read_status
from podreduce.storage import Store

_PAUSE_SECONDS = 10  # a run that is under way stores its record every second


def view_of_run(store: Store, run: RunRecord, history: History | None = None) -> JobView:
    """Pass the same `history` each time to avoid reading a running job's records again."""
    status, records = status_of_run(run), run.attempts
    if not run.scratch and status.phase == "Failed" and store.stat(f"{run.output}/{SUCCESS}"):
        status.message += "\nThe output folder still holds what an earlier run wrote."
    if run.scratch:
        records = (history or History(run.scratch)).refresh(store)
    return JobView(
        name=run.name,
        output=run.output,
        named_outputs=run.named_outputs,
        status=status,
        attempts=reconstruct_attempts(records, None, status, time.time()),
        read_log=lambda attempt: run.log_of(store, attempt.uid),
        address=path_address(run.address),
        summary=run.summary(store) if status.phase == "Succeeded" else None,
        has_working_data=bool(run.scratch),
    )


def status_of_run(run: RunRecord) -> JobStatus:
    status = read_status(run.status)
    if run.was_killed(SILENCE_SECONDS):
        status.phase = "Failed"
        status.message = f"Silent since {units.moment(run.updated)}: it was probably killed"
    elif not status.ended and time.time() - run.updated > _PAUSE_SECONDS:
        status.message = f"Nothing has moved since {units.moment(run.updated)}: is the run paused?"
    return status
