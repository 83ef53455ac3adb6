"""Restarting the store, and upgrading and removing the release, under jobs. Most run last."""

import json
from collections import Counter

import pytest

from podreduce.client.cluster.connection import Cluster
from podreduce.client.cluster.handle import Handle
from tests.cluster.disruptions import OPERATOR, STORE, scaled, wait_until_ready
from tests.cluster.jobs import PATIENCE, pods, unique, word_count
from tests.support.cluster import CHART, dev_cluster, helm, kubectl, worker_image
from tests.support.waiting import wait_for

pytestmark = pytest.mark.cluster

SMALL_DISKS = {
    "apiVersion": "v1",
    "kind": "LimitRange",
    "metadata": {"name": "small-disks"},
    "spec": {"limits": [{"type": "Container", "max": {"ephemeral-storage": "500Mi"}}]},
}


def install(*options, chart=CHART):
    release = ("podreduce", chart, "--namespace", "podreduce")
    helm("upgrade", "--install", *release, "--values", "-", *options, input=dev_cluster("values"))
    wait_until_ready(OPERATOR)
    wait_until_ready(STORE)


def test_the_store_is_restarted_mid_job(cluster):
    job = cluster.submit("restart", held="map-1")
    job.wait(maps="1/2")
    with scaled(STORE, 0):
        job.open_gate("map-1")
    job.check_counts()


@pytest.mark.usefixtures("side_by_side")
def test_helm_test_passes(cluster):
    assert "Succeeded" in helm("test", "podreduce", "--namespace", "podreduce")


@pytest.mark.usefixtures("side_by_side")
def test_a_release_serves_metrics_and_its_own_namespace_can_be_deleted(cluster):
    namespace = unique("solo")
    values = ["crd.install=false", f"jobNamespaces={{{namespace}}}", "s3.bucket=unused"]
    options = ["--create-namespace", "--values=-", *(f"--set={value}" for value in values)]
    try:
        helm("install", "solo", CHART, "-n", namespace, *options, input=dev_cluster("values"))
        cluster.submit("idle", namespace=namespace, suspend=True).wait(phase="Suspended")
        (operator,) = pods(namespace, "app.kubernetes.io/component=operator")
        path = f"/api/v1/namespaces/{namespace}/pods/{operator['metadata']['name']}:8080/proxy"
        gauge = f'podreduce_jobs{{namespace="{namespace}",phase="Suspended"}} 1.0'
        wait_for(lambda: gauge in kubectl("get", "--raw", f"{path}/metrics", check=False), gauge)
    finally:
        kubectl("delete", "namespace", namespace, f"--timeout={PATIENCE}s")


@pytest.mark.repeat
@pytest.mark.parametrize(
    "mistake",
    [
        "operator.image.tag=typo",
        "store.image.tag=typo",
        "operator.env[0].name=PYTHONHOME,operator.env[0].value=/nowhere",
    ],
)
def test_an_upgrade_whose_pods_cannot_start_holds_up_no_job(cluster, mistake):
    release = ("podreduce", CHART, "--namespace", "podreduce", "--values", "-", "--timeout=20s")
    try:
        helm("upgrade", *release, f"--set={mistake}", input=dev_cluster("values"), check=False)
        history = helm("history", "podreduce", "--namespace", "podreduce", "--max=1")
        assert ("image-check" in history) == ("typo" in mistake)
        cluster.submit("meanwhile").check_counts()
    finally:
        install()


def test_an_upgrade_leaves_a_job_running_and_a_namespace_with_jobs_can_be_deleted(cluster):
    job = cluster.submit("upgraded", held="map-1")
    job.running_pod("map-1")
    namespace = unique("team")
    kubectl("create", "namespace", namespace)
    try:
        both = f"{{default,{namespace}}}"
        install(f"--set=jobNamespaces={both},store.sharedBy={both}")
        kubectl("create", "-n", namespace, "-f", "-", input=json.dumps(SMALL_DISKS))
        doomed = cluster.submit("doomed", namespace=namespace, held="map-1")
        job.open_gate("map-1")
        assert job.check_counts()["retries"] == 0
        resources = doomed.running_pod("map-1")["spec"]["containers"][0]["resources"]
        assert resources["limits"]["ephemeral-storage"] == "500Mi"
        kubectl("delete", "namespace", namespace, f"--timeout={PATIENCE}s")
        assert doomed.read() is None
        job.delete()  # the operator goes on without that namespace
    finally:
        kubectl("delete", "namespace", namespace, "--ignore-not-found", "--wait=false")
        install()


