"""What users do with a job through kubectl."""

import json
import re
import subprocess
import sys

import pytest

from podreduce.spec import names
from podreduce.spec.protocol import HASH_SEEDS
from tests.cluster.jobs import PATIENCE, TEXTS, manifest, storage_settings, unique, word_count
from tests.support.cluster import ROOT, kubectl
from tests.support.readme import readme_commands
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("side_by_side")]

EXAMPLE = ROOT / "examples/wordcount-job.yaml"
EXAMPLE_COUNTS = "and 1 barks 1 brown 1 dog 2 fox 2 jumps 1 lazy 1 over 1 quick 1 runs 1 the 4"


def test_a_job_can_be_deleted_while_its_store_is_down(cluster):
    secret = cluster.create("Secret", unique("keys"), stringData=storage_settings())
    job = cluster.submit("storeless", held="map-0", storage={"secretName": secret})
    job.running_pod("map-0")
    nobody = cluster.create("Service", unique("down"), spec={"ports": [{"port": 8333}]})
    moved = {"stringData": {"AWS_ENDPOINT_URL": f"http://{nobody}:8333"}}
    kubectl("patch", "secret", secret, "-p", json.dumps(moved))
    job.delete()
    assert job.working_data()


def test_the_example_runs_as_the_readme_says_and_again_with_a_pod_deleted(cluster):
    def counts_in(printed):
        return " ".join(sorted(line for line in printed.splitlines() if "\t" in line)).split()

    kubectl("delete", "-f", EXAMPLE, "--ignore-not-found")
    readme = ["bash", "-e", "-c", readme_commands("kubectl")]
    assert counts_in(subprocess.check_output(readme, cwd=ROOT, text=True)) == EXAMPLE_COUNTS.split()
    job = cluster.adopt(json.loads(kubectl("get", "-f", EXAMPLE, "-o", "json")))
    header, row = kubectl("get", "mrjobs", job.name).splitlines()
    assert header.split() == [
        "NAME",
        "PHASE",
        "MAPS",
        "REDUCES",
        "RETRIES",
        "DURATION",
        "AGE",
        "STEP",
        "MESSAGE",
    ]
    assert row.split()[:5] == ["wordcount", "Succeeded", "2/2", "2/2", "0"]
    story = re.compile("Events:.*Mapping.*Reducing.*Committing.*Succeeded", re.DOTALL)
    wait_for(lambda: story.search(job.kubectl("describe")), "the job's events")
    wait_for(lambda: not job.pods(), "its pods to go", PATIENCE)

    kubectl("delete", "-f", EXAMPLE)
    job = cluster.adopt(json.loads(kubectl("apply", "-f", EXAMPLE, "-o", "json")))
    (pod,) = wait_for(lambda: job.pods("map-0"), "a map pod", PATIENCE)
    kubectl("delete", "pod", pod["metadata"]["name"], "--wait=false", "--ignore-not-found")
    job.kubectl("wait", "--for=condition=Complete", f"--timeout={PATIENCE}s")
    printed = subprocess.check_output(["podreduce", "cat", job.name], text=True)
    assert counts_in(printed) == EXAMPLE_COUNTS.split()


def test_suspending_keeps_finished_tasks_and_parallelism_can_change(cluster):
    code = word_count()["python"].replace("    hold()", "    assignment()['epoch'] or hold()")
    job = cluster.submit(
        "paused", code={"python": code}, texts=TEXTS, held="map-1 map-2", parallelism=1
    )
    job.wait(maps="1/3")
    job.running_pod("map-1")
    assert job.pods("map-2") == []
    job.edit(parallelism=2)
    job.running_pod("map-2")
    assert re.search(r"Mapping +1/3 +0/1", job.kubectl("get"))

    job.edit(suspend=True)
    job.kubectl("wait", "--for=condition=Suspended", f"--timeout={PATIENCE}s")
    wait_for(lambda: not job.pods(), "its pods to go", PATIENCE)
    assert job.status["maps"] == "1/3"
    job.edit(suspend=False)
    assert job.check_counts()["retries"] == 0
    assert [record.assignment.task for record in job.history()].count("map-0") == 1


def test_a_failed_job_names_the_cause_keeps_its_pod_and_can_be_resumed(cluster):
    fault = "assert task() != 'map-1' or assignment()['epoch'] > 0, 'not yet'"
    job = cluster.submit("raises", code=word_count(fault), maxAttempts=2, parallelism=1)
    status = job.wait(phase="Failed")
    assert re.match("map-1 failed 2 times: .*AssertionError: not yet", status["message"])
    assert status["maps"] == "1/2"
    assert "not yet" in kubectl("logs", status["failures"][-1]["pod"])

    job.kubectl("annotate", f"{names.RESUME_ANNOTATION}=1")
    wait_for(lambda: job.status["phase"] != "Failed", "the job to go on")
    job.check_counts()


