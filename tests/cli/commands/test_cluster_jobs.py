"""The commands against a fake API server. tests/cluster has them against a real one."""

import json
import os
from pathlib import Path

import pytest

from podreduce.client.cluster.connection import Cluster
from podreduce.client.local.history import history_of
from podreduce.storage import Router
from tests.client.cluster.fake_cluster import HANG_UP, NOW
from tests.support.loopback import serving
from tests.support.recorder import Recorder


def pod(name, task, attempt):
    kind, index = task.split("-")
    labels = {"task": task, "task-kind": kind, "task-index": index, "attempt": attempt}
    labels = {f"podreduce.io/{k}": str(v) for k, v in (labels | {"stage": 1, "epoch": 0}).items()}
    metadata = {"name": name, "uid": name, "labels": labels, "creationTimestamp": NOW}
    return {"metadata": metadata, "spec": {"nodeName": "node2"}}


def test_submit_prints_only_the_name_and_attaches_the_second_time(fake, podreduce):
    first, second = podreduce("submit wordcount-job.yaml"), podreduce("submit wordcount-job.yaml")
    assert first[:2] == second[:2] == (0, "wordcount\n")
    assert "Created" in first.err and "Attached" in second.err
    assert podreduce("submit wordcount-job.yaml --reducers 5").status == 2


def test_a_failed_job_exits_with_1_and_says_what_to_type(fake, podreduce):
    podreduce("submit wordcount-job.yaml")
    fake.fail(fake.jobs["wordcount"], "bad \x1b[2J")
    status, out, err = podreduce("submit wordcount-job.yaml --wait --json -n team --context other")
    assert (status, json.loads(out)["reason"]) == (1, "UserError")
    assert r"wordcount failed (UserError): bad \x1b[2J" in err
    for command in ("logs", "debug", "resume"):
        assert f"podreduce {command} wordcount -n team --context other" in err


def test_a_cluster_that_does_not_answer_exits_with_3(fake, podreduce):
    fake.fault = lambda request: HANG_UP
    status, _, err = podreduce("submit wordcount-job.yaml --wait")
    assert status == 3 and "is not answering" in err


def test_success_is_success_even_if_the_store_cannot_be_read(fake, podreduce):
    fake.succeed(fake.add("a"))
    status, _, err = podreduce("status a --watch")
    assert status == 0 and "in.status" in err and "no storage Secret" in err


def test_status_says_why_a_job_waits(fake, podreduce):
    fake.add("a")["status"] = {
        "phase": "Mapping",
        "tasks": {"map": {"done": 3, "total": 8}},
        "reduces": "0/0",
        "message": "Waiting: exceeded quota",
        "counters": {"words": 12345},
    }
    status, out, _ = podreduce("status a")
    assert status == 0 and "reduce" not in out
    assert all(text in out for text in ("a: Mapping", "map 3/8", "exceeded quota", "words  12,345"))
    assert "has not ended" in podreduce("cat a").err


def test_status_sees_a_running_backup_by_its_pod_alone(fake, podreduce):
    fake.add("a")["status"] = {"phase": "Mapping"}
    containers = [{"name": "worker", "state": {"running": {"startedAt": NOW}}}]
    running = {"status": {"phase": "Running", "containerStatuses": containers}}
    fake.pods = [pod(f"p-{number}", "map-3", number) | running for number in (0, 1000, 1001)]
    assert "map-3 is shared with 2 backups" in podreduce("status a").out


def test_logs_come_from_pods_when_the_store_has_none(fake, podreduce):
    fake.fail(fake.add("a"), "killed for memory", "OutOfMemory")
    fake.pods = [pod("p-3-1", "map-3", 1), pod("p-4-0", "map-4", 0), pod("p-5-0", "map-5", 0)]
    fake.logs = {"p-3-1": "last words\n", "p-4-0": "still going\n"}
    assert podreduce("logs a --failed").out == (
        "==> map-3, attempt 1 on node2 <==\nlast words\nOutOfMemory: killed for memory\n"
    )
    everything = podreduce("logs a").out
    assert "still going" in everything and "map-5" not in everything


def test_resume_changes_limits_and_refuses_wrong_ones(fake, podreduce):
    job = fake.add("a")
    fake.fail(job)
    assert podreduce("resume a --memory 1Ki").status == 2
    assert "annotations" not in job["metadata"]
    assert podreduce("resume a --memory 2Gi --skip-bad-records 3").status == 0
    assert job["spec"]["map"]["resources"]["limits"] == {"memory": "2Gi"}
    assert job["spec"]["skipBadRecords"] == 3 and job["metadata"]["annotations"]


def test_local_output_wins_over_a_job_of_its_name_unless_a_namespace_is_given(fake, podreduce):
    fake.add("out")
    podreduce("run wordcount.py -i in.txt -o out")
    assert podreduce("status out").out.startswith("wordcount: Succeeded")
    assert podreduce("status out -n team").out.startswith("out: Pending")
    Path(history_of(Router(), os.path.abspath("out")).url).unlink()  # as in a download
    assert podreduce("status out").out.startswith("out: Pending")
    assert "to\t2" in podreduce("cat out").out


@pytest.mark.parametrize("by_name", [True, False])
def test_cat_finds_the_clusters_store(fake, podreduce, s3, s3_server, monkeypatch, by_name):
    fake.secret = {**s3_server.settings, "PODREDUCE_BUCKET": s3_server.bucket}
    parts = {"part-00000": b"a\n", "part-00001": b"b\n"}
    fake.succeed(fake.add("a", output={"path": f"{s3}/out"}), parts)
    for name in s3_server.settings:
        monkeypatch.delenv(name)
    assert podreduce("cat", "a" if by_name else f"{s3}/out/") == (0, "a\nb\n", "")


def test_attaching_to_a_job_that_has_ended_says_when_and_that_nothing_ran(fake, podreduce):
    podreduce("submit wordcount-job.yaml")
    assert "Nothing ran" not in podreduce("submit wordcount-job.yaml").err
    fake.jobs["wordcount"]["status"] = {
        "phase": "Succeeded",
        "completionTime": "2026-03-15T12:00:00Z",
    }
    err = podreduce("submit wordcount-job.yaml --wait").err
    assert "had already succeeded on Mar 1" in err and "Nothing ran" in err


def test_status_says_that_a_job_is_being_deleted(fake, podreduce):
    job = fake.add("a")
    job["status"], job["metadata"]["deletionTimestamp"] = (
        {"phase": "Mapping", "tasks": {"map": {"done": 0, "total": 4}}},
        NOW,
    )
    assert podreduce("status a").out.startswith("a: Deleting\n  map 0/4")


def test_delete_removes_every_named_job_or_none(fake, podreduce):
    fake.add("one"), fake.add("two")
    assert podreduce("delete one typo").status == podreduce("delete one ./two").status == 2
    assert len(fake.jobs) == 2
    assert podreduce("delete one two").err == "Deleted the job one\nDeleted the job two\n"
    assert not fake.jobs


def test_uploads_use_the_charts_kms_key_beside_a_teams_own_secret(fake):
    fake.secret = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "s"}
    with serving(recorder := Recorder()) as url, Cluster() as cluster:
        fake.storage_defaults = {"AWS_ENDPOINT_URL": url, "PODREDUCE_KMS_KEY_ID": "alias/k"}
        cluster.store_of("podreduce-storage").put("s3://b/a", b"")
    assert "alias/k" in recorder.seen[-1].headers.values()
