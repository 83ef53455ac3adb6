"""Tiny word-count jobs on the development cluster, whose tasks can be held at a gate."""

import base64
import json
import uuid
from collections import Counter
from functools import cache
from itertools import takewhile

import kubernetes

from podreduce.spec import names
from podreduce.spec.job import parse_spec
from podreduce.storage import Router
from podreduce.workdir.history import read_history
from tests.support.cluster import kubectl, require_cluster
from tests.support.waiting import wait_for

PATIENCE = 180
TEXTS = ["the quick brown fox\njumps over the lazy dog\n", "the dog barks\n", "and the fox runs\n"]

# `hold()` stops the first attempts of the tasks named in $HELD until `Job.open_gate`.
GATE = """
import json, os, time

# Functions, since a value that differs from pod to pod would make a resume run its readers again.
def assignment():
    return json.loads(os.environ.get("PODREDUCE_ASSIGNMENT", "{}"))

def task():
    own = assignment()
    name = f"{own.get('kind')}-{own.get('index')}".replace("commit-0", "commit")
    return f"{own['label']}-{name}" if own.get("label") else name

def hold():
    if task() in os.environ["HELD"].split() and assignment()["attempt"] == 0:
        while not os.path.exists("/tmp/open"):
            time.sleep(0.05)
"""
WORD_COUNT = """
import podreduce as mr

def words(path, line):
    hold()
    {extra}
    for word in line.split():
        mr.count("words")
        yield word, 1

job = mr.Job(map=words, reduce=sum)
"""


def word_count(extra="pass"):
    return {"python": GATE + WORD_COUNT.format(extra=extra)}


@cache
def _client():
    require_cluster()
    return kubernetes.config.new_client_from_config()


def _custom_objects():
    return kubernetes.client.CustomObjectsApi(_client())


def pods(namespace, selector):
    """Through the client library: polling with kubectl would take a core."""
    found = kubernetes.client.CoreV1Api(_client()).list_namespaced_pod(
        namespace, label_selector=selector, _preload_content=False
    )
    return json.loads(found.data)["items"]


def worker_state(pod):
    statuses = pod["status"].get("containerStatuses", [])
    return next((s["state"] for s in statuses if s["name"] == names.WORKER_CONTAINER), {})


def storage_settings():
    secret = json.loads(kubectl("get", "secret", "podreduce-storage", "-o", "json"))
    return {name: base64.b64decode(value).decode() for name, value in secret["data"].items()}


def open_store():
    query = (
        "get",
        "-n",
        "podreduce",
        "service/podreduce-store",
        "-o",
        "jsonpath={.spec.clusterIP}",
    )
    return Router(storage_settings() | {"AWS_ENDPOINT_URL": f"http://{kubectl(*query)}:8333"})


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:6]}"


def manifest(name, *, held="", texts=TEXTS[:2], **spec):
    """One map task for each text."""
    pod = spec.pop("pod", {})
    pod = pod | {"env": [{"name": "HELD", "value": held}, *pod.get("env", [])]}
    spec = {
        "code": word_count(),
        "inputs": [{"text": text} for text in texts],
        "output": {"path": f"s3://podreduce/tests/{unique('out')}"},
        "reducers": 1,
        "backupTasks": False,
        "pod": pod,
    } | spec
    kind = {"apiVersion": names.API_VERSION, "kind": names.KIND}
    return kind | {"metadata": {"name": name}, "spec": spec}


