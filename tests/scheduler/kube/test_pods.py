"""Reading pods, in the shapes that kubelets and the scheduler really give them."""

import pytest

from podreduce.scheduler import Obstacle, State
from podreduce.scheduler.kube.pods import attempt_of
from podreduce.spec.protocol import Failure, NextStage, Report, encode_report
from tests.support.pods import RUNNING, USER_ERROR, exited, pod

SIGTERM = '{"failure":{"reason":"Disrupted","message":"told to stop"}}'


LOW_ON_DISK = (
    "The node was low on resource: ephemeral-storage. Threshold quantity: 1Gi, available: 9Mi. "
    "Container worker was using 2Gi, request is {}, has larger consumption of ephemeral-storage."
)


def evicted(message):
    return pod(exited(1, SIGTERM), phase="Failed", reason="Evicted", message=message)


@pytest.mark.parametrize(
    ("shown", "reason"),
    [
        (pod(exited(0, "{}"), phase="Running"), None),
        (pod(exited(0, "not a report")), None),
        (pod(exited(0), deleting=True), None),
        (pod(exited(0, reason="OOMKilled")), None),
        (pod(exited(1, USER_ERROR)), "UserError"),
        (pod(exited(1, USER_ERROR, "OOMKilled")), "OutOfMemory"),
        (pod(exited(1, SIGTERM)), "Disrupted"),
        (pod(exited(0, SIGTERM)), "Disrupted"),
        (pod(exited(139)), "Crashed"),
        (pod(exited(137)), "OutOfMemory"),
        (pod(exited(1, "{}")), "Crashed"),
        (pod(exited(137), deleting=True), "Disrupted"),
        (pod(RUNNING, deleting=True), "Disrupted"),
        (pod(exited(137, reason="ContainerStatusUnknown")), "Disrupted"),
        (pod(phase="Failed", reason="OutOfcpu"), "Disrupted"),
        (pod(phase="Failed"), "Crashed"),
        (evicted("The node was low on resource: memory."), "Disrupted"),
        (evicted("Pod ephemeral local storage usage exceeds the total limit"), "DiskFull"),
        (evicted(LOW_ON_DISK.format("0")), "Disrupted"),
        (evicted(LOW_ON_DISK.format("1Gi")), "DiskFull"),
        (evicted('Usage of EmptyDir volume "spill" exceeds the limit "1Mi".'), "DiskFull"),
    ],
)
def test_how_an_attempt_ended(shown, reason):
    attempt = attempt_of(shown)
    assert attempt.state is State.ENDED
    assert getattr(attempt.report.failure, "reason", None) == reason


def test_a_crash_is_told_with_the_end_of_its_log():
    log = "x" * 4000 + "No module named podreduce\n"
    message = attempt_of(pod(exited(1, log))).report.failure.message
    assert message.startswith("it exited with status 1")
    assert message.endswith("No module named podreduce")
    assert len(message) < 700


@pytest.mark.parametrize(
    ("cause", "preemption", "queued"),
    [
        ("2 Insufficient cpu.", "2 No preemption victims found for incoming pod.", True),
        ("2 Insufficient cpu.", "not eligible due to preemptionPolicy=Never.", True),
        ("2 Insufficient memory.", "2 Preemption is not helpful for scheduling.", False),
        ("2 didn't match Pod's selector.", "2 Preemption is not helpful for scheduling.", False),
    ],
)
def test_an_unschedulable_pod_is_queued_only_if_it_could_fit(cause, preemption, queued):
    message = f"{cause} preemption: {preemption}"
    shown = pod(conditions=[{"type": "PodScheduled", "status": "False", "message": message}])
    assert attempt_of(shown).obstacle == Obstacle(cause, queued, needs_a_node=True)


def test_only_an_unusual_wait_is_an_obstacle():
    assert attempt_of(pod({"waiting": {"reason": "ContainerCreating"}})).obstacle is None
    pull = {"waiting": {"reason": "ErrImagePull", "message": "not found"}}
    assert attempt_of(pod(pull)).obstacle == Obstacle("ErrImagePull: not found")


@pytest.mark.parametrize("containers", [5, 8, 12])
def test_a_report_that_the_kubelet_cut_keeps_its_cause(containers):
    def seen(code, report):
        message = encode_report(report)[: 12 * 1024 // containers].decode()
        return attempt_of(pod(exited(code, message))).report

    lost = ",".join(map(str, range(0, 2000, 2)))
    failure = seen(1, Report(Failure("OutputLost", "gone " * 999, True, lost, 3))).failure
    assert (failure.reason, failure.fatal, failure.stage) == ("OutputLost", True, 3)
    assert failure.message.startswith("gone gone") and failure.lost.endswith("-1998")
    counters = {f"counter {number}": 1 for number in range(999)}
    report = seen(0, Report(counters=counters, warning="é" * 200, next=NextStage(3, "merge", 7)))
    assert report.next == NextStage(3, "merge", 7)


def test_kueue_gates_and_preempts():
    gated = pod()
    gated["spec"]["schedulingGates"] = [{"name": "kueue.x-k8s.io/admission"}]
    gated["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = "batch"
    assert attempt_of(gated).obstacle == Obstacle(
        "Kueue has not yet admitted its pod to the queue batch", True
    )
    mark = {"type": "TerminationTarget", "status": "True", "message": "Preempted by a workload"}
    failure = attempt_of(pod(exited(137), deleting=True, conditions=[mark])).report.failure
    assert (failure.reason, failure.message) == ("Disrupted", mark["message"])


@pytest.mark.parametrize(
    ("unready_at", "is_worker_ready", "offers"),
    [("00", False, False), ("05", False, True), ("05", True, False)],
    ids=["not yet probed", "no longer ready", "a sidecar is not ready"],
)
def test_a_worker_that_is_no_longer_ready_offers_its_calls(unready_at, is_worker_ready, offers):
    condition = {"type": "ContainersReady", "status": "False"}
    condition["lastTransitionTime"] = f"2026-01-01T00:00:{unready_at}Z"
    shown = pod(RUNNING, conditions=[condition])
    shown["status"]["containerStatuses"][-1]["ready"] = is_worker_ready
    assert (attempt_of(shown).offered_at is not None) == offers
