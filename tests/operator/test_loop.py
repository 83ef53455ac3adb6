"""A job's life under a healthy API server."""

import pytest

from podreduce.spec import names
from podreduce.spec.protocol import Failure
from podreduce.spec.ranges import IndexSet
from tests.operator.fake_api import refusal
from tests.operator.rig import until

EACH_ONCE = [("map", 0), ("map", 1), ("map", 2), ("map", 3), ("reduce", 0), ("reduce", 1)]


def is_pod_creation(call):
    return (call.verb, call.plural) == ("POST", "pods")


async def test_a_job_runs_each_task_once_and_tells_its_story(rig):
    job = rig.submit()
    rig.start_operator()
    await rig.settled(job)

    assert rig.tasks_run("map", "reduce") == EACH_ONCE
    assert job["metadata"]["finalizers"] == [names.FINALIZER]
    status = job["status"]
    assert (status["maps"], status["reduces"], status["retries"]) == ("4/4", "2/2", 0)
    assert status["observedGeneration"] == 1
    assert status["duration"].endswith("s")
    assert rig.events()[-4:] == ["Mapping", "Reducing", "Committing", "Succeeded"]


async def test_no_pod_is_deleted_before_its_result_is_stored(rig):
    rig.shape = (40, 1)
    job = rig.submit(parallelism=5)
    unrecorded = []

    def check(call):
        if call.verb == "DELETE" and "-map-" in call.name:
            checkpoint = job["status"]["checkpoint"]
            done = IndexSet.parse(checkpoint.get("done", ""))
            if checkpoint["stage"] == 1 and int(call.name.split("-")[-2]) not in done:
                unrecorded.append(call.name)

    rig.api.intercept = check
    rig.start_operator(write=0.2)
    await rig.settled(job)
    assert unrecorded == []
    assert len(rig.tasks_run("map")) == 40


async def test_progress_is_not_written_per_task_and_does_not_hold_up_the_next(rig):
    rig.shape = (60, 1)
    job = rig.submit()
    rig.start_operator(write=600)
    await rig.settled(job)
    assert sum(call.verb == "PATCH" for call in rig.api.calls) < 10


async def test_a_success_whose_pod_goes_before_the_write_still_counts(rig):
    rig.held = {"map-0", "map-3"}
    job = rig.submit()
    rig.start_operator(write=600)
    first, last = await rig.pod("map-0"), await rig.pod("map-3")
    rig.end(first)
    rig.api.delete("pods", first["metadata"]["name"])
    rig.end(last)
    await rig.settled(job)
    assert rig.tasks_run("map", "reduce") == EACH_ONCE


@pytest.mark.parametrize("grace", [0, 5], ids=["gone", "on a lost node"])
async def test_a_deleted_pod_is_replaced_and_spends_no_attempt(rig, grace):
    rig.held = {"map-1"}
    job = rig.submit(maxAttempts=1)
    rig.start_operator()
    pod = await rig.pod("map-1")
    rig.api.delete("pods", pod["metadata"]["name"], grace)
    await rig.status(job, retries=1)
    rig.end(await rig.pod("map-1", attempt=1))
    status = await rig.status(job, phase="Succeeded")
    assert [(f["task"], f["reason"]) for f in status["failures"]] == [("map-1", "Disrupted")]
    assert "AttemptFailed" in rig.events()


async def test_a_new_operator_adopts_running_pods(rig):
    rig.held = {"map-2", "map-3"}
    job = rig.submit()
    first = rig.start_operator()
    await rig.status(job, maps="2/4")
    pods = [await rig.pod("map-2"), await rig.pod("map-3")]
    await first.stop()
    rig.end(pods[0])
    rig.start_operator()
    await rig.status(job, maps="3/4")
    rig.end(pods[1])
    await rig.settled(job)
    assert rig.tasks_run("map", "reduce") == EACH_ONCE


async def test_two_operators_count_each_task_once(rig):
    rig.shape, rig.held = (30, 2), {"map-29"}
    rig.start_operator()
    rig.start_operator()
    job = rig.submit(parallelism=4)
    status = await rig.status(job, maps="29/30")
    assert status["counters"] == {"tasks": 1 + 29}
    rig.end(await rig.pod("map-29"))
    await rig.settled(job)


async def test_a_failed_job_keeps_its_last_pod_and_can_be_resumed(rig):
    rig.held = {"reduce-1"}
    job = rig.submit(maxAttempts=1)
    rig.start_operator()
    pod = await rig.pod("reduce-1")
    await rig.status(job, reduces="1/2")
    rig.end(pod, Failure("UserError", "KeyError: 'a'"))
    await rig.status(job, phase="Failed", message="reduce-1 failed: KeyError: 'a'")
    await until(lambda: list(rig.pods.values()) == [pod])

    rig.held = set()
    job["metadata"]["annotations"] = {names.RESUME_ANNOTATION: "1"}
    rig.api.publish(names.PLURAL, job)
    await rig.settled(job)
    assert [each["resumed"] for each in rig.created if each["kind"] == "plan"] == [False, True]
    assert "Resumed" in rig.events()


async def test_deleting_a_running_job_stops_it_and_purges(rig):
    rig.held = {"map-0"}
    job = rig.submit()
    operator = rig.start_operator()
    await rig.pod("map-0")
    await rig.delete(job)
    assert rig.created[-1]["purge"]
    assert rig.pods == {}
    await until(lambda: not operator.watcher.loops)


async def test_a_job_is_deleted_when_its_time_to_live_is_over(rig):
    job = rig.submit(ttlSecondsAfterFinished=0)
    rig.start_operator()
    await until(lambda: not rig.jobs)
    assert job["status"]["phase"] == "Succeeded"


