"""Taking parts of the development cluster away, and always putting them back."""

from contextlib import contextmanager

from tests.cluster.jobs import PATIENCE, pods
from tests.support.cluster import dev_cluster, kubectl
from tests.support.waiting import wait_for

OPERATOR = "deployment/podreduce-operator"
STORE = "statefulset/podreduce-store"


def _selector(workload):
    return f"app.kubernetes.io/component={workload.rpartition('-')[2]}"


def wait_until_ready(workload):
    kubectl("rollout", "status", "-n", "podreduce", workload, f"--timeout={PATIENCE}s")


def _scale(workload, replicas):
    kubectl("scale", "-n", "podreduce", workload, f"--replicas={replicas}")
    wait_for(lambda: len(pods("podreduce", _selector(workload))) == replicas, workload, PATIENCE)
    wait_until_ready(workload)


@contextmanager
def scaled(workload, replicas):
    try:
        _scale(workload, replicas)
        yield
    finally:
        _scale(workload, 1)


def kill_operator():
    kubectl("delete", "pods", "-n", "podreduce", "-l", _selector(OPERATOR), "--force")


@contextmanager
def node2_killed():
    try:
        dev_cluster("kill-node", 2)
        yield
    finally:
        dev_cluster("start-node", 2)
        kubectl("wait", "--for=condition=Ready", "node/node2", f"--timeout={PATIENCE}s")
