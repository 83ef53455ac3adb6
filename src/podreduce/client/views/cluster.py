"""The view of a job on the cluster."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from podreduce.client.cluster.connection import LOG_LINES, Cluster, ClusterJob
from podreduce.client.views.advice import cluster_address
from podreduce.client.views.attempts import AttemptView, reconstruct_attempts
from podreduce.client.views.history import History
from podreduce.client.views.job import PROBLEMS, START_LEFT_OUT, JobView, for_display
from podreduce.client.views.pods import view_of_pod
from podreduce.io.summary import Summary
from podreduce.spec.names import WORK_KINDS
from podreduce.spec.status import JobStatus
from podreduce.workdir.commits import summary_of_job
from podreduce.workdir.history import AttemptRecord, read_log

_MOST_READ = 256


class Snapshot(NamedTuple):
    """A job's pods and attempt records, read together so that they agree with each other."""

    pods: dict[str, AttemptView]  # by UID
    records: list[AttemptRecord]
    note: str = ""
    summary: Summary | None = None


def take_snapshot(cluster: Cluster, job: ClusterJob, history: History) -> Snapshot:
    # Pods are listed before and after the records. Otherwise an attempt that ends or starts
    # meanwhile would seem to be lost.
    pods, note, summary = attempts_of_pods(cluster, job), "", None
    try:
        history.refresh(cluster.store(job))
        if job.status.phase == "Succeeded":
            summary = summary_of_job(cluster.store(job), job.output, job.uid, job.scratch)
    except PROBLEMS as problem:  # which may be just why the job failed
        note = f"The store cannot be read, so attempts with no pod may be missing. {problem}"
    records = history.records
    if any(not record.ended and record.uid not in pods for record in records):
        pods |= attempts_of_pods(cluster, job)
    return Snapshot(pods, records, note, summary)


def view_of_job(cluster: Cluster, job: ClusterJob, seen: Snapshot) -> JobView:
    def log_of(attempt: AttemptView) -> str:
        # The stored log lags behind a running attempt, and is cut off if the attempt was killed.
        if attempt.uid in seen.pods and not (attempt.record and attempt.record.ended):
            with suppress(*PROBLEMS):  # its node may be gone
                log = cluster.pod_log(attempt.name)
                if log and log.count("\n") < LOG_LINES:
                    return log
                if log and not (attempt.is_live and attempt.record):  # else the store has its start
                    return START_LEFT_OUT + log
        if attempt.record is None:
            return ""
        return read_log(cluster.store(job), job.scratch, attempt.uid)

    deleted_at = job.deleting.timestamp() if job.deleting else None
    return JobView(
        name=job.name,
        output=job.output,
        named_outputs=job.named_outputs,
        status=status_of_job(job),
        attempts=reconstruct_attempts(seen.records, seen.pods, job.status, time.time(), deleted_at),
        address=cluster_address(job.name, cluster.namespace, cluster.context),
        summary=seen.summary,
        read_log=log_of,
        note=seen.note,
    )


def status_of_job(job: ClusterJob) -> JobStatus:
    return for_display(job.status, time.time(), is_deleted=bool(job.deleting))


def attempts_of_pods(cluster: Cluster, job: ClusterJob) -> dict[str, AttemptView]:
    attempts = (view_of_pod(pod, time.time()) for pod in cluster.pods(job))
    return {attempt.uid: attempt for attempt in attempts if attempt}


def running_records(cluster: Cluster, job: ClusterJob, history: History) -> list[AttemptRecord]:
    """The records of the job's oldest pods, and those that `history` had."""
    pods = [pod for pod in attempts_of_pods(cluster, job).values() if pod.has_started]
    oldest = sorted(pods, key=lambda pod: pod.started)[:_MOST_READ]
    if not any(pod.is_live and pod.kind in WORK_KINDS for pod in oldest):
        return history.records
    return history.refresh(cluster.store(job), (pod.uid for pod in oldest))


def record_reader(cluster: Cluster, job: ClusterJob) -> Callable[[], list[AttemptRecord]]:
    return partial(running_records, cluster, job, History(job.scratch))
