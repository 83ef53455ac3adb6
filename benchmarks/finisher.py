"""Stands in for kubelets, by marking as succeeded each pod that no node can take."""

import json
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import kubernetes

from podreduce.spec import names
from tests.support.cluster import kubectl

NOWHERE = {"podreduce.io/benchmark": "no-such-node"}


@contextmanager
def finishing_pods(maps: int) -> Iterator[None]:
    api = kubernetes.client.CoreV1Api(kubernetes.config.new_client_from_config())
    stopped = threading.Event()
    only_stage = {"number": 1, "kind": "map", "tasks": maps, "is_last": True}

    def finish(pod: dict) -> None:
        is_plan = pod["metadata"]["labels"].get(names.TASK_KIND_LABEL) == "plan"
        report = {"next": only_stage} if is_plan else {}
        ending = {"exitCode": 0, "message": json.dumps(report)}
        worker = {"name": names.WORKER_CONTAINER, "state": {"terminated": ending}}
        worker |= {"image": "none", "imageID": "", "ready": False, "restartCount": 0}
        body = {"status": {"phase": "Succeeded", "containerStatuses": [worker]}}
        with suppress(kubernetes.client.ApiException):  # it has been deleted
            api.patch_namespaced_pod_status(
                pod["metadata"]["name"], "default", body, _preload_content=False
            ).read()

    def watch() -> None:
        with ThreadPoolExecutor(4) as pool:
            while not stopped.is_set():
                events = api.list_namespaced_pod(
                    "default",
                    field_selector="status.phase=Pending",
                    watch=True,
                    timeout_seconds=5,
                    _preload_content=False,
                )
                for event in map(json.loads, events):
                    pod = event["object"]
                    if event["type"] == "ADDED" and pod["spec"].get("nodeSelector") == NOWHERE:
                        pool.submit(finish, pod)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def operator_peak_mebibytes() -> float:
    command = ["python", "-c", "print(open('/proc/1/status').read())"]
    status = kubectl("exec", "-n", "podreduce", "deployment/podreduce-operator", "--", *command)
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024
