"""Reading pods, in the shapes that kubelets and the scheduler really give them."""

import pytest

from podreduce.schedule import Obstacle, State
from podreduce.schedule.pods import attempt_of
from podreduce.spec import names
from podreduce_operator.cache import PodCache

NUMBERS = (names.STAGE_LABEL, names.EPOCH_LABEL, names.TASK_INDEX_LABEL, names.ATTEMPT_LABEL)
USER_ERROR = '{"failure":{"reason":"UserError","message":"KeyError"}}'
SIGTERM = '{"failure":{"reason":"Disrupted","message":"told to stop"}}'
RUNNING = {"running": {"startedAt": "2026-01-01T00:00:00Z"}}


def pod(state=None, *, deleting=False, version=1, uid="u", **status):
    metadata = {"name": "p", "uid": uid, "resourceVersion": str(version)}
    metadata["labels"] = dict.fromkeys(NUMBERS, "1")
    if deleting:
        metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    containers = [{"name": "sidecar", "state": RUNNING}]
    containers += [{"name": "worker", "state": state}] if state else []
    return {"metadata": metadata, "spec": {}, "status": {"containerStatuses": containers, **status}}


def exited(code, message="", reason="Error"):
    return {"terminated": {"exitCode": code, "message": message, "reason": reason}}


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
        (pod(exited(139)), "Crashed"),
        (pod(exited(1, "{}")), "Crashed"),
        (pod(exited(137), deleting=True), "Disrupted"),
        (pod(RUNNING, deleting=True), "Disrupted"),
        (pod(exited(137, reason="ContainerStatusUnknown")), "Disrupted"),
        (pod(phase="Failed", reason="OutOfcpu"), "Disrupted"),
        (pod(phase="Failed"), "Crashed"),
        (evicted("The node was low on resource: memory."), "Disrupted"),
        (evicted("Pod ephemeral local storage usage exceeds the total limit"), "DiskFull"),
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
    assert attempt_of(shown).obstacle == Obstacle(cause, queued)


def test_only_an_unusual_wait_is_an_obstacle():
    assert attempt_of(pod({"waiting": {"reason": "ContainerCreating"}})).obstacle is None
    pull = {"waiting": {"reason": "ErrImagePull", "message": "not found"}}
    assert attempt_of(pod(pull)).obstacle == Obstacle("ErrImagePull: not found")


def test_a_late_event_does_not_take_a_pod_back():
    cache = PodCache()
    cache.note(pod(RUNNING, version=5))
    assert not cache.note(pod(version=4))
    assert [attempt.state for attempt in cache.attempts()] == [State.RUNNING]


def test_a_success_outlives_a_status_that_has_lost_it():
    cache = PodCache()
    cache.note(pod(exited(0), version=1))
    cache.note(pod(exited(137, reason="ContainerStatusUnknown"), version=2), deleted=True)
    assert [(a.succeeded, a.leaving) for a in cache.attempts()] == [(True, True)]


def test_a_list_loses_only_pods_that_are_older_than_it():
    cache = PodCache()
    cache.note(pod(uid="before", version=1))
    cache.note(pod(uid="after", version=9))
    cache.finish_list(set(), version=5)
    assert cache.gone() == ["before"]


def test_a_forgotten_pod_is_not_brought_back_by_late_events():
    cache = PodCache()
    cache.note(pod(version=1), deleted=True)
    cache.forget(cache.gone())
    cache.note(pod(version=2))
    cache.finish_list(set(), version=5)
    cache.note(pod(version=3))
    assert cache.attempts() == []