def test_jobs_of_the_last_release_finish_after_an_upgrade(cluster):
    if not (chart := dev_cluster("load-release").strip()):
        pytest.skip("this clone lacks the released commit: git fetch --unshallow")
    team = unique("team")
    namespaces = f"--set=jobNamespaces={{default,{team}}}"
    read_keys = ("get", "secret", "podreduce-storage", "-n", team, "-o", "jsonpath={.data}")
    fails_once = word_count("assert (task(), assignment()['epoch']) != ('map-1', 0)")
    fails_once["python"] += "job = job.then(reduce=sum)"
    try:
        helm("uninstall", "podreduce", "--namespace", "podreduce", "--wait")
        kubectl(
            "delete", "secret", "podreduce-store", "--namespace", "podreduce"
        )  # for a new install
        kubectl("create", "namespace", team)
        images = "--set=worker.image.tag=released,operator.image.tag=released"
        install(images, namespaces, chart=chart)
        keys = kubectl(*read_keys)
        held_until_resumed = word_count()["python"].replace(
            "    hold()", "    assignment()['epoch'] or hold()"
        )
        running, suspended = (
            cluster.submit(name, code={"python": held_until_resumed}, held="map-1")
            for name in ("going", "paused")
        )
        failed = cluster.submit("failed", code=fails_once, maxAttempts=1, parallelism=1)
        jobs, done = (running, suspended, failed), cluster.submit("done")
        for job in jobs:
            job.wait(lambda status: status.get("maps", "").startswith("1/"))
        running.running_pod("map-1")
        suspended.running_pod("map-1")
        suspended.edit(suspend=True)
        suspended.wait(phase="Suspended")
        failed.wait(phase="Failed")
        done.wait(phase="Succeeded")
        assert all(job.status["checkpoint"]["image"].endswith(":released") for job in jobs)
        # Jobs with a checkpoint of version 1 are planned again, on the new image.
        keep_their_image = running.status["checkpoint"].get("version") == 2
    finally:
        install(namespaces)
    # Both namespaces have used the one store, and so keep it.
    assert json.loads(kubectl(*read_keys)).items() >= json.loads(keys).items()
    kubectl("delete", "namespace", team, "--wait=false")

    if keep_their_image:
        running.open_gate("map-1")
        # As if its tag had moved: the new worker must resume from what the old one stored.
        moved = {"status": {"checkpoint": {"image": worker_image()}}}
        failed.kubectl("patch", "--subresource=status", "--type=merge", "-p", json.dumps(moved))
    with Cluster() as client:
        assert client.job(failed.name).status.failures[-1].task == "map-1"
        for job in (suspended, failed):
            Handle(client, client.job(job.name)).resume({})
    wait_for(lambda: failed.status["phase"] != "Failed", "the resume", PATIENCE)
    for job in (*jobs, done):
        assert job.check_counts()["checkpoint"]["version"] == 2
        plans = Counter(record.assignment.task for record in job.history())["plan"]
        assert plans == (1 if job is done or (job is running and keep_their_image) else 2)
    on_the_new_image = [job for job in jobs if job.status["checkpoint"]["image"] == worker_image()]
    assert on_the_new_image == ([failed] if keep_their_image else list(jobs))
    done.delete()
    assert done.working_data() == []


def test_uninstalling_strands_nothing_and_a_new_install_goes_on(cluster):
    running = cluster.submit("running", held="map-1")
    waiting = cluster.submit("waiting", suspend=True)
    running.wait(maps="1/2")
    waiting.wait(phase="Suspended")
    try:
        helm("uninstall", "podreduce", "--namespace", "podreduce", "--wait")
        assert running.pods() == []
        assert "finalizers" not in running.read()["metadata"]
        waiting.delete()
    finally:
        install()
    running.open_gate("map-1")
    running.check_counts()
