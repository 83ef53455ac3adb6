"""What NAME or PATH stands for: a job on the cluster, or a run on this machine."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from podreduce.cli.outcome import cluster_address, path_address
from podreduce.cli.stores import open_store
from podreduce.cli.terminal import say
from podreduce.errors import JobError
from podreduce.local.paths import cannot_be_a_name, location
from podreduce.local.records import RunRecord, find_run
from podreduce.spec import names
from podreduce.spec.protocol import Assignment
from podreduce.spec.status import JobStatus
from podreduce.store import Router, Store, StoreError
from podreduce.tasks.history import AttemptRecord, read_history, read_log

if TYPE_CHECKING:
    from podreduce.client import Cluster, ClusterJob


class Attempt(NamedTuple):
    name: str
    task: str
    number: int
    node: str | None
    failure: str  # empty if none is known
    read_log: Callable[[], str]
    assignment: Assignment | None = None  # None if it never got as far as leaving a record


def _recorded(record: AttemptRecord, log: Callable[[], str]) -> Attempt:
    given, failure = record.assignment, record.failure
    return Attempt(
        given.name,
        given.task,
        given.attempt,
        record.node,
        f"{failure.reason}: {failure.message}" if failure else "",
        log if record.log_bytes else str,
        given,
    )


def _with_failures(attempts: dict[str, Attempt], status: JobStatus) -> list[Attempt]:
    """The master also knows of attempts that died before they could say why."""
    for failed in status.failures:
        unseen = Attempt(failed.pod, failed.task, failed.attempt, failed.node, "", str)
        cause = f"{failed.reason}: {failed.message}"
        attempts[failed.pod] = attempts.get(failed.pod, unseen)._replace(failure=cause)
    return list(attempts.values())


class LocalTarget:
    def __init__(self, store: Store, run: RunRecord, path: str) -> None:
        self.store, self.run = store, run
        self.name, self.output, self.address = run.name, run.output, path_address(path)
        self.status = JobStatus.model_validate(run.status)

    def attempts(self) -> list[Attempt]:
        recorded = [
            _recorded(record, partial(self.run.log_of, self.store, record.uid))
            for record in self.run.attempts
        ]
        return _with_failures({attempt.name: attempt for attempt in recorded}, self.status)


class ClusterTarget:
    def __init__(self, cluster: "Cluster", job: "ClusterJob", address: str) -> None:
        self.cluster, self.job = cluster, job
        self.name, self.output, self.address = job.name, job.spec.output.path, address
        self.status = job.status

    @cached_property
    def store(self) -> Store:
        return self.cluster.store(self.job)

    def attempts(self) -> list[Attempt]:
        pods = {pod["metadata"]["name"]: pod for pod in self.cluster.pods(self.job)}
        attempts = {}
        for record in self._history():
            name = record.assignment.name
            stored = partial(read_log, self.store, self.job.scratch, record.uid)
            attempts[name] = _recorded(record, stored)
            if name in pods and not record.ended:  # the stored log lags, or was cut off
                attempts[name] = attempts[name]._replace(read_log=self._live_log(name, stored))
        for name in sorted(pods.keys() - attempts.keys()):
            labels, node = pods[name]["metadata"]["labels"], pods[name]["spec"].get("nodeName")
            task, number = labels[names.TASK_LABEL], int(labels[names.ATTEMPT_LABEL])
            attempts[name] = Attempt(name, task, number, node, "", self._live_log(name, str))
        return _with_failures(attempts, self.status)

    def _live_log(self, pod: str, stored: Callable[[], str]) -> Callable[[], str]:
        return lambda: self.cluster.pod_log(pod) or stored()

    def _history(self) -> list[AttemptRecord]:
        try:
            return read_history(self.store, self.job.scratch)
        except (JobError, StoreError) as error:  # which may be just why the job failed
            say(f"Warning: only attempts that still have a pod can be shown. {error}")
            return []


Target = LocalTarget | ClusterTarget


def is_path(target: str, namespace: str | None, context: str | None) -> bool:
    """A bare word is a job's name, unless a run here wrote to it and no cluster is asked for."""
    if cannot_be_a_name(target):
        return True
    return not (namespace or context) and bool(find_run(Router(), location(target)))


@contextmanager
def open_target(target: str, namespace: str | None, context: str | None) -> Iterator[Target]:
    if is_path(target, namespace, context):
        with open_store(location(target), namespace, context) as store:
            if not (run := find_run(store, location(target))):
                raise JobError("NotFound", f"No local run has {target} as its output")
            yield LocalTarget(store, run, target)
        return

    from podreduce.client import Cluster

    with ExitStack() as stack:
        try:
            cluster = stack.enter_context(Cluster(namespace, context))
            job = cluster.job(target)
        except JobError as error:
            if namespace or context:
                raise
            raise JobError(
                error.reason, f"{error}. Nor is {target} a local run's output."
            ) from None
        yield ClusterTarget(cluster, job, cluster_address(target, namespace, context))
