import threading
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from podreduce.cli.dashboard import slow
from podreduce.cli.dashboard.cluster_jobs import ClusterJobs
from podreduce.cli.dashboard.site import Address, Site
from podreduce.errors import JobError
from podreduce.spec import names
from podreduce.spec.protocol import CLEANUP_STAGE
from podreduce.storage import Router, Unavailable
from tests.support.dashboard import START, moment, record, serving, status, texts, write_history
from tests.support.waiting import wait_for

RUNNING = {"running": {"startedAt": moment(1).isoformat()}}


def pod(index, state, **metadata):
    labels = {
        names.TASK_LABEL: f"map-{index}",
        names.TASK_KIND_LABEL: "map",
        names.TASK_INDEX_LABEL: str(index),
        names.ATTEMPT_LABEL: "0",
        names.STAGE_LABEL: "1",
        names.EPOCH_LABEL: "0",
    }
    identity = dict.fromkeys(("name", "uid"), f"map-{index}-0")
    created = {"creationTimestamp": moment(0).isoformat(), "labels": labels}
    return {
        "metadata": identity | created | metadata,
        "spec": {"nodeName": "node1"},
        "status": {"containerStatuses": [{"name": "worker", "state": state}]},
    }


@pytest.fixture
def cluster(tmp_path):
    """Stands in for a `Cluster` that has one job."""
    job = SimpleNamespace(name="job", uid="u", created=moment(0), scratch=str(tmp_path))
    job.output, job.named_outputs = "s3://b/out", {}
    job.status, job.deleting = status("Mapping", stage=1), None
    return SimpleNamespace(
        namespace="team",
        context=None,
        close=lambda: None,
        jobs=lambda: [job],
        job=lambda name: job,
        pods=lambda job: [],
        store=lambda job: Router(),
        pod_log=lambda name: f"live log of {name}",
    )


def raising(error):
    def call(*_):
        raise error

    return call


def job_on(cluster):
    return ClusterJobs(lambda: cluster).job("job")


def test_pods_tell_what_records_cannot(cluster, tmp_path):
    write_history(tmp_path, [record("map", index, 1, 2, ended=False) for index in range(4)])
    cluster.pods = lambda job: [
        pod(0, RUNNING),
        pod(2, RUNNING, deletionTimestamp=moment(3).isoformat()),
        pod(3, {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}),
        pod(4, RUNNING),
        pod(5, {"waiting": {}}),
        pod(6, RUNNING, labels={}),
    ]
    assert {
        a.task: (a.outcome, a.failure and a.failure.reason) for a in job_on(cluster).attempts
    } == {
        "map-0": ("running", None),
        "map-1": ("lost", "Disrupted"),
        "map-2": ("lost", "Disrupted"),
        "map-3": ("failed", "OutOfMemory"),
        "map-4": ("running", None),
        "map-5": ("waiting", None),
    }


def test_a_container_that_never_started_does_not_stretch_the_timeline_to_1970(cluster):
    never = {"terminated": {"exitCode": 128, "startedAt": "1970-01-01T00:00:00Z"}}
    cluster.pods = lambda job: [pod(0, never)]
    assert job_on(cluster).attempts[0].started == START


def test_an_attempt_that_starts_while_the_records_are_read_is_not_lost(cluster, tmp_path):
    write_history(tmp_path, [record("map", 0, 1, 2, ended=False)])
    lists = iter([[], [pod(0, RUNNING)]])
    cluster.pods = lambda job: next(lists)
    assert job_on(cluster).attempts[0].outcome == "running"


def test_a_log_comes_from_the_pod_or_else_from_the_store(cluster, tmp_path):
    records = [record("map", index, index, 2, ended=False) for index in (0, 1)]
    write_history(tmp_path, records, {each.uid: "stored" for each in records})
    cluster.pods = lambda job: [pod(1, RUNNING)]
    job = job_on(cluster)
    assert [job.read_log(a) for a in job.attempts] == ["stored", "live log of map-1-0"]
    cluster.pod_log = raising(Unavailable("its node is gone"))
    assert job.read_log(job.attempts[1]) == "stored"


def test_without_the_store_the_pods_are_still_shown(cluster):
    cluster.store = raising(JobError("Forbidden", "you may not read Secrets"))
    cluster.pods = lambda job: [pod(0, RUNNING)]
    job = job_on(cluster)
    assert "you may not read Secrets" in job.note
    assert [attempt.task for attempt in job.attempts] == ["map-0"]


def test_a_silent_cluster_is_a_note_until_it_answers(cluster, monkeypatch):
    monkeypatch.setattr(slow, "WAIT_SECONDS", 0)
    answering = threading.Event()
    jobs = ClusterJobs(lambda: answering.wait(30) and cluster)
    assert jobs.listing() == ([], ["Waiting for the cluster to answer."])
    answering.set()
    assert wait_for(lambda: jobs.listing().jobs, "the list")[0].name == "job"


def test_a_running_jobs_duration_moves_between_the_operators_writes(cluster):
    started = datetime.now(UTC) - timedelta(hours=2)
    cluster.job("job").status = status("Mapping", stage=1, start_time=started, duration="3s")
    assert job_on(cluster).status.duration == "2h0m"
    assert ClusterJobs(lambda: cluster).listing().jobs[0].status.duration == "2h0m"


def test_a_record_that_the_purge_removes_meanwhile_is_no_error(cluster, tmp_path):
    write_history(tmp_path, [record("map", 0, 1, 2)])
    store, listed = Router(), list(Router().list(str(tmp_path)))
    store.delete([entry.url for entry in listed])
    store.list, cluster.store = lambda folder: listed, lambda job: store
    assert (job_on(cluster).note, job_on(cluster).attempts) == ("", [])


def test_a_long_log_of_a_pod_has_its_cut_marked(cluster):
    cluster.pods, cluster.pod_log = lambda job: [pod(0, RUNNING)], lambda name: "line\n" * 5000
    job = job_on(cluster)
    assert job.read_log(job.attempts[0]).startswith("[earlier lines left out]")


def on_the_page(browser, cluster, path, *selectors):
    with serving(Site({"cluster": ClusterJobs(lambda: cluster)}, Address("cluster", "job"))) as url:
        browser.get(url + path)
        found = [texts(browser, selector) for selector in selectors]
        browser.get("about:blank")
    return found


def test_a_job_that_is_being_deleted_stays_where_it_was(browser, cluster, tmp_path):
    job = cluster.job("job")
    job.status = status("Mapping", steps=[(4, 2)], stage=1, done="0")
    job.status.checkpoint.stage, job.status.checkpoint.done = CLEANUP_STAGE, ""
    job.status.checkpoint.purging, job.deleting = True, moment(3)
    write_history(tmp_path, [record("map", 1, 1, 2, ended=False)])
    shown = on_the_page(
        browser, cluster, "", "h1 .badge", ".stages .figure", ".bad, .badge.lost, .attempt.lost"
    )
    assert shown == [["Deleting"], ["1 / 4", "0 / 2"], []]


def test_a_waiting_pod_has_only_waited(browser, cluster):
    cluster.pods = lambda job: [pod(0, {"waiting": {}}), pod(1, RUNNING)]
    [[running, waiting]] = on_the_page(
        browser, cluster, "attempts?order=slowest", "td:nth-child(6)"
    )
    assert waiting.startswith("waited ") and "waited" not in running