async def test_deletion_does_not_wait_for_a_pod_that_the_namespace_will_never_admit(rig):
    job = rig.submit()
    rig.start_operator()
    await rig.settled(job)
    ending = "unable to create new content in namespace default because it is being terminated"
    rig.api.intercept = lambda call: refusal(403, ending) if call.verb == "POST" else None
    await rig.delete(job)
    assert not rig.created[-1]["purge"]


@pytest.mark.parametrize(
    ("spec", "reason", "words"),
    [
        ({"pod": {"serviceAccountName": "operator"}}, "Forbidden", "the operator's own"),
        ({"inputs": [{"text": "", "encoding": "klingon"}]}, "InvalidSpec", "inputs[0].encoding"),
    ],
)
async def test_a_job_that_may_not_run_fails_with_no_pod_and_can_be_deleted(
    rig, spec, reason, words
):
    job = rig.submit(**spec)
    rig.start_operator()
    status = await rig.status(job, phase="Failed")
    assert status["conditions"][0]["reason"] == reason
    assert words in status["message"]
    assert rig.created == []
    await rig.delete(job)
    assert [each["kind"] for each in rig.created] == ["cleanup"] * (reason == "Forbidden")


async def test_a_job_edited_into_a_wrong_state_is_still_purged(rig):
    rig.held = {"map-0"}
    job = rig.submit()
    rig.start_operator()
    await rig.pod("map-0")
    rig.edit(job, map={"resources": {"limits": {"memory": "1Mi"}}})
    await rig.status(job, holdup="CannotStart", observedGeneration=2)
    await rig.delete(job)
    assert rig.created[-1]["purge"]


async def test_a_pod_that_the_server_finds_invalid_fails_the_job_at_once(rig):
    invalid = 'strict decoding error: unknown field "spec.containers[0].env[0].vaule"'
    rig.api.intercept = lambda call: refusal(400, invalid) if is_pod_creation(call) else None
    job = rig.submit()
    rig.start_operator()
    assert "vaule" in (await rig.status(job, phase="Failed"))["message"]
    await rig.delete(job)


async def test_a_full_quota_is_waited_out(rig):
    quota = "exceeded quota: team, requested: pods=1"
    rig.api.intercept = lambda call: refusal(403, quota) if is_pod_creation(call) else None
    job = rig.submit()
    rig.start_operator()
    status = await rig.status(job, message=f"Waiting: {quota}")
    assert "blockedSince" not in status["checkpoint"]
    rig.api.intercept = None
    await rig.settled(job)
    assert job["status"]["retries"] == 0
    assert rig.events().count("Waiting") == 1


async def test_a_pod_that_fits_no_node_is_made_again_when_its_resources_are_edited(rig):
    rig.held = {"plan"}
    job = rig.submit(map={"resources": {"requests": {"cpu": 99}}})
    rig.start_operator()
    pod = await rig.pod("plan")
    del pod["spec"]["nodeName"]
    pod["status"] = {"conditions": [{"type": "PodScheduled", "status": "False", "message": "no"}]}
    rig.api.publish("pods", pod)
    await rig.status(job, message="A pod cannot start: no")
    rig.edit(job, map={"resources": {"requests": {"cpu": 1}}})
    (worker,) = (await rig.pod("plan", attempt=1))["spec"]["containers"]
    assert worker["resources"]["requests"]["cpu"] == 1


async def test_a_volume_that_will_not_mount_is_explained_from_the_pods_events(rig):
    rig.held = {"plan"}
    job = rig.submit()
    rig.start_operator()
    pod = await rig.pod("plan")
    rig.set_state(pod, waiting={"reason": "ContainerCreating"})
    warning = {"reason": "FailedMount", "message": 'secret "keys" not found'}
    about = {"metadata": {"name": "e"}, "involvedObject": {"uid": pod["metadata"]["uid"]}}
    rig.api.add("events", warning | about)
    await rig.status(job, message='A pod cannot start: FailedMount: secret "keys" not found')


async def test_another_versions_status_is_left_alone_but_never_blocks_deletion(rig):
    job = rig.submit()
    job["status"] = {"phase": "Mapping", "checkpoint": {"version": 99}}
    rig.start_operator()
    await until(lambda: rig.events() == ["UnknownStatus"])
    await rig.delete(job)
    assert job["status"] == {"phase": "Mapping", "checkpoint": {"version": 99}}
    assert rig.created == []


@pytest.mark.parametrize(("is_deleted", "grace"), [(False, None), (True, 5)])
async def test_only_a_pod_whose_journal_may_be_read_keeps_its_grace_period(rig, is_deleted, grace):
    rig.held = {"map-0"}
    job = rig.submit()
    rig.start_operator()
    name = (await rig.pod("map-0"))["metadata"]["name"]
    if is_deleted:
        await rig.delete(job)
    else:
        rig.edit(job, suspend=True)
    await until(lambda: name not in rig.pods)
    call = next(call for call in rig.api.calls if (call.verb, call.name) == ("DELETE", name))
    assert call.body["gracePeriodSeconds"] == grace


async def test_an_invalid_edit_holds_a_running_job_until_it_is_corrected(rig):
    rig.held = {"map-0", "map-1"}
    job = rig.submit()
    rig.start_operator()
    first, second = await rig.pod("map-0"), await rig.pod("map-1")
    rig.edit(job, map={"resources": {"limits": {"memory": "32Mi"}}})
    assert "32Mi is too small" in (await rig.status(job, holdup="CannotStart"))["message"]
    rig.end(first), rig.end(second)
    await rig.status(job, maps="2/4")
    assert len(rig.tasks_run("map")) == 2
    rig.edit(job, map={})
    await rig.settled(job)
    assert job["status"]["retries"] == 0
