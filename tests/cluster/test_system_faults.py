"""Faults that strike the operator or a node. The operator's jobs keep off the node that dies."""

import json
import threading

import pytest

from tests.cluster.disruptions import OPERATOR, STORE, kill_operator, node2_killed, scaled
from tests.cluster.jobs import GATE, PATIENCE, TEXTS, manifest, unique, worker_state
from tests.cluster.watching import watching
from tests.support.cluster import kubectl
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("side_by_side")]

ON_NODE1 = {"nodeSelector": {"kubernetes.io/hostname": "node1"}}
ONE_AT_A_TIME = threading.Lock()


def test_the_operator_is_killed_mid_map_and_mid_commit(cluster):
    # A commit runs none of the job's code, so its gate is in Python's own start-up.
    start_up = {"sitecustomize.py": GATE + "if task() == 'commit': hold()"}
    gate = cluster.create("ConfigMap", unique("gate"), data=start_up)
    pod = {
        "volumes": [{"name": "gate", "configMap": {"name": gate}}],
        "volumeMounts": [{"name": "gate", "mountPath": "/gate"}],
        "env": [{"name": "PYTHONPATH", "value": "/gate"}],
    }
    with ONE_AT_A_TIME:
        spec = {"pod": pod | ON_NODE1, "activeDeadlineSeconds": 3600}  # so the commit has a pod
        job = cluster.submit("orphan", held="map-1 commit", **spec)
        job.wait(maps="1/2")
        kill_operator()
        job.open_gate("map-1")

        job.running_pod("commit")
        with scaled(OPERATOR, 0):
            job.open_gate("commit")
            wait_for(
                lambda: "terminated" in worker_state(*job.pods("commit")), "the commit", PATIENCE
            )
            assert job.status["phase"] == "Committing"
        assert job.check_counts()["retries"] == 0


# The task's own attempt is slow until its gate opens, so that it never runs out of calls to share.
SHARED = """
import podreduce as mr

def ask(path, line):
    is_backup = assignment()["is_sharing"]
    time.sleep(0.02 if is_backup or os.path.exists("/tmp/open") else 1)
    yield line, is_backup

job = mr.Job(map=ask)
"""


def test_backups_share_a_slow_task_while_the_operator_is_killed(cluster):
    lines, code = list(map(str, range(300))), {"python": GATE + SHARED}
    spec = {"reducers": None, "backupTasks": True, "parallelism": 3, "pod": ON_NODE1}
    with ONE_AT_A_TIME:
        job = cluster.submit("shared", code=code, texts=["\n".join(lines)], **spec)
        owner = job.running_pod("map-0")["metadata"]["name"]
        wait_for(lambda: len(job.pods("map-0")) > 1, "a backup", PATIENCE)
        kill_operator()
        wait_for(lambda: any(map(has_ended, job.pods("map-0"))), "a backup to end", PATIENCE)
        kubectl("exec", owner, "--", "touch", "/tmp/open", check=False)
        status = job.wait(phase="Succeeded")
    written, by_backups = zip(*job.output(), strict=True)
    assert list(written) == lines and status["retries"] == 0
    assert 0 < by_backups.count("true") == status["counters"]["map.replayed_records"]


def has_ended(pod):
    return "terminated" in worker_state(pod)


DIAMOND = """
import podreduce as mr

def words(path, line):
    for word in line.split():
        mr.count("words")
        yield word, 1

def held(word, count):
    hold()
    yield word, count * mr.side["total"]["all"]

def both(word, values):
    hold()
    scaled, count = values
    yield word, scaled // mr.side["total"]["all"] if scaled % count == 0 else None

counts = mr.Job(map=words, reduce=sum, name="counts")
total = counts.then(map=lambda word, count: [("all", count)], reduce=sum, name="total")
scaled = counts.then(map=held, side={"total": total}, name="scaled")
job = mr.Job(map={scaled: None, counts: None}, reduce=both, side={"total": total}, name="both")
"""


@pytest.mark.repeat
def test_a_diamond_with_a_side_input_outlives_its_pods_and_the_operator(cluster):
    steps = {"scaled": {"resources": {"limits": {"memory": "300Mi"}}, **ON_NODE1}}
    body = manifest(
        unique("diamond"),
        code={"python": GATE + DIAMOND},
        held="scaled-map-0 both-reduce-0",
        steps=steps,
        pod=ON_NODE1,
    )
    with ONE_AT_A_TIME:
        job = cluster.adopt(
            json.loads(kubectl("apply", "-f", "-", "-o", "json", input=json.dumps(body)))
        )
        for task, memory in (("scaled-map-0", "300Mi"), ("both-reduce-0", "1Gi")):
            pod = job.running_pod(task)
            assert pod["spec"]["containers"][0]["resources"]["limits"]["memory"] == memory
            step = task.partition("-")[0]
            job.wait(lambda status, step=step: status.get("step", "").startswith(step))
            assert job.kubectl("get", "--no-headers").split()[-1].startswith(step)
            kubectl("delete", "pod", pod["metadata"]["name"], "--wait=false")
            if step == "scaled":
                kill_operator()
        assert job.check_counts()["retries"] >= 2


@pytest.mark.repeat
def test_two_operators_run_a_job_once(cluster):
    with ONE_AT_A_TIME, scaled(OPERATOR, 2):
        job = cluster.submit("shared", texts=TEXTS, parallelism=2, pod=ON_NODE1)
        job.check_counts()
    # Receipts would make the totals right even if each task had run twice.
    made = [task for task in job.pods_ever_made() if task != "seal"]  # if two tasks end at once
    assert sorted(made) == ["map-0", "map-1", "map-2", "plan", "reduce-0"]


def test_a_node_is_lost_mid_map(cluster):
    inputs = [{"text": text, "near": {"kubernetes.io/hostname": "node2"}} for text in TEXTS[:2]]
    job = cluster.submit("node", inputs=inputs, held="map-1", maxAttempts=1)
    job.wait(maps="1/2")
    assert job.running_pod("map-1")["spec"]["nodeName"] == "node2"
    with watching(job) as showing, node2_killed():
        status = job.check_counts()
        showing("map-1, attempt 0: lost", "map-1, attempt 1 (retry): succeeded")
    maps = [f for f in status["failures"] if f["task"].startswith("map")]
    assert [(f["task"], f["reason"], f["node"]) for f in maps] == [("map-1", "Disrupted", "node2")]


@pytest.mark.repeat
def test_the_dashboard_says_that_the_store_is_down_and_recovers(cluster):
    job = cluster.submit("storeless", texts=TEXTS[:1], held="map-0", pod=ON_NODE1)
    job.running_pod("map-0")
    with watching(job) as showing:
        with scaled(STORE, 0):
            showing("Mapping", "The store ")
        showing("plan, attempt 0: succeeded", "map-0, attempt 0: running")
