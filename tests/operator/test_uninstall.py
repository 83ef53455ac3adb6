from podreduce_operator.uninstall import uninstall
from tests.operator.fake_api import refusal, timestamp
from tests.operator.rig import SETTINGS, connect, until


async def test_the_hook_leaves_no_finalizer_or_task_pod_and_a_new_install_goes_on(rig):
    rig.held = {"map-0"}
    job = rig.submit()
    job["metadata"]["finalizers"] = ["example.com/other"]
    operator = rig.start_operator()
    await rig.status(job, maps="3/4")
    await operator.stop()
    scale = {"metadata": {"name": "operator"}, "status": {"selector": "app=operator"}}
    rig.api.add("deployments", scale)
    rig.api.add("pods", {"metadata": {"name": "bystander"}})
    async with connect(rig.api.url) as api:
        await uninstall(api, SETTINGS)
    assert scale["spec"] == {"replicas": 0}
    assert job["metadata"]["finalizers"] == ["example.com/other"]
    assert list(rig.pods) == ["bystander"]

    rig.held = set()
    rig.start_operator()
    await rig.status(job, phase="Succeeded")
    assert [index for _, index in rig.tasks_run("map")] == [0, 0, 1, 2, 3]


async def test_jobs_are_released_before_their_namespace_loses_its_roles(rig):
    job = rig.submit()
    rig.start_operator(namespace_check=0.01)
    await rig.settled(job)
    rig.api.namespace["metadata"]["deletionTimestamp"] = timestamp()
    await until(lambda: job["metadata"]["finalizers"] == [])
    rig.api.intercept = lambda call: refusal(403)
    await rig.delete(job)
