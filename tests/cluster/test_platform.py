"""`doctor`, and a stand-in for Kueue that does to pods what its documentation says."""

import json

import pytest

from podreduce.spec.names import QUEUE_LABEL
from tests.cluster.jobs import open_store, unique
from tests.cluster.test_command import podreduce
from tests.support.cluster import kubectl
from tests.support.platforms import kueue_refuses

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("side_by_side")]


def test_doctor_passes_and_leaves_nothing(cluster):
    folder = f"s3://podreduce/tests/{unique('doctor')}"
    assert podreduce("doctor -n default", folder).stdout.count("ok  ") == 12
    assert list(open_store().list(folder)) == []


def test_a_queued_pod_is_admitted_and_its_preemption_spends_no_attempt(cluster):
    job = cluster.submit("queued", queue="batch", held="map-0", texts=["a\n"], maxAttempts=1)
    pod = job.running_pod("map-0")
    assert pod["metadata"]["labels"][QUEUE_LABEL] == "batch"
    assert not kueue_refuses(pod)

    def patch(body, *options):
        kubectl("patch", "pod", pod["metadata"]["name"], "-p", json.dumps(body), *options)

    patch({"metadata": {"finalizers": ["kueue.x-k8s.io/managed"]}})
    try:
        mark = {"type": "TerminationTarget", "status": "True", "message": "Preempted for another"}
        patch({"status": {"conditions": [mark]}}, "--subresource=status")
        kubectl("delete", "pod", pod["metadata"]["name"], "--wait=false")
        status = job.check_counts()
    finally:
        patch({"metadata": {"finalizers": None}})
    assert [failure["message"] for failure in status["failures"]] == [mark["message"]]
