"""The API server misbehaves, and jobs come out right."""

import asyncio
import random
import signal
from contextlib import suppress

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from podreduce.spec import names
from podreduce_operator.server import application
from podreduce_operator.watch import Watcher
from tests.operator.fake_api import refusal
from tests.operator.rig import until


@pytest.mark.parametrize(
    ("code", "takes_effect"), [(409, False), (429, False), (503, False), (500, True)]
)
async def test_a_third_of_all_writes_fail(rig, code, takes_effect):
    dice = random.Random(code)

    def misbehave(call):
        can_fail = call.verb in ("POST", "PATCH") or (call.verb == "DELETE" and code != 409)
        if not can_fail or dice.random() > 1 / 3:
            return None
        if takes_effect:
            rig.api.perform(call)
        return refusal(code)

    rig.shape, rig.api.intercept = (12, 3), misbehave
    job = rig.submit()
    rig.start_operator()
    await rig.settled(job)
    assert rig.tasks_run("map") == [("map", index) for index in range(12)]
    assert job["status"]["retries"] == 0
    await rig.delete(job)


async def test_a_late_crd_and_an_outage_from_the_start_are_waited_out(rig):
    rig.api.definition_delay = 3
    rig.api.intercept = lambda call: web.Response(status=502, text="<h1>Bad Gateway</h1>")
    job = rig.submit()
    rig.start_operator()
    await until(lambda: len(rig.api.calls) > 30)  # more than kopf would try by itself
    rig.api.intercept = None
    await rig.settled(job)
    assert job["status"]["maps"] == "4/4"


async def test_a_silent_watch_only_slows_a_job(rig):
    rig.api.is_silent, rig.held = True, {"map-0"}
    job = rig.submit()
    operator = rig.start_operator(resync=0.02, idle_resync=0.02)
    pod = await rig.pod("map-0")
    await rig.status(job, maps="3/4")
    rig.api.delete("pods", pod["metadata"]["name"])
    await rig.status(job, retries=1)
    rig.end(await rig.pod("map-0", attempt=1))
    await rig.settled(job)
    await rig.delete(job)
    await until(lambda: not operator.watcher.loops)


async def test_a_job_whose_calls_hang_holds_up_no_other_and_fails_the_health_check(rig):
    hanging = []

    async def hang(call):
        if call.verb == "POST" and call.name.startswith("big-") and "-map-" in call.name:
            hanging.append(call.name)
            await asyncio.Event().wait()

    rig.shape, rig.api.intercept = (40, 1), hang
    rig.submit("big", parallelism=40)
    operator = rig.start_operator(stuck=0)
    await until(lambda: hanging)
    await rig.status(rig.submit("small"), phase="Succeeded")
    assert len(hanging) == 8

    async with TestClient(TestServer(application(operator.watcher.loops, ["default"]))) as client:
        health = await client.get("/healthz")
        assert health.status == 503
        assert "default/big" in await health.text()
        measured = await (await client.get("/metrics")).text()
    assert 'podreduce_jobs{namespace="default",phase="Mapping"} 1.0' in measured
    assert (
        'podreduce_attempts_total{kind="map",namespace="default",outcome="Succeeded"}' in measured
    )


async def test_a_job_made_again_behind_a_silent_watch_gets_none_of_the_old_status(rig):
    rig.api.is_silent, rig.held = True, {"map-0"}
    old = rig.submit()
    operator = rig.start_operator(resync=0.02)
    await rig.pod("map-0")
    old["metadata"]["finalizers"] = []
    rig.api.delete(names.PLURAL, "job")
    new = rig.submit()
    await until(lambda: not operator.watcher.loops)
    assert "status" not in new


async def test_a_pod_whose_creation_went_unanswered_is_found_without_the_watch(rig):
    def lose_the_answer(call):
        if (call.verb, call.plural) == ("POST", "pods") and call.name not in rig.pods:
            rig.api.perform(call)
            return refusal(504)
        return None

    rig.api.is_silent, rig.api.intercept = True, lose_the_answer
    job = rig.submit()
    rig.start_operator()
    await rig.settled(job)
    assert len(rig.tasks_run("map", "reduce")) == 6


async def test_an_error_in_a_watch_does_not_end_the_operator(rig):
    rig.api.watch_errors = [500, 429, 500]
    operator = rig.start_operator()
    await until(lambda: not rig.api.watch_errors)
    await rig.settled(rig.submit())
    assert operator.is_alive()


async def test_a_watch_that_swallows_its_cancellation_does_not_hang_the_operator(rig, monkeypatch):
    stubborn = []

    async def swallow_once():
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    async def start_stubborn_task(self, **_):
        stubborn.append(asyncio.create_task(swallow_once()) if not stubborn else None)

    monkeypatch.setattr(Watcher, "_await_definition", start_stubborn_task)
    rig.api.watch_errors = [500]
    rig.start_operator()
    await until(lambda: len(stubborn) == 2)
    await rig.settled(rig.submit())
    timers = list(stubborn[0].get_loop()._scheduled)
    assert signal.pthread_kill not in [timer._callback for timer in timers]


async def test_a_refused_token_does_not_end_the_operator(rig):
    rig.api.intercept = lambda call: refusal(401) if call.plural == "pods" else None
    operator = rig.start_operator()
    await until(lambda: sum(call.plural == "pods" for call in rig.api.calls) > 3)
    rig.api.intercept = None
    await rig.settled(rig.submit())
    assert operator.is_alive()
