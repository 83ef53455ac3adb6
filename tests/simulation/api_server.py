"""The API server's answers to the operator's calls. It shows the referee each write."""

from podreduce.spec import names
from podreduce_operator.api import ApiError
from tests.simulation.cluster import assignment_of


class ApiServer:
    def __init__(self, simulation):
        self.clock, self.cluster = simulation.clock, simulation.cluster
        self.nodes, self.referee = simulation.nodes, simulation.referee

    def answer(self, verb, path, body, view):
        """`view` is what the caller last decided from. Only the referee looks at it."""
        match verb, *path.partition("/namespaces/default/")[2].split("/"):
            case "GET", names.PLURAL, _:
                return self._job()
            case "PATCH", names.PLURAL, _:
                return self._patch_metadata(body["metadata"])
            case "PATCH", names.PLURAL, _, "status":
                return self._patch_status({each["path"]: each["value"] for each in body}, view)
            case "GET", "pods":
                items = [pod.body for pod in self.cluster.pods.values()]
                return {"metadata": {"resourceVersion": str(self.cluster.version)}, "items": items}
            case "GET", "pods", name:
                return self._pod(name).body
            case "POST", "pods":
                return self._create_pod(body, view)
            case "DELETE", "pods", name:
                return self._delete_pod(self._pod(name), body["preconditions"], view)
            case "GET", "events":
                return {"metadata": {}, "items": []}
            case "POST", "events":
                return body
        raise NotImplementedError(f"{verb} {path}")

    def _job(self, version=None):
        if self.cluster.job_is_gone:
            raise ApiError(404, "no such job", "NotFound")
        if version not in (None, str(self.cluster.job.version)):
            raise ApiError(409, "the job has been modified", "Conflict")
        return self.cluster.job_body

    def _patch_metadata(self, metadata):
        self._job(metadata.get("resourceVersion"))
        self.clock.log("patched", metadata)
        self.cluster.update_job(metadata)
        return self.cluster.job_body

    def _patch_status(self, values, view):
        self._job(values.get("/metadata/resourceVersion"))
        old = self.cluster.job.status
        self.cluster.update_job(status=values["/status"])
        new = self.cluster.job.status
        self.clock.log(view.master, "stored", new.phase, values["/status"].get("checkpoint"))
        self.referee.status_stored(old, new)
        return self.cluster.job_body

    def _pod(self, name):
        if name not in self.cluster.pods:
            raise ApiError(404, "no such pod", "NotFound")
        return self.cluster.pods[name]

    def _create_pod(self, body, view):
        if body["metadata"]["name"] in self.cluster.pods:
            raise ApiError(409, "the pod already exists", "AlreadyExists")
        if self.cluster.is_full():
            raise ApiError(403, "exceeded quota", "Forbidden")
        self.referee.pod_creating(assignment_of(body), view)
        pod = self.cluster.create_pod(body)
        self.clock.spawn(self.nodes.run(pod))
        return pod.body

    def _delete_pod(self, pod, preconditions, view):
        if not preconditions.items() <= pod.body["metadata"].items():
            raise ApiError(409, "a precondition failed", "Conflict")
        self.referee.pod_stopping(pod, view)
        self.cluster.delete_pod(pod)
        return pod.body
