"""What an administrator learns from the metrics, and that the chart's alerts use them."""

import re

import prometheus_client
import yaml

from podreduce.spec.protocol import Failure
from podreduce_operator import metrics
from tests.support.cluster import CHART


def sample(name, **labels):
    labels["namespace"] = "default"
    return prometheus_client.REGISTRY.get_sample_value(f"podreduce_{name}", labels) or 0


async def test_a_finished_job_and_a_cleanup_that_is_given_up_are_each_counted_once(rig):
    def counts():
        return (
            sample("jobs_finished_total", phase="Succeeded"),
            sample("job_duration_seconds_count", phase="Succeeded"),
            sample("attempt_duration_seconds_count", kind="map"),
            sample("cleanups_abandoned_total"),
        )

    before, job = counts(), rig.submit()
    rig.start_operator()
    await rig.settled(job)
    rig.api.on_pod_created = lambda pod: rig.end(pod, Failure("StorageError", "no such key"))
    await rig.delete(job)
    assert [new - old for new, old in zip(counts(), before, strict=True)] == [1, 1, 4, 1]


async def test_a_job_whose_image_never_ran_is_cleaned_up_with_the_charts(rig):
    pods, run = [], rig.api.on_pod_created
    rig.api.on_pod_created = lambda pod: pods.append(pod["spec"]) or run(pod)
    rig.held = {"plan"}
    job = rig.submit(image="typo", pod={"nodeSelector": {"pool": "typo"}})
    rig.start_operator()
    await rig.pod("plan")
    await rig.delete(job)
    chosen = [(pod["containers"][0]["image"], pod["nodeSelector"]) for pod in pods]
    assert chosen == [("typo", {"pool": "typo"}), ("worker:1", {})]


async def test_a_cleanup_with_no_plan_tries_the_charts_keys_and_then_the_jobs_own(rig):
    def refuse(pod):
        keys.append([e["value"] for e in pod["spec"]["containers"][0]["env"] if e["name"] == "KEY"])
        rig.end(pod, Failure("StorageError", "wrong key", fatal=True))

    keys, rig.api.on_pod_created = [], refuse
    storage = {"scratch": "s3://b/work", "staged": "s3://b/work/staged/up"}
    job = rig.submit(pod={"env": [{"name": "KEY", "value": "own"}]}, storage=storage)
    rig.start_operator()
    await rig.status(job, phase="Failed")
    await rig.delete(job)
    assert keys == [["own"], [], ["own"]]
    assert job["status"]["warnings"][-1].endswith("and s3://b/work/staged/up")


def test_the_alerts_and_the_manual_name_the_metrics_that_exist():
    metrics.count_jobs(["default"], [])
    served = set(
        re.findall(r"# TYPE (podreduce_\w+)", prometheus_client.generate_latest().decode())
    )
    [group] = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"]
    assert set(re.findall(r"podreduce_\w+", str([r["expr"] for r in group["rules"]]))) <= served
    manual = (CHART.parent.parent / "docs/operations.md").read_text()
    assert [name for name in served if name not in manual and "_created" not in name] == []