def test_a_deadline_fails_a_job_and_a_time_to_live_removes_it(cluster):
    job = cluster.submit("late", held="map-0")
    job.running_pod("map-0")
    job.edit(activeDeadlineSeconds=1)
    assert job.wait(phase="Failed")["conditions"][0]["reason"] == "DeadlineExceeded"
    assert job.working_data()
    job.edit(ttlSecondsAfterFinished=0)
    job.wait_until_gone()
    assert job.working_data() == []


def test_a_long_name_can_be_deleted_mid_run_and_used_again(cluster):
    name = unique("long").ljust(250, "x") + ".yz"
    first = cluster.submit("", name=name, held="map-0")
    first.running_pod("map-0")
    first.delete()
    assert first.working_data() == []

    second = cluster.submit("", name=name, texts=TEXTS[2:])
    second.check_counts()
    second.delete()
    assert second.working_data() == []
    assert len(second.output()) == 4


@pytest.mark.parametrize(
    ("spec", "reason", "words"),
    [
        ({"code": {"python": "def broken(:"}}, None, "SyntaxError"),
        ({"inputs": [{"path": "s3://podreduce/no-such/"}]}, None, "s3://podreduce/no-such"),
        ({"code": {"configMap": {"name": "no-such"}}}, None, "no-such"),
        ({"inputs": [{"text": "a", "encoding": "klingon"}]}, "InvalidSpec", "klingon"),
        ({"pod": {"env": [{"name": "A=B", "value": "1"}]}}, "InvalidSpec", "A=B"),
        ({"pod": {"serviceAccountName": "podreduce-operator"}}, "Forbidden", "serviceAccountName"),
    ],
    ids=["syntax", "input", "config-map", "encoding", "invalid-pod", "operators-account"],
)
def test_a_wrong_job_gets_one_clear_message_and_can_be_deleted(cluster, spec, reason, words):
    job = cluster.submit("wrong", **spec)
    status = job.wait(phase="Failed")
    assert words in status["message"]
    assert "Traceback" not in status["message"]
    assert status["retries"] <= 1
    assert reason in (None, status["conditions"][0]["reason"])
    job.delete()


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"code": {}}, "exactly one of python"),
        ({"inputs": []}, "spec.inputs"),
        ({"output": {"path": "/local"}}, "spec.output.path"),
        ({"parallelism": 0}, "spec.parallelism"),
        ({"reducer": 2}, 'unknown field "spec.reducer"'),
        ({"pod": {"volumes": [{"name": "root", "hostPath": {"path": "/"}}]}}, "hostPath"),
        ({"pod": {"env": [{"name": "A", "vaule": "1"}]}}, "vaule"),
        ({"pod": {"tolerations": [{"effect": "NoShedule"}]}}, "NoShedule"),
        ({"steps": {"a": {"resources": {"limits": {"memory": "512m"}}}}}, "limits.memory"),
        ({"map": {"resources": {"limits": {"cpu": "one"}}}}, "limits.cpu"),
        ({"maxMemory": "512m"}, "spec.maxMemory"),
        ({"map": {"resources": {"limits": {"cpu": 0.5, "memory": "1e9", "a/b": 1}}}}, "created"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_the_api_server_refuses_what_is_wrong_and_takes_what_a_pod_would(cluster, spec, words):
    body = json.dumps(manifest("refused", **spec))
    assert words in kubectl("create", "--dry-run=server", "-f", "-", input=body, check=False)


def test_frozen_fields_cannot_be_changed_added_or_removed(cluster):
    job = cluster.submit("frozen", suspend=True)
    for field, value in [("reducers", 3), ("splitSize", "1Mi"), ("reducers", None)]:
        assert f"{field} cannot change" in job.edit(check=False, **{field: value})
    job.edit(maxAttempts=9, map={"resources": {"limits": {"memory": "2Gi"}}})
    job.wait(phase="Suspended", observedGeneration=2)


def test_a_tiny_job_is_three_pods_in_a_row(cluster):
    job = cluster.submit("tiny", texts=TEXTS[:1])
    job.check_counts()
    ran = {record.assignment.task: record.uid for record in job.history()}
    assert (ran["seal"], ran["commit"]) == (f"{ran['map-0']}-then", f"{ran['reduce-0']}-then")


def test_pods_hash_as_a_laptop_does_and_the_commit_syncs_the_store(cluster):
    def syncs():
        return kubectl("logs", "-n", "podreduce", "podreduce-store-0", "-c", "sync").count(" 204 ")

    before = syncs()
    source = "import podreduce as mr\njob = mr.Job(lambda p, l: [(hash('x'), 1)], reduce=sum)"
    job = cluster.submit("hashes", code={"python": source})
    job.wait(phase="Succeeded")
    here = subprocess.check_output([sys.executable, "-c", "print(hash('x'))"], env=HASH_SEEDS)
    assert job.output() == [[here.decode().strip(), "3"]]
    assert syncs() >= before + 2
