"""The jobs of one namespace, read with the user's own credentials."""

import threading
from collections import deque
from collections.abc import Callable

from podreduce.cli.dashboard.catalog import ListedJob, Listing
from podreduce.cli.dashboard.slow import SlowRead
from podreduce.client.cluster.connection import Cluster, ClusterJob
from podreduce.client.views.cluster import Snapshot, status_of_job, take_snapshot, view_of_job
from podreduce.client.views.history import MOST_FOLLOWED, History
from podreduce.client.views.job import PROBLEMS, JobView


class ClusterJobs:
    """The catalog of a namespace's jobs. It connects to the cluster on first use."""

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
            jobs = sorted(
                self._jobs.result(), key=lambda job: (job.created, job.name), reverse=True
            )
        except TimeoutError:
            return Listing([], ["Waiting for the cluster to answer."])
        except PROBLEMS as problem:
            return Listing([], [str(problem)])
        return Listing([ListedJob(j.name, j.name, j.output, status_of_job(j)) for j in jobs])

    def job(self, key: str) -> JobView:
        job = self._cluster.job(key)
        return view_of_job(self._cluster, job, self._watch_of(job).look(job))

    def close(self) -> None:
        if self._connected:
            self._connected.close()

    def _watch_of(self, job: ClusterJob) -> "_Watch":
        watch = next((each for each in list(self._watches) if each.uid == job.uid), None)
        if watch is None:
            self._watches.append(watch := _Watch(self._cluster, job))
        return watch


class _Watch:
    """The latest snapshot of one job, which is shown again if a new one takes too long."""

    def __init__(self, cluster: Cluster, job: ClusterJob) -> None:
        self.uid = job.uid
        self._job, history = job, History(job.scratch)
        self._reading = SlowRead(lambda: take_snapshot(cluster, self._job, history))
        self._seen = Snapshot({}, [])

    def look(self, job: ClusterJob) -> Snapshot:
        self._job = job
        try:
            self._seen = self._reading.result()
        except TimeoutError:
            return self._seen._replace(
                note="The store is slow to answer, so the attempts shown may be out of date."
            )
        except PROBLEMS as problem:
            return self._seen._replace(note=f"Cannot read the pods: {problem}")
        return self._seen
