"""An API server on loopback, in which the test plays the operator."""

import base64
import json
import uuid
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

from podreduce.io.summary import Summary
from podreduce.storage import Router
from podreduce.storage.documents import save
from tests.support.loopback import Answer, serving

NOW = "2030-01-01T00:00:00Z"
HANG_UP = "hang up"
LOSE_ANSWER = "lose the answer"


def refusal(code, reason, message="refused"):
    return Answer(code, json.dumps({"reason": reason, "message": message}).encode())


def patched(old, patch):
    """Applies a JSON merge patch, and sorts the keys as the API server does."""
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    new = old | {key: patched(old.get(key), value) for key, value in patch.items()}
    return {key: new[key] for key in sorted(new) if new[key] is not None}


class FakeCluster:
    def __init__(self):
        self.jobs = {}
        self.secret = None
        self.storage_defaults = {}
        self.pods = []
        self.logs = {}
        self.requests = []
        self.fault = lambda request: None  # HANG_UP, LOSE_ANSWER or an Answer
        self.on_look = lambda job: None  # runs before each read of a job
        self.events = []  # for the next watch

    def add(self, name, **spec):
        given = {
            "code": {"python": "job = None"},
            "inputs": [{"text": "a"}],
            "output": {"path": f"s3://bucket/{name}"},
        }
        return self._create({"metadata": {"name": name}, "spec": given | spec})

    def succeed(self, job, parts=None, counters=None):
        """With `parts`, also leaves an output in the store."""
        job["status"] = {"phase": "Succeeded", "counters": {"in.status": 1}}
        if parts is not None:
            folder, uid = job["spec"]["output"]["path"], job["metadata"]["uid"]
            for name, data in parts.items():
                Router().put(f"{folder}/{name}", data)
            summary = Summary(job="job", uid=uid, parts=list(parts), counters=counters or {})
            save(Router(), f"{folder}/_SUCCESS", summary)

    def fail(self, job, message="it broke", reason="UserError", resumed=""):
        cause = {"reason": reason, "message": message}
        job["status"] = {
            "phase": "Failed",
            "message": message,
            "conditions": [
                {"type": "Failed", "status": "True", "lastTransitionTime": NOW, **cause}
            ],
            "failures": [{"task": "map-3", "attempt": 1, "pod": "p-3-1", "time": NOW, **cause}],
            "checkpoint": {"version": 1, "resumed": resumed},
        }

    def answer(self, request):
        self.requests.append(request)
        fault = self.fault(request)
        if fault and fault != LOSE_ANSWER:
            return None if fault == HANG_UP else fault
        found = self._route(request)
        if fault:
            return None
        if found is None:
            return refusal(404, "NotFound")
        return found if isinstance(found, Answer) else Answer(body=json.dumps(found).encode())

    def _route(self, request):
        url, body = urlsplit(request.path), json.loads(request.body or "null")
        match [request.method, *url.path.partition("/namespaces/")[2].split("/")[1:]]:
            case ["GET", "configmaps", "podreduce-storage"] if self.storage_defaults:
                return Answer(200, json.dumps({"data": self.storage_defaults}).encode())
            case ["GET", "secrets", "podreduce-storage"] if self.secret is not None:
                encoded = {k: base64.b64encode(v.encode()).decode() for k, v in self.secret.items()}
                return {"data": encoded}
            case ["GET", "pods"]:
                return {"items": self.pods}
            case ["GET", "pods", name, "log"] if name in self.logs:
                return Answer(body=self.logs[name].encode())
            case ["GET", "mapreducejobs"] if "watch" in parse_qs(url.query):
                lines, self.events = [f"{json.dumps(event)}\n" for event in self.events], []
                return Answer(body="".join(lines).encode(), is_chunked=bool(lines))
            case ["GET", "mapreducejobs"]:
                return {"items": list(self.jobs.values())}
            case ["GET", "mapreducejobs", name] if name in self.jobs:
                self.on_look(self.jobs[name])
                return self.jobs.get(name)
            case ["POST", "mapreducejobs"] if body["metadata"]["name"] in self.jobs:
                return refusal(409, "AlreadyExists")
            case ["POST", "mapreducejobs"]:
                return self._create(body, keep="dryRun" not in parse_qs(url.query))
            case ["PATCH", "mapreducejobs", name] if name in self.jobs:
                self.jobs[name].update(patched(self.jobs[name], body))
                return self.jobs[name]
            case ["DELETE", "mapreducejobs", name] if name in self.jobs:
                return self.jobs.pop(name)
        return None

    def _create(self, job, keep=True):
        job["metadata"] |= {
            "uid": uuid.uuid4().hex,
            "creationTimestamp": NOW,
            "resourceVersion": "7",
        }
        if keep:
            self.jobs[job["metadata"]["name"]] = job
        return job


@contextmanager
def fake_cluster(kubeconfig, monkeypatch):
    """Its context `here` has the namespace `team`, and `other` has none."""
    monkeypatch.setattr("podreduce.client.cluster.api._RETRY_TIMEOUT", 0.5)
    monkeypatch.setattr("podreduce.client.cluster.handle._QUICKEST_POLL_SECONDS", 0.001)
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
    cluster = FakeCluster()
    with serving(cluster.answer) as url:
        config = {
            "current-context": "here",
            "clusters": [{"name": "fake", "cluster": {"server": url}}],
            "users": [{"name": name, "user": {"token": name}} for name in ("ann", "bob")],
            "contexts": [
                {
                    "name": "here",
                    "context": {"cluster": "fake", "user": "ann", "namespace": "team"},
                },
                {"name": "other", "context": {"cluster": "fake", "user": "bob"}},
            ],
        }
        kubeconfig.write_text(json.dumps(config))
        yield cluster
