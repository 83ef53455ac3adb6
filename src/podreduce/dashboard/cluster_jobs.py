"""The jobs of one namespace, read with the user's own credentials."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from podreduce.client import Cluster, ClusterJob
from podreduce.dashboard.attempts import Attempt, piece_together
from podreduce.dashboard.history import MOST_FOLLOWED, History
from podreduce.dashboard.jobs import PROBLEMS, Job, Listed, Listing
from podreduce.dashboard.pods import attempt_of
from podreduce.dashboard.slow import SlowRead
from podreduce.tasks.history import AttemptRecord, read_log


class ClusterJobs:
    def __init__(self, connect: Callable[[], Cluster]) -> None:
        self._connect = connect
        self._connected: Cluster | None = None
        self._lock = threading.Lock()
        self._jobs = SlowRead(lambda: self._cluster.jobs())
        self._watches: deque[_Watch] = deque(maxlen=MOST_FOLLOWED)

    @property
    def title(self) -> str:
        return f"In namespace {self._connected.namespace}" if self._connected else "On a cluster"

    @property
    def _cluster(self) -> Cluster:
        with self._lock:
            self._connected = self._connected or self._connect()
            return self._connected

    def listing(self) -> Listing:
        try:
            jobs = sorted(self._jobs.result(), key=lambda job: job.created, reverse=True)
        except TimeoutError:
            return Listing([], ["Waiting for the cluster to answer."])
        except PROBLEMS as problem:
            return Listing([], [str(problem)])
        return Listing([Listed(j.name, j.name, j.spec.output.path, j.status) for j in jobs])

    def job(self, key: str) -> Job:
        job = self._cluster.job(key)
        pods, records, note = self._watch_of(job).look()
        return Job(
            name=job.name,
            output=job.spec.output.path,
            status=job.status,
            attempts=piece_together(records, pods, job.status, time.time()),
            read_log=lambda attempt: self._read_log(job, attempt, attempt.uid in pods),
            note=note,
        )

    def close(self) -> None:
        if self._connected:
            self._connected.close()

    def _watch_of(self, job: ClusterJob) -> "_Watch":
        watch = next((each for each in list(self._watches) if each.uid == job.uid), None)
        if watch is None:
            self._watches.append(watch := _Watch(self._cluster, job))
        return watch

    def _read_log(self, job: ClusterJob, attempt: Attempt, has_pod: bool) -> str:
        with suppress(*PROBLEMS):  # its node may be gone
            if has_pod and (log := self._cluster.pod_log(attempt.name)):
                return log
        return read_log(self._cluster.store(job), job.scratch, attempt.uid)


class _Seen(NamedTuple):
    pods: dict[str, Attempt]
    records: list[AttemptRecord]
    note: str = ""


class _Watch:
    """One job's pods and records. They are read together, since each explains the other."""

    def __init__(self, cluster: Cluster, job: ClusterJob) -> None:
        self.uid = job.uid
        self._cluster = cluster
        self._job = job
        self._history = History(job.scratch)
        self._reading = SlowRead(self._read)
        self._seen = _Seen({}, [])

    def look(self) -> _Seen:
        try:
            self._seen = self._reading.result()
        except TimeoutError:
            return self._seen._replace(note="Still reading the attempts from the store.")
        except PROBLEMS as problem:
            return self._seen._replace(note=f"Cannot read the pods: {problem}")
        return self._seen

    def _read(self) -> _Seen:
        # Pods before and after: else one that ends or starts meanwhile would seem to be lost.
        pods, note = self._pods(), ""
        try:
            self._history.refresh(self._cluster.store(self._job))
        except PROBLEMS as problem:
            note = f"Cannot read the attempts from the store: {problem}"
        records = self._history.records
        if any(not record.ended and record.uid not in pods for record in records):
            pods |= self._pods()
        return _Seen(pods, records, note)

    def _pods(self) -> dict[str, Attempt]:
        attempts = (attempt_of(pod, time.time()) for pod in self._cluster.pods(self._job))
        return {attempt.uid: attempt for attempt in attempts if attempt}
