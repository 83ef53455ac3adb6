"""Jobs take turns at a full quota."""

import pytest

from podreduce_operator.quota import Member, QuotaQueue, Shortage
from podreduce_operator.timing import Timing
from tests.operator.fake_api import refusal
from tests.operator.rig import until
from tests.operator.test_pods import first_pod

GPU = {"map": {"resources": {"limits": {"nvidia.com/gpu": 1}}}}


def exceeded(resource="pods", asked="1", most="2"):
    amounts = f"requested: {resource}={asked}, used: {resource}={most}, limited: {resource}={most}"
    return f"exceeded quota: team, {amounts}"


class Namespace:
    def __init__(self):
        self.now = 100.0
        self.queue = QuotaQueue(Timing(now=lambda: self.now))

    def job(self, live_pods):
        self.queue.add(member := Member(lambda: live_pods, lambda seconds: None))
        return member

    def refuse(self, member, resource="pods", kind="map", fields=None):
        pod = first_pod(fields or {}, kind=kind)
        self.queue.wait(member, pod, Shortage.named_in(exceeded(resource)))
        self.now += 1

    def may_ask(self, member, kind="map", fields=None):
        return not self.queue.shortage_ahead_of(member, first_pod(fields or {}, kind=kind))


@pytest.fixture
def namespace():
    return Namespace()


def test_control_pods_come_first_then_the_fewest_pods_then_the_longest_wait(namespace):
    large, early, late, committing = map(namespace.job, (5, 1, 1, 0))
    for job in (large, early, late):
        namespace.refuse(job)
    namespace.refuse(committing, kind="commit")
    assert namespace.may_ask(committing, "commit")
    waiting = [early, late, large]
    assert not any(map(namespace.may_ask, waiting))
    namespace.queue.stop_waiting(committing)
    while waiting:
        assert list(filter(namespace.may_ask, waiting)) == waiting[:1]
        namespace.queue.stop_waiting(waiting.pop(0))


def test_a_quota_of_no_pods_is_a_pause():
    assert not Shortage.named_in(exceeded(most="0")).too_large


def test_a_wait_for_gpus_holds_back_only_pods_that_want_one(namespace):
    other = namespace.job(3)
    namespace.refuse(waiting := namespace.job(0), "requests.nvidia.com/gpu", fields=GPU)
    assert namespace.may_ask(other) and not namespace.may_ask(other, fields=GPU)
    namespace.queue.remove(waiting)
    assert namespace.may_ask(other, fields=GPU)


def test_a_pod_that_does_not_fit_beside_other_workloads_blocks_no_job(namespace):
    unlucky, other = namespace.job(0), namespace.job(0)
    namespace.queue.note_freed()
    namespace.refuse(unlucky)
    assert not namespace.may_ask(other)
    namespace.now += 5
    namespace.refuse(unlucky)
    assert namespace.may_ask(other)


def test_a_job_that_has_stopped_asking_loses_its_place(namespace):
    other = namespace.job(3)
    namespace.refuse(namespace.job(0))
    assert not namespace.may_ask(other)
    namespace.now += 60
    assert namespace.may_ask(other)


async def test_a_small_job_finishes_while_a_large_one_fills_the_quota(rig):
    def quota(call):
        is_full = (call.verb, call.plural) == ("POST", "pods") and len(rig.pods) >= 2
        return refusal(403, exceeded()) if is_full else None

    def maps_of(job):
        return [a for a in rig.created if (a["job"], a["kind"]) == (job, "map")]

    rig.api.intercept, rig.shape = quota, (40, 1)
    rig.held = {f"map-{index}" for index in range(40)}
    large = rig.submit("large", parallelism=8)
    rig.start_operator()
    await until(lambda: len(maps_of("large")) == 2)
    await rig.status(large, holdup="Queued")
    rig.shape, rig.held = (2, 1), set()
    small = rig.submit("small")
    await rig.status(small, holdup="Queued")
    # From here on, the large job's tasks would end at once, and could take every turn.
    rig.end(await rig.pod("map-0"))
    await rig.status(small, phase="Succeeded")
    order = [(a["job"], a["kind"]) for a in rig.created]
    assert order[3] == ("small", "plan")
    await until(lambda: len(maps_of("large")) == 40)


async def test_a_pod_larger_than_the_whole_quota_cannot_start(rig):
    rig.api.intercept = lambda call: (
        refusal(403, exceeded("limits.memory", "1Gi", "512Mi"))
        if (call.verb, call.plural) == ("POST", "pods")
        else None
    )
    job = rig.submit(startDeadlineSeconds=1)
    rig.start_operator()
    status = await rig.status(job, phase="Failed")
    assert status["conditions"][0]["reason"] == "CannotStart"
    assert "larger than the whole quota" in status["message"]


async def test_a_disk_request_larger_than_the_quota_is_dropped(rig):
    def quota(call):
        if call.plural == "pods" and "ephemeral-storage" in str(call.body):
            return refusal(403, exceeded("requests.ephemeral-storage", "1Gi", "100Mi"))
        return None

    rig.api.intercept = quota
    job = rig.submit()
    rig.start_operator()
    await rig.settled(job)
    assert job["status"]["retries"] == 0
