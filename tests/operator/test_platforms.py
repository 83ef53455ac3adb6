"""The default pod starts under Kueue, a LimitRange, GKE Autopilot and an older Karpenter."""

import pytest

from podreduce.spec import names
from podreduce.spec.protocol import Failure
from tests.operator.fake_api import refusal
from tests.support.platforms import autopilot_adds_no_node, kueue_refuses, old_karpenter_ignores

DISK = "ephemeral-storage"
SPOT = {"key": "cloud.google.com/gke-spot", "operator": "In", "values": ["true"]}
SPOT_TERMS = {"nodeSelectorTerms": [{"matchExpressions": [SPOT]}]}


def resources_of(pod):
    return pod["spec"]["containers"][0]["resources"]


async def pods_of_a_job(rig, **spec):
    pods, run = [], rig.api.on_pod_created
    rig.api.on_pod_created = lambda pod: pods.append(pod) or run(pod)
    job = rig.submit(**spec)
    rig.start_operator()
    await rig.settled(job)
    return pods


@pytest.mark.parametrize("spec", [{"queue": "batch"}, {}], ids=["named", "the namespace's"])
async def test_kueue_admits_every_pod(rig, spec):
    rig.api.mutate_pod = lambda pod: pod["metadata"]["labels"].setdefault(
        names.QUEUE_LABEL, "default"
    )
    assert not any(map(kueue_refuses, await pods_of_a_job(rig, **spec)))


@pytest.mark.parametrize(
    ("chosen", "asked"),
    [
        ({}, ("1Gi", None)),
        ({"requests": {DISK: "5Gi"}}, ("5Gi", None)),
        ({"limits": {DISK: "5Gi"}}, (None, "5Gi")),
    ],
)
async def test_a_task_requests_its_disk_unless_the_job_has_chosen(rig, chosen, asked):
    resources = resources_of((await pods_of_a_job(rig, map={"resources": chosen}))[1])
    assert (resources["requests"].get(DISK), resources["limits"].get(DISK)) == asked


@pytest.mark.parametrize(("has_maximum", "limit"), [(False, "1Gi"), (True, None)])
async def test_a_limit_range_below_the_request_makes_no_invalid_pod(rig, has_maximum, limit):
    def limit_range(call):
        if (call.verb, call.plural) == ("POST", "pods"):
            requests, limits = resources_of(call.body).values()
            if DISK in requests and DISK not in limits:
                return refusal(422, f"must be less than or equal to {DISK} limit of 500Mi")
            if DISK in limits and has_maximum:
                return refusal(403, f"maximum {DISK} usage per Container is 500Mi")
        return None

    rig.api.intercept = limit_range
    assert {resources_of(pod)["limits"].get(DISK) for pod in await pods_of_a_job(rig)} == {limit}


@pytest.mark.parametrize(
    "pod",
    [
        {"nodeSelector": {SPOT["key"]: "true"}},
        {
            "affinity": {
                "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": SPOT_TERMS}
            }
        },
    ],
)
async def test_autopilot_adds_spot_nodes(rig, pod):
    assert not any(map(autopilot_adds_no_node, await pods_of_a_job(rig, pod=pod)))


async def test_a_pod_that_needs_a_new_node_avoids_none(rig):
    def schedule(pod):
        if not old_karpenter_ignores(pod):
            return run(pod)
        full = {"type": "PodScheduled", "status": "False", "message": "Insufficient cpu"}
        pod["status"] = {"conditions": [full]}
        ignored.append(pod)
        return rig.api.publish("pods", pod)

    ignored, run, rig.held = [], rig.api.on_pod_created, {"map-0"}
    rig.api.on_pod_created = schedule
    job = rig.submit(parallelism=1)
    rig.start_operator()
    first = await rig.pod("map-0")
    rig.held.clear()
    rig.end(first, Failure("Crashed", "its node is bad"))
    await rig.settled(job)
    assert (len(ignored), job["status"]["retries"]) == (1, 1)
