"""The whole operator, kopf included, against the fake API server and a pretend kubelet."""

import asyncio
import copy
import json
import threading
from dataclasses import replace

import kopf

from podreduce.spec import names, protocol
from podreduce_operator.api import Api
from podreduce_operator.settings import ChartSettings
from podreduce_operator.timing import Timing
from podreduce_operator.watch import Watcher
from tests.operator.fake_api import FakeApi, timestamp
from tests.support.scheduling import choice_of

SETTINGS = ChartSettings(
    namespaces=["default"],
    namespace="default",
    deployment="operator",
    service_account="operator",
    worker_image="worker:1",
    worker_service_account="worker",
    allowed_service_accounts=["reader"],
    parallelism=2,
    resources={"requests": {"cpu": "500m", "memory": "256Mi"}, "limits": {"memory": "512Mi"}},
)
SPEC = {
    "code": {"python": "job = 1"},
    "inputs": [{"text": "a"}],
    "output": {"path": "s3://bucket/out"},
    "backupTasks": False,
}
# No resync, so that a missed wake-up hangs the test instead of slowing it.
QUICK = Timing(write=0.02, resync=600, slow_start=0.02, first_backoff=0.005, longest_backoff=0.02)


def assignment_of(pod):
    variables = {v["name"]: v.get("value") for v in pod["spec"]["containers"][0]["env"]}
    return json.loads(variables[protocol.ASSIGNMENT_VARIABLE])


async def until(condition):
    async with asyncio.timeout(90):
        while not (value := condition()):
            await asyncio.sleep(0.003)
    return value


class Operator(threading.Thread):
    """In a thread, because kopf ends every task of its event loop when it stops."""

    def __init__(self, url, timing):
        super().__init__(daemon=True)
        self._url, self._timing, self._ending = url, timing, threading.Event()

    def run(self):
        asyncio.run(self._serve())

    async def _serve(self):
        async with connect(self._url) as api:
            self.watcher = Watcher(api, SETTINGS, self._timing)
            await self.watcher.run(self._ending)

    async def stop(self):
        self._ending.set()
        await until(lambda: not self.is_alive())


def connect(url):
    return Api(lambda: kopf.ConnectionInfo(server=url), backoff_seconds=0.001)


class Rig:
    """Each pod succeeds at once, unless its task is in `held`: then it runs until told to end."""

    def __init__(self):
        self.api = FakeApi()
        self.api.on_pod_created = self._run_pod
        self.jobs, self.pods = self.api.objects[names.PLURAL], self.api.objects["pods"]
        self.shape = (4, 2)
        self.held = set()
        self.created = []  # assignments
        self._operators = []

    async def __aenter__(self):
        await self.api.start()
        return self

    async def __aexit__(self, *_):
        await asyncio.gather(*(operator.stop() for operator in self._operators))
        await self.api.stop()

    def start_operator(self, **timing):
        self._operators.append(Operator(self.api.url, replace(QUICK, **timing)))
        self._operators[-1].start()
        return self._operators[-1]

    def submit(self, name="job", **spec):
        body = {"metadata": {"name": name}, "spec": copy.deepcopy(SPEC) | spec}
        return self.api.add(
            names.PLURAL, {"apiVersion": names.API_VERSION, "kind": names.KIND} | body
        )

    def edit(self, job, **spec):
        job["spec"] |= spec
        job["metadata"]["generation"] += 1
        self.api.publish(names.PLURAL, job)

    def tasks_run(self, *kinds):
        return sorted((a["kind"], a["index"]) for a in self.created if a["kind"] in kinds)

    def events(self):
        return [event["reason"] for event in self.api.objects["events"].values()]

    async def pod(self, task, attempt=0):
        wanted = {names.TASK_LABEL: task, names.ATTEMPT_LABEL: str(attempt)}.items()
        return await until(
            lambda: next(
                (p for p in self.pods.values() if wanted <= p["metadata"]["labels"].items()), None
            )
        )

    async def status(self, job, **wanted):
        await until(lambda: wanted.items() <= job.get("status", {}).items())
        return job["status"]

    async def settled(self, job):
        await self.status(job, phase="Succeeded")
        await until(lambda: job["status"]["checkpoint"].get("done") and not self.pods)

    async def delete(self, job):
        self.api.delete(names.PLURAL, job["metadata"]["name"])
        await until(lambda: job["metadata"]["name"] not in self.jobs)

    def set_state(self, pod, **state):
        pod["spec"]["nodeName"] = "node1"
        pod["status"] = {"containerStatuses": [{"name": names.WORKER_CONTAINER, "state": state}]}
        self.api.publish("pods", pod)

    def end(self, pod, failure=None):
        told = assignment_of(pod)
        chosen = choice_of([self.shape], told["kind"], told["stage"])
        report = protocol.Report(failure=failure, counters={"tasks": 1}, **chosen)
        ending = {"startedAt": timestamp(), "finishedAt": timestamp()}
        ending |= {
            "exitCode": int(bool(failure)),
            "message": protocol.encode_report(report).decode(),
        }
        self.set_state(pod, terminated=ending)

    def _run_pod(self, pod):
        assignment = assignment_of(pod)
        self.created.append(assignment)
        if pod["metadata"]["labels"][names.TASK_LABEL] in self.held:
            self.set_state(pod, running={"startedAt": timestamp()})
        else:
            self.end(pod)
