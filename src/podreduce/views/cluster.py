"""The view of a job on the cluster."""

import time
from contextlib import suppress
from typing import NamedTuple

from podreduce.client import Cluster, ClusterJob
from podreduce.views.attempts import AttemptView, piece_together
from podreduce.views.history import History
from podreduce.views.job import PROBLEMS, JobView
from podreduce.views.pods import view_of_pod
from podreduce.workdir.history import AttemptRecord, read_log


class Sighting(NamedTuple):
    """A job's pods and records. They are read together, since each explains the other."""

    pods: dict[str, AttemptView]  # by UID
    records: list[AttemptRecord]
    note: str = ""


def look_at(cluster: Cluster, job: ClusterJob, history: History) -> Sighting:
    # Pods are listed before and after the records. Otherwise an attempt that ends or starts
    # meanwhile would seem to be lost.
    pods, note = _pods(cluster, job), ""
    try:
        history.refresh(cluster.store(job))
    except PROBLEMS as problem:  # which may be just why the job failed
        note = f"Only attempts that still have a pod can be shown. {problem}"
    records = history.records
    if any(not record.ended and record.uid not in pods for record in records):
        pods |= _pods(cluster, job)
    return Sighting(pods, records, note)


def view_of_job(cluster: Cluster, job: ClusterJob, seen: Sighting) -> JobView:
    def log_of(attempt: AttemptView) -> str:
        # The stored log lags behind a running attempt, and is cut off if the attempt was killed.
        if attempt.uid in seen.pods and not (attempt.record and attempt.record.ended):
            with suppress(*PROBLEMS):  # its node may be gone
                if log := cluster.pod_log(attempt.name):
                    return log
        if attempt.record is None:
            return ""
        return read_log(cluster.store(job), job.scratch, attempt.uid)

    return JobView(
        name=job.name,
        output=job.output,
        named_outputs=job.named_outputs,
        status=job.status,
        attempts=piece_together(seen.records, seen.pods, job.status, time.time()),
        read_log=log_of,
        note=seen.note,
    )


def _pods(cluster: Cluster, job: ClusterJob) -> dict[str, AttemptView]:
    attempts = (view_of_pod(pod, time.time()) for pod in cluster.pods(job))
    return {attempt.uid: attempt for attempt in attempts if attempt}
