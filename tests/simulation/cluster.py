"""What the API server holds: one job and its pods. Bodies are shared, so none is ever changed."""

from dataclasses import dataclass

import msgspec

from podreduce.spec import names
from podreduce.spec.protocol import ASSIGNMENT_VARIABLE, Assignment, Report
from podreduce_operator.resource import JobResource


@dataclass(eq=False)
class Pod:
    assignment: Assignment
    uid: str
    body: dict
    node: str | None = None
    ended: bool = False  # as far as the API shows
    killed: bool = False
    cut_off: bool = False  # its node no longer reports
    result: Report | None = None  # what really happened

    @property
    def leaving(self):
        return "deletionTimestamp" in self.body["metadata"]

    @property
    def live(self):
        return not self.ended and not self.leaving


class Cluster:
    def __init__(self, clock, rng, spec, quota):
        self.clock, self.rng, self.quota = clock, rng, quota
        self.version = 0
        self.pods = {}
        self.history = []  # every pod there has been
        self.watchers = []
        self.job_is_gone = False
        self.job_body = {"metadata": {}, "spec": spec}
        self.update_job({"name": "job", "namespace": "default", "uid": "uid", "generation": 1})

    def update_job(self, metadata=(), **parts):
        if self.job_is_gone:
            return
        self.job_body = self._revised(self.job_body, metadata, parts)
        self.job = job = JobResource(self.job_body)
        self.job_is_gone = job.deleted_at is not None and not job.finalizers
        for watcher in self.watchers:
            watcher.job_changed(job, self.job_is_gone)

    def edit_spec(self, fields):
        self.clock.log(fields)
        self.update_job({"generation": self.job.generation + 1}, spec=self.job.spec_fields | fields)

    def delete_job(self):
        if self.job.deleted_at is None:
            self.update_job({"deletionTimestamp": self.clock.timestamp()})

    def resume_job(self):
        self.update_job({"annotations": {names.RESUME_ANNOTATION: "go on"}})

    def live_pods(self):
        return [pod for pod in self.pods.values() if pod.live]

    def is_full(self):
        return self.quota is not None and len(self.live_pods()) >= self.quota

    def create_pod(self, body):
        told = assignment_of(body)
        pod = self.pods[told.name] = Pod(told, f"pod{len(self.history)}", body)
        self.history.append(pod)
        self.clock.log("created", told.name, pod.uid, "reading", told.manifest)
        self.update_pod(pod, {"uid": pod.uid})
        return pod

    def update_pod(self, pod, metadata=(), **parts):
        pod.body = self._revised(pod.body, metadata, parts)
        for watcher in self.watchers:
            watcher.pod_changed(pod.body, self.pods.get(pod.assignment.name) is not pod)

    def delete_pod(self, pod):
        if pod.leaving:
            return
        self.clock.log("deleting", pod.assignment.name)
        metadata = {"deletionTimestamp": self.clock.timestamp()}
        if pod.ended or pod.node is None:
            self._remove(pod, metadata)
        else:
            grace = pod.body["spec"]["terminationGracePeriodSeconds"]
            self.update_pod(pod, metadata | {"deletionGracePeriodSeconds": grace})
            seconds = self.rng.choice((0, 300) if pod.cut_off else (0, 1, grace))
            self.clock.call_later(seconds, self._remove, pod, metadata)

    def _remove(self, pod, metadata):
        pod.killed |= not pod.cut_off
        del self.pods[pod.assignment.name]
        self.update_pod(pod, metadata | {"deletionGracePeriodSeconds": 0})
        pod.ended = True

    def _revised(self, body, metadata, parts):
        self.version += 1
        metadata = body["metadata"] | dict(metadata) | {"resourceVersion": str(self.version)}
        return body | parts | {"metadata": metadata}


def assignment_of(body):
    variables = {each["name"]: each.get("value") for each in body["spec"]["containers"][0]["env"]}
    return msgspec.json.decode(variables[ASSIGNMENT_VARIABLE], type=Assignment)
