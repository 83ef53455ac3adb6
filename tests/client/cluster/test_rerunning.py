"""`submit --resume`, with the test playing the operator."""

from pathlib import Path

import pytest

from podreduce.client.cluster.submission import submit
from podreduce.client.resuming import Resuming
from podreduce.errors import JobError
from podreduce.spec.job import parse_spec
from podreduce.spec.names import RESUME_ANNOTATION
from podreduce.storage import Router
from tests.client.cluster.test_submission import spec_of


def resume(spec, keep_finished=False):
    return submit(spec, name="a", resuming=Resuming(True, keep_finished))


def stop(fake, accepted=True):
    """Fails the job, and answers each revision that it gets."""

    def answer(job):
        if revision := parse_spec(job["spec"]).revision:
            job["status"]["revision"] = {"id": revision.id, "accepted": accepted, "message": "so"}

    job = fake.jobs["a"]
    fake.fail(job, resumed=job["metadata"]["annotations"].get(RESUME_ANNOTATION, ""))
    fake.on_look = answer
    return job


def test_it_starts_a_job_and_attaches_to_the_same_one_unless_that_has_stopped(fake):
    uid = resume(spec_of()).job.uid
    for phase, state in {"Mapping": "is still running", "Succeeded": "has succeeded"}.items():
        fake.jobs["a"]["status"] = {"phase": phase}
        assert resume(spec_of()).job.uid == uid
        with pytest.raises(JobError, match=f"{state} with a different spec"):
            resume(spec_of(reducers=2))
    assert "PATCH" not in [request.method for request in fake.requests]


def test_a_stopped_job_takes_all_of_the_new_spec_and_nothing_of_the_old(fake):
    memory = {"resources": {"limits": {"memory": "1Gi"}}}
    uid = resume(spec_of(skipBadRecords=3, map=memory)).job.uid
    for params in ({"z": "1", "a": "2"}, {"b": "3"}):
        job, spec = stop(fake), spec_of("s3://bucket/other", params=params, maxAttempts=9)
        handle = resume(spec, keep_finished=True)
        stored = parse_spec(job["spec"])
        assert stored.revised().model_copy(update={"revision": None}) == spec
        assert stored.revision.keep_finished and handle.job.uid == uid and not handle.job.ended
        assert resume(spec).job.spec == handle.job.spec  # a retry now attaches


def test_a_job_that_is_being_suspended_is_waited_for(fake):
    resume(spec_of())
    job = stop(fake)
    job["spec"]["suspend"], answer, phases = True, fake.on_look, ["Suspended", "Mapping"]

    def look(job):
        job["status"]["phase"] = phases.pop() if phases else "Suspended"
        answer(job)

    fake.on_look = look
    assert resume(spec_of()).job.spec["suspend"] is False


def test_a_refusal_does_not_resume_it(fake):
    resume(spec_of())
    job = stop(fake, accepted=False)
    with pytest.raises(JobError, match="is refused"):
        resume(spec_of())
    assert RESUME_ANNOTATION not in job["metadata"]["annotations"]


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"output": "s3://bucket/other"}, "output"),
        ({"namedOutputs": {"more": {"path": "s3://bucket/more"}}}, "set of named outputs"),
        ({"storage": {"scratch": "s3://bucket/work"}}, "storage.scratch"),
        ({"pod": {"labels": {"a": "b"}}, "queue": "q"}, "pod or queue"),
    ],
)
def test_what_a_job_cannot_take_is_named(fake, fields, name):
    resume(spec_of())
    job = stop(fake)
    with pytest.raises(JobError, match=f"cannot be resumed with another {name}. "):
        resume(spec_of(**fields))
    assert "revision" not in job["spec"]


def test_local_inputs_are_uploaded_again_and_a_local_output_keeps_its_place(fake, bucket):
    Path("in").write_text("old")
    first = resume(spec_of("in", "out")).job
    job = stop(fake)
    Path("in").write_text("new")
    assert resume(spec_of("in", "out")).downloads
    rerun = parse_spec(job["spec"]).revision.rerun
    assert rerun.inputs[0].path.startswith(first.scratch) and rerun.output.path == first.output
    assert Router().get(rerun.inputs[0].path) == b"new"


def test_it_needs_a_name(podreduce):
    refused = podreduce("submit --mapper cat -i s3://b/in -o s3://b/out --resume")
    assert refused.status == 2 and "give --name" in refused.err
    with pytest.raises(JobError, match="give --name"):
        submit(spec_of(), resuming=Resuming(resume=True))