class Job:
    def __init__(self, body):
        self.name, self.uid = body["metadata"]["name"], body["metadata"]["uid"]
        self.namespace, self.spec = body["metadata"]["namespace"], body["spec"]
        self._created_at = body["metadata"]["resourceVersion"]
        self._address = (names.GROUP, names.VERSION, self.namespace, names.PLURAL, self.name)

    def read(self):
        """None once it is gone."""
        try:
            body = _custom_objects().get_namespaced_custom_object(*self._address)
        except kubernetes.client.ApiException as error:
            if error.status != 404:
                raise
            return None
        return body if body["metadata"]["uid"] == self.uid else None

    @property
    def status(self):
        return self.read().get("status", {})

    def kubectl(self, verb, *args, check=True):
        return kubectl(verb, "-n", self.namespace, f"mrjob/{self.name}", *args, check=check)

    def edit(self, *, check=True, **spec):
        return self.kubectl("patch", "--type=merge", "-p", json.dumps({"spec": spec}), check=check)

    def wait(self, condition=lambda status: True, **wanted):
        """For a status. A job that fails when it should not ends the wait at once."""

        def reached():
            status = self.status
            if wanted.items() <= status.items() and condition(status):
                return status
            assert status.get("phase") != "Failed", status
            return None

        try:
            return wait_for(reached, f"{self.name} to reach {wanted}", PATIENCE)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.kubectl('describe')[-3000:]}") from None

    def wait_for_message(self, words):
        return self.wait(lambda status: words in status.get("message", ""))

    def pods(self, task=None):
        selector = f"{names.JOB_UID_LABEL}={self.uid}"
        return pods(self.namespace, selector + (f",{names.TASK_LABEL}={task}" if task else ""))

    def pods_ever_made(self):
        """The task of each pod, from the API server's own history, up to the cleanup's pod."""
        events = kubernetes.watch.Watch().stream(
            kubernetes.client.CoreV1Api(_client()).list_namespaced_pod,
            self.namespace,
            label_selector=f"{names.JOB_UID_LABEL}={self.uid}",
            resource_version=self._created_at,
            timeout_seconds=PATIENCE,
        )
        made = (event["raw_object"] for event in events if event["type"] == "ADDED")
        tasks = (pod["metadata"]["labels"][names.TASK_LABEL] for pod in made)
        return list(takewhile(lambda task: task != "cleanup", tasks))

    def running_pod(self, task):
        def running():
            self.wait(lambda status: status.get("phase") != "Failed")
            alive = [pod for pod in self.pods(task) if "deletionTimestamp" not in pod["metadata"]]
            return next((pod for pod in alive if "running" in worker_state(pod)), None)

        return wait_for(running, f"{task} of {self.name} to run", PATIENCE)

    def open_gate(self, task):
        # Not checked: the pod may end before the command does.
        pod = self.running_pod(task)["metadata"]["name"]
        touch = ("python", "-I", "-S", "-c", "open('/tmp/open', 'w')")
        kubectl("exec", "-n", self.namespace, pod, "--", *touch, check=False)

    def output(self):
        store, folder = open_store(), self.spec["output"]["path"].rstrip("/")
        assert store.stat(f"{folder}/_SUCCESS")
        parts = [entry.url for entry in store.list(folder) if "/part-" in entry.url]
        return [line.split("\t") for url in parts for line in store.get(url).decode().splitlines()]

    def history(self):
        """Without backups that share calls: a kubelet that is starved may ask for those."""
        records = read_history(open_store(), parse_spec(self.spec).scratch_folder(self.uid))
        return [record for record in records if not record.assignment.is_sharing]

    def working_data(self):
        return list(open_store().list(f"s3://podreduce/tests/_podreduce/{self.uid}"))

    def check_counts(self):
        """Waits for success, with each word counted once in the output and in the counters."""
        status = self.wait(phase="Succeeded")
        words = Counter(word for given in self.spec["inputs"] for word in given["text"].split())
        assert sorted(self.output()) == sorted([word, str(n)] for word, n in words.items())
        assert status["counters"]["words"] == words.total()
        return status

    def delete(self):
        self.kubectl("delete", "--wait=false")
        self.wait_until_gone()

    def wait_until_gone(self):
        wait_for(lambda: not self.read() and not self.pods(), f"{self.name} to go", PATIENCE)


class Cluster:
    """Makes a test's objects, and removes them afterwards."""

    def __init__(self):
        self._jobs, self._others = [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        jobs = [job for job in self._jobs if job.read()]
        for job in jobs:
            job.kubectl("delete", "--wait=false", "--ignore-not-found")
        if self._others:
            for job in jobs:
                job.wait_until_gone()  # its purge may need them
            self._kubectl("delete", {"apiVersion": "v1", "kind": "List", "items": self._others})

    def create(self, kind, name, api_version="v1", **fields):
        body = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}
        self._kubectl("create", body)
        self._others.append(body)
        return name

    def submit(self, prefix, *, name=None, namespace="default", **options):
        body = manifest(name or unique(prefix), **options)
        address = (names.GROUP, names.VERSION, namespace, names.PLURAL)
        return self.adopt(_custom_objects().create_namespaced_custom_object(*address, body))

    def adopt(self, body):
        self._jobs.append(Job(body))
        return self._jobs[-1]

    def _kubectl(self, verb, body):
        kubectl(verb, "-f", "-", input=json.dumps(body))
