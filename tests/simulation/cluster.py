"""The API server, with one job in it, and the nodes that run its pods."""

from dataclasses import dataclass, replace

from podreduce.schedule import Attempt, State
from podreduce.spec.job import JobSpec
from podreduce.spec.protocol import Assignment, Failure, Report
from podreduce.spec.status import JobStatus

NODES = ("node-a", "node-b", "node-c")
_DISRUPTED = Report(Failure("Disrupted", "its pod was deleted"))
_EARLY_SEAL_POLLS = (1, 1, 2, 2, 4, 10, 40)


@dataclass(frozen=True)
class Job:
    spec: JobSpec
    status: JobStatus
    version: int = 0
    deleted_at: float | None = None
    resume_token: str = ""


@dataclass(eq=False)
class Pod:
    assignment: Assignment
    attempt: Attempt  # what the API shows
    revision: int = 0
    killed: bool = False
    cut_off: bool = False  # its node no longer reports
    result: Report | None = None  # what really happened


def as_leaving(attempt):
    if attempt.live:
        return replace(attempt, state=State.ENDED, report=_DISRUPTED, leaving=True)
    return replace(attempt, leaving=True)


class Cluster:
    def __init__(self, clock, rng, store, spec, fate):
        self.clock, self.rng, self.store, self.fate = clock, rng, store, fate
        self.job = Job(spec, JobStatus())
        self.job_is_gone = False
        self.pods = {}
        self.history = []  # every pod there has been
        self.watchers = []
        self.quota = None

    def update_job(self, **changes):
        self.job = replace(self.job, version=self.job.version + 1, **changes)
        for watcher in self.watchers:
            watcher.job_changed(self.job)

    def live_pods(self):
        return [pod for pod in self.pods.values() if pod.attempt.live]

    def is_full(self):
        return self.quota is not None and len(self.live_pods()) >= self.quota

    def create(self, launch):
        told = launch.assignment
        attempt = Attempt.of(told, f"pod{len(self.history)}", state=State.WAITING)
        pod = self.pods[told.name] = Pod(told, attempt)
        self.history.append(pod)
        self.clock.log("created", told.name, attempt.uid, "reading", *told.manifests[-1:])
        self._show(pod, attempt)
        self.clock.spawn(self._run(pod, launch.avoid_node), self.rng.uniform(0.1, 2))

    def delete(self, pod):
        if pod.attempt.leaving:
            return
        self.clock.log("deleting", pod.attempt.name)
        grace = self.rng.choice((0, 1, 5)) if pod.attempt.live else 0
        self._show(pod, as_leaving(pod.attempt))
        self.clock.after(self.rng.choice((0, 300)) if pod.cut_off else grace, self._remove, pod)

    def lose_node(self, node):
        for pod in self.live_pods():
            if pod.attempt.node == node:
                pod.cut_off, pod.killed = True, self.rng.random() < 0.3
                self.clock.after(self.rng.choice((1, 30)), self.delete, pod)

    def _remove(self, pod):
        pod.killed |= not pod.cut_off
        del self.pods[pod.attempt.name]
        self._show(pod, pod.attempt, gone=True)

    def _show(self, pod, attempt, gone=False):
        pod.attempt, pod.revision = attempt, pod.revision + 1
        for watcher in self.watchers:
            watcher.pod_changed(attempt, pod.revision, gone)

    def _report(self, pod, **changes):
        if not pod.cut_off and not pod.attempt.leaving:
            self._show(pod, replace(pod.attempt, **changes))

    def _run(self, pod, avoided):
        node = self.rng.choice([node for node in NODES if node != avoided])
        self._report(pod, state=State.RUNNING, started_at=self.clock.now, node=node)
        seconds, failure = self.fate(pod.assignment)
        yield seconds
        for pause in _EARLY_SEAL_POLLS if pod.assignment.early else ():
            if self.store.missing(pod.assignment):
                yield pause
        if pod.killed:
            return
        uid = pod.attempt.uid
        pod.result = Report(failure) if failure else self.store.perform(pod.assignment, uid)
        self.clock.log("ended", pod.attempt.name, uid, pod.result.failure or "well")
        yield self.rng.choice((0.1, 1, 3))  # the receipt is there before the API knows
        self._report(pod, state=State.ENDED, ended_at=self.clock.now, report=pod.result)
