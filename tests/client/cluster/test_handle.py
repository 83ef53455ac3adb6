from urllib.parse import parse_qs, urlsplit

import pytest

from podreduce.client.cluster.api import Unreachable
from podreduce.client.cluster.connection import Cluster
from podreduce.client.cluster.handle import Handle
from podreduce.errors import JobError, JobFailed
from tests.client.cluster.fake_cluster import HANG_UP, refusal
from tests.support.inline import InlineJob, job_spec, run_inline
from tests.support.loopback import Answer


def handle_of(name):
    cluster = Cluster()
    return Handle(cluster, cluster.job(name))


def test_the_result_has_all_the_counters(fake, bucket):
    fake.add("a", output={"path": f"{bucket}/out"})
    handle = handle_of("a")
    fake.on_look = lambda job: fake.succeed(job, {"part-00000": b""}, {"all": 2})
    result = handle.wait()
    assert (result.parts, result.counters) == ([f"{bucket}/out/part-00000"], {"all": 2})


def test_a_later_jobs_output_is_not_taken_for_this_ones(fake, bucket):
    for name in ("a", "b"):
        fake.succeed(fake.add(name, output={"path": f"{bucket}/out"}), {"part-00000": b""})
    with pytest.raises(JobError, match="replaced"):
        handle_of("a").wait()


def test_a_failure_has_its_reason(fake):
    fake.fail(fake.add("a"), "no such input", "InputMissing")
    with pytest.raises(JobFailed, match="no such input") as caught:
        handle_of("a").wait()
    assert caught.value.reason == "InputMissing"


def test_a_timeout_leaves_the_job_and_cancel_deletes_it(fake):
    fake.add("a")
    handle = handle_of("a")
    with pytest.raises(TimeoutError):
        handle.wait(timeout=0.01)
    assert "a" in fake.jobs
    handle.cancel()
    handle.cancel()
    assert not fake.jobs


def test_after_resume_the_old_failure_is_not_the_outcome(fake):
    job = fake.add("a", suspend=True)
    fake.fail(job, "old")
    handle = handle_of("a")
    handle.resume({"maxAttempts": 9})
    token, looks = job["metadata"]["annotations"]["podreduce.io/resume"], []
    fake.on_look = lambda job: fake.fail(job, "new", resumed=token) if looks else looks.append(job)
    with pytest.raises(JobFailed, match="new"):
        handle.wait()
    assert (job["spec"]["maxAttempts"], job["spec"]["suspend"]) == (9, False)


def test_a_watch_shows_each_change_and_the_end_without_a_poll(fake):
    job, phases = fake.add("a"), []
    handle = handle_of("a")
    fake.events = [
        {"type": "MODIFIED", "object": job | {"status": {"phase": phase}}}
        for phase in ("Mapping", "Succeeded")
    ]
    fake.on_look = fake.fail
    handle.follow(on_status=lambda status: phases.append(status.phase))
    assert phases == [None, "Mapping", "Succeeded"]
    query = parse_qs(urlsplit(fake.requests[-1].path).query)
    assert (query["fieldSelector"], query["resourceVersion"]) == (["metadata.name=a"], ["7"])


@pytest.mark.parametrize(
    "fault",
    [
        HANG_UP,
        refusal(403, "Forbidden"),
        Answer(body=b'{"type": "ERROR", "object": {"code": 410}}\n'),
        Answer(body=b'{"type": "MODIFIED", "object": {}}\n', cut_at=9),
        Answer(body=b"<html>"),
    ],
)
def test_polling_finds_the_end_when_watches_fail(fake, fault):
    fake.add("a")
    handle, notices = handle_of("a"), []
    fake.fault = lambda request: "watch=true" in request.path and fault
    fake.on_look = fake.succeed
    handle.follow(on_notice=notices.append)
    assert (handle.job.status.phase, notices) == ("Succeeded", [])
    assert any("watch=true" in request.path for request in fake.requests)


def test_following_outlasts_a_dropped_connection_and_says_so_once(fake, monkeypatch):
    monkeypatch.setattr("podreduce.client.cluster.api._RETRY_TIMEOUT", 0)
    job, notices = fake.add("a"), []
    handle = handle_of("a")
    fake.succeed(job)
    fake.fault = lambda request: len(fake.requests) < 5 and HANG_UP
    handle.follow(on_notice=notices.append)
    assert handle.job.status.phase == "Succeeded"
    assert len(notices) == 1 and "still trying" in notices[0]


@pytest.mark.parametrize("fault", [HANG_UP, refusal(401, "Unauthorized")])
def test_the_outcome_is_unknown_once_the_job_cannot_be_seen(fake, monkeypatch, fault):
    monkeypatch.setattr("podreduce.client.cluster.handle._RETRY_TIMEOUT", 0)
    fake.add("a")
    handle = handle_of("a")
    fake.fault = lambda request: fault
    with pytest.raises(Unreachable):
        handle.wait()


def test_a_job_that_vanishes_is_judged_by_its_output(fake, bucket):
    done = fake.add("done", output={"path": f"{bucket}/done"})
    fake.add("replaced", output={"path": f"{bucket}/replaced"})
    expired, replaced = handle_of("done"), handle_of("replaced")
    fake.succeed(done, {"part-00000": b""})
    fake.jobs.clear()
    fake.succeed(fake.add("replaced", output={"path": f"{bucket}/replaced"}), {"part-00000": b""})

    assert expired.wait().parts == [f"{bucket}/done/part-00000"]
    with pytest.raises(JobFailed, match="deleted"):
        replaced.wait()


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_day_has_its_own_result_after_another_days_commit(fake, bucket, is_deleted):
    source = "job = mr.Job(map=lambda path, day: mr.count(day) or [(None, {'day': day, 'n': 1})])"
    shape = {"format": "jsonl", "partitionBy": ["day"], "overwritePartitions": True}
    output = {"path": f"{bucket}/table", **shape}
    resource = fake.add("a", output=output)
    handle = handle_of("a")
    first = InlineJob(job_spec(source, ["monday"], output))
    first.uid = handle.job.uid
    first.run()
    run_inline(source, ["tuesday"], output)
    resource["status"] = first.status.to_fields()
    if is_deleted:
        first.delete()
        fake.jobs.clear()
    result = handle.wait()
    assert "tuesday" not in result.counters and (is_deleted or result.partitions == ["day=monday"])
