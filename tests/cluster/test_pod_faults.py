"""Faults that strike one job's pods."""

import json
import random

import pytest

from podreduce.spec import names, protocol
from tests.cluster.jobs import GATE, PATIENCE, TEXTS, pods, storage_settings, unique, word_count
from tests.support.cluster import kubectl
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("side_by_side")]

RANDOM_KEYS = """
import random
import podreduce as mr

def scatter(path, line):
    yield random.random(), line

def gather(key, lines):
    hold()
    for line in lines:
        yield line, 1

job = mr.Job(map=scatter, reduce=gather)
"""


def failures(status):
    return [(failure["task"], failure["reason"]) for failure in status.get("failures", [])]


@pytest.mark.repeat
def test_random_keys_count_each_record_once_while_pods_are_deleted_at_random(cluster):
    lines = [f"{shard}.{number}" for shard in range(3) for number in range(100)]
    texts = ["\n".join(lines[start : start + 100]) for start in range(0, 300, 100)]
    code = {"python": GATE + RANDOM_KEYS}
    job = cluster.submit(
        "random", code=code, texts=texts, reducers=2, held="reduce-1", maxAttempts=1
    )
    dice = random.Random(1)
    for phase in ("Pending", "Mapping", "Mapping"):
        job.wait(lambda status, phase=phase: "maps" in status or status.get("phase") == phase)
        victim = dice.choice(wait_for(job.pods, "a pod", PATIENCE))["metadata"]["name"]
        kubectl("delete", "pod", victim, "--wait=false", "--ignore-not-found")
    job.wait(lambda status: status.get("reduces", "0/")[:2] != "0/")
    kubectl("delete", "pods", "-l", f"{names.JOB_UID_LABEL}={job.uid}", "--wait=false")
    assert job.wait(phase="Succeeded")["retries"] >= 1
    assert sorted(job.output()) == [[line, "1"] for line in sorted(lines)]


def evict(name):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    path = f"/api/v1/namespaces/default/pods/{name}/eviction"
    kubectl("create", "--raw", path, "-f", "-", input=json.dumps(eviction))


SLOW = """
import podreduce as mr

def ask(path, line):
    time.sleep(0.05)
    if line == "20":
        print("at the gate")
        hold()
    yield line, assignment()["attempt"]

job = mr.Job(map=ask)
"""


@pytest.mark.repeat_except(how="evicted")
@pytest.mark.parametrize("how", ["evicted", "deleted", "killed"])
def test_a_lost_pod_loses_only_the_call_under_way(cluster, how):
    texts, code = ["\n".join(map(str, range(30)))], {"python": GATE + SLOW}
    job = cluster.submit("paid", code=code, texts=texts, held="map-0", reducers=None, maxAttempts=1)
    name = job.running_pod("map-0")["metadata"]["name"]
    wait_for(lambda: "at the gate" in kubectl("logs", name), "the 21st call", PATIENCE)
    if how == "evicted":
        evict(name)
    elif how == "deleted":
        kubectl("delete", "pod", name, "--wait=false")
    else:  # with no time to store more, so the journal must have been stored as it ran
        stored = lambda: sum("/journals/" in each.url for each in job.working_data())  # noqa: E731
        wait_for(lambda: stored() >= 3, "its journal", PATIENCE)
        kubectl("delete", "pod", name, "--force")
    status = job.wait(phase="Succeeded")
    assert failures(status) == [("map-0", "Disrupted")]
    assert status["counters"]["map.replayed_records"] == 20
    assert job.output() == [[str(n), str(int(n >= 20))] for n in range(30)]
    wait_for(lambda: not any("/journals/" in e.url for e in job.working_data()), "the cleanup")


def test_a_task_killed_for_memory_gets_twice_as_much(cluster):
    job = cluster.submit(
        "hungry",
        texts=TEXTS[1:2],
        code=word_count("ballast = b'x' * (200 << 20)"),
        map={"resources": {"limits": {"memory": "192Mi"}}},
        maxAttempts=1,
    )
    status = job.check_counts()
    assert failures(status) == [("map-0", "OutOfMemory")]
    assert "192Mi" in status["failures"][0]["message"]


@pytest.mark.repeat
def test_a_straggler_is_beaten_by_its_backup(cluster):
    job = cluster.submit("straggler", held="map-1", backupTasks=True)
    assert job.check_counts()["retries"] == 0  # and the gate never opened


