"""Resolving a command's NAME or PATH to a job on the cluster or a run on this machine.

Both kinds of target have the same attributes and methods, so most commands need not tell them
apart.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from podreduce.client.cluster.stores import open_store
from podreduce.client.local.history import failed_runs, find_run, latest_run
from podreduce.client.local.runs import RunRecord, stopped_runs
from podreduce.client.views.advice import cluster_address, path_address
from podreduce.client.views.attempts import SILENCE_SECONDS
from podreduce.client.views.history import History
from podreduce.client.views.job import JobView, for_display
from podreduce.client.views.local import status_of_run, view_of_run
from podreduce.common.urls import cannot_be_a_name, location
from podreduce.errors import JobError
from podreduce.io.summary import Summary
from podreduce.spec.status import JobStatus, read_status
from podreduce.storage import Router, Store
from podreduce.workdir.commits import summary_of_job
from podreduce.workdir.history import AttemptRecord

if TYPE_CHECKING:
    from podreduce.client.cluster.connection import Cluster, ClusterJob


class LocalTarget:
    """A local run that a command acts on."""

    def __init__(self, store: Store, run: RunRecord, path: str) -> None:
        self.store, self.run = store, run
        self.name, self.output = run.name, run.output
        self.address = path_address(path if location(path) == run.address else run.address)
        self.scratch = run.scratch
        self.uid, self.named_outputs = run.uid, run.named_outputs
        self.spec: Mapping[str, Any] = run.spec
        self.status = read_status(run.status)
        self._history = History(run.scratch or "")

    def refresh(self) -> None:
        for path in dict.fromkeys([self.run.address, self.output]):
            if (latest := latest_run(self.store, path)) and latest.uid == self.uid:
                self.run, self.status = latest, read_status(latest.status)
                return

    def notes_on_stopped_runs(self) -> list[str]:
        """A line for each other run to the same table that can be resumed."""
        return [
            f"Another run to this table has not succeeded: podreduce status {address}"
            for run in stopped_runs(self.store, self.output, SILENCE_SECONDS)
            if run.uid != self.uid and (address := path_address(run.address))
        ]

    def display_status(self) -> JobStatus:
        return status_of_run(self.run)

    def summary(self) -> Summary | None:
        return self.run.summary(self.store)

    def running_records(self) -> list[AttemptRecord]:
        return self._history.refresh(self.store) if self.scratch else []

    def view(self) -> JobView:
        return view_of_run(self.store, self.run, self._history)


class ClusterTarget:
    """A job on the cluster that a command acts on."""

    def __init__(self, cluster: "Cluster", job: "ClusterJob", address: str) -> None:
        self.cluster, self.job = cluster, job
        self.name, self.output, self.address = job.name, job.output, address
        self.uid, self.named_outputs = job.uid, job.named_outputs
        self.scratch: str | None = job.scratch
        self.spec = job.spec
        self.status = job.status
        self._history = History(job.scratch)

    def refresh(self) -> None:
        if (latest := self.cluster.find(self.name)) is None or latest.uid != self.uid:
            raise JobError("NotFound", f"The job {self.name} has been deleted")
        self.job, self.status = latest, latest.status

    def display_status(self) -> JobStatus:
        return for_display(self.status, time.time(), is_deleted=bool(self.job.deleting))

    @cached_property
    def store(self) -> Store:
        return self.cluster.store(self.job)

    def summary(self) -> Summary | None:
        return summary_of_job(self.store, self.output, self.uid, self.scratch)

    def running_records(self) -> list[AttemptRecord]:
        from podreduce.client.views.cluster import running_records

        return running_records(self.cluster, self.job, self._history)

    def view(self) -> JobView:
        from podreduce.client.views.cluster import take_snapshot, view_of_job

        seen = take_snapshot(self.cluster, self.job, self._history)
        return view_of_job(self.cluster, self.job, seen)


Target = LocalTarget | ClusterTarget


def is_path(target: str, namespace: str | None, context: str | None) -> bool:
    """A bare word is a job's name, unless a run here wrote to it and no cluster is asked for."""
    if cannot_be_a_name(target):
        return True
    return not (namespace or context) and bool(find_run(Router(), location(target)))


def _run_with_data(store: Store, path: str) -> RunRecord | None:
    if stopped := stopped_runs(store, path, SILENCE_SECONDS):
        return stopped[-1]
    return run if (run := find_run(store, path)) and run.scratch else None


@contextmanager
def open_target(
    target: str, namespace: str | None, context: str | None, *, needs_working_data: bool = False
) -> Iterator[Target]:
    """Finds the job or the run that `target` names.

    With `needs_working_data`, a run that still has its working data is preferred to a later one
    that has none.
    """
    if is_path(target, namespace, context):
        with open_store(location(target), namespace, context) as store:
            kept = _run_with_data(store, location(target)) if needs_working_data else None
            if not (run := kept or latest_run(store, location(target))):
                raise JobError("NotFound", f"No local run has {target} as its output")
            yield LocalTarget(store, run, target)
        return

    from podreduce.client.cluster.connection import Cluster

    with ExitStack() as stack:
        try:
            cluster = stack.enter_context(Cluster(namespace, context))
            job = cluster.job(target)
        except JobError as error:
            if namespace or context:
                raise
            if not (runs := failed_runs(location(target))):
                message = f"{error}. Nor is {target} a local run's output."
                raise JobError(error.reason, message) from None
            found: Target = LocalTarget(Router(), runs[0], target)
        else:
            found = ClusterTarget(cluster, job, cluster_address(target, namespace, context))
        yield found