def test_a_sidecar_that_lives_on_does_not_hold_the_job(cluster):
    code = {"python": word_count()["python"] + "hold()"}
    job = cluster.submit("sidecar", code=code, texts=TEXTS[:1], held="reduce-0")
    # The held pod's next attempt, as a mesh's webhook would have changed it.
    pod = job.running_pod("reduce-0")
    metadata = {key: pod["metadata"][key] for key in ("name", "labels", "ownerReferences")}
    metadata["name"] = metadata["name"][:-1] + "1"
    metadata["labels"][names.ATTEMPT_LABEL] = "1"
    (worker,) = pod["spec"]["containers"]
    (assignment,) = (v for v in worker["env"] if v["name"] == protocol.ASSIGNMENT_VARIABLE)
    assignment["value"] = json.dumps(json.loads(assignment["value"]) | {"attempt": 1})
    idle = ["python", "-c", "import signal; signal.signal(15, lambda *_: 0); signal.pause()"]
    pod["spec"]["containers"].insert(0, worker | {"name": "sidecar", "command": idle})
    kubectl(
        "create",
        "-f",
        "-",
        input=json.dumps(pod | {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}),
    )
    job.check_counts()
    wait_for(lambda: not job.pods(), "the sidecar to be stopped", PATIENCE)


def test_a_full_quota_is_waited_out(cluster):
    # The quota covers only this job's priority class, so other tests go on.
    scope = cluster.create("PriorityClass", unique("quota"), "scheduling.k8s.io/v1", value=0)
    match = {"scopeName": "PriorityClass", "operator": "In", "values": [scope]}
    quota = {"hard": {"pods": "0"}, "scopeSelector": {"matchExpressions": [match]}}
    cluster.create("ResourceQuota", scope, spec=quota)
    kubectl("wait", f"resourcequota/{scope}", "--for=jsonpath={.status.used.pods}=0")
    job = cluster.submit("quota", pod={"priorityClassName": scope})
    assert "blockedSince" not in job.wait_for_message("Waiting: exceeded quota")["checkpoint"]
    kubectl("patch", "resourcequota", scope, "-p", '{"spec": {"hard": {"pods": "1"}}}')
    assert job.check_counts()["retries"] == 0


def test_a_missing_secret_is_named_and_the_job_goes_on_once_it_exists(cluster):
    secret = unique("keys")
    job = cluster.submit("keyless", texts=TEXTS[:1], storage={"secretName": secret})
    job.wait_for_message(f'secret "{secret}" not found')
    cluster.create("Secret", secret, stringData=storage_settings())
    assert job.check_counts()["retries"] == 0


MISSING_VOLUME = {
    "volumes": [{"name": "data", "configMap": {"name": "no-such"}}],
    "volumeMounts": [{"name": "data", "mountPath": "/data"}],
}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"image": "localhost/no-such-image:1"}, "no-such-image"),
        ({"pod": MISSING_VOLUME}, 'configmap "no-such" not found'),
        ({"map": {"resources": {"requests": {"cpu": 9999}}}}, "Insufficient cpu"),
    ],
    ids=["image", "volume", "too-large"],
)
def test_a_pod_that_cannot_start_says_why_and_fails_the_job_in_the_end(cluster, spec, words):
    job = cluster.submit("blocked", **spec)
    assert job.wait_for_message(words)["message"].startswith("A pod cannot start")
    job.edit(startDeadlineSeconds=1)
    assert job.wait(phase="Failed")["conditions"][0]["reason"] == "CannotStart"


def test_a_pod_that_is_stuck_on_one_node_is_replaced_on_another(cluster):
    # The folder of the store's pod is only on node1, so elsewhere the volume never mounts.
    (store,) = pods("podreduce", "app.kubernetes.io/component=store")
    folder = {"path": f"/var/lib/kubelet/pods/{store['metadata']['uid']}", "type": "Directory"}
    name, size = unique("only-node1"), {"storage": "1Mi"}
    shared = {"accessModes": ["ReadOnlyMany"], "storageClassName": ""}
    cluster.create(
        "PersistentVolumeClaim",
        name,
        spec=shared | {"volumeName": name, "resources": {"requests": size}},
    )
    cluster.create("PersistentVolume", name, spec=shared | {"capacity": size, "hostPath": folder})
    pod = {
        "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": name}}],
        "volumeMounts": [{"name": "v", "mountPath": "/v", "readOnly": True}],
    }
    inputs = [{"text": "a b", "near": {"kubernetes.io/hostname": "node2"}}]
    job = cluster.submit("stuck", inputs=inputs, pod=pod, maxAttempts=1, startDeadlineSeconds=60)
    failure = job.check_counts()["failures"][0]
    assert failure["node"] == "node2" and "did not start on this node" in failure["message"]
