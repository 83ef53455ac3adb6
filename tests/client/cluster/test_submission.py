import uuid
from pathlib import Path

import pytest

import podreduce as mr
from podreduce.client.cluster.connection import Cluster
from podreduce.client.cluster.submission import Submission, submit
from podreduce.client.local import runner
from podreduce.errors import JobError
from podreduce.job.packaging.bundle import bundle_named
from podreduce.spec.job import parse_spec
from podreduce.storage import Changed, Router
from tests.client.cluster.fake_cluster import LOSE_ANSWER, refusal
from tests.support.loopback import Answer, serving

PATHS_AND_LINES = """
import pathlib
import podreduce as mr

mark = pathlib.Path("side/mark.txt").read_text()
job = mr.Job(map=lambda path, line: [(path, mark + line)], reduce=lambda k, vs: [(k, list(vs))])
"""


def spec_of(source="s3://bucket/in", output="s3://bucket/out", **fields):
    given = {"code": {"python": "x"}, "inputs": [{"path": source}], "output": {"path": output}}
    return parse_spec(given | fields)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def objects(folder):
    return [entry.url for entry in Router().list(folder)]


def test_the_same_spec_attaches_and_another_is_refused(fake):
    first = submit(spec_of(), name="a")
    fake.jobs["a"]["spec"]["maxAttempts"] = 9  # as `resume` may
    assert submit(spec_of(), name="a").job.uid == first.job.uid
    with pytest.raises(JobError, match="exists with a different spec"):
        submit(spec_of(reducers=2), name="a")


def test_it_attaches_to_a_job_that_kubectl_made(fake):
    job = fake.add("a")
    assert submit(parse_spec(job["spec"]), name="a").job.uid == job["metadata"]["uid"]


def test_no_name_makes_a_new_one_each_time(fake):
    assert {submit(spec_of()).name, submit(spec_of()).name} == fake.jobs.keys()
    assert len(fake.jobs) == 2


def test_a_lost_answer_to_the_creation_leaves_one_job(fake):
    fake.fault = lambda request: request.method == "POST" and not fake.jobs and LOSE_ANSWER
    assert submit(spec_of(), name="a").job.uid == fake.jobs["a"]["metadata"]["uid"]
    assert [request.method for request in fake.requests].count("POST") == 2


def test_a_job_that_is_being_deleted_is_waited_for(fake):
    old = submit(spec_of(), name="a")
    fake.jobs["a"]["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    looks = []
    fake.on_look = lambda job: fake.jobs.clear() if looks else looks.append(job)
    assert submit(spec_of(), name="a").job.uid != old.job.uid


def test_a_path_in_the_pods_own_volume_is_not_uploaded(fake):
    submit(
        spec_of("/data/in", pod={"volumeMounts": [{"name": "d", "mountPath": "/data"}]}), name="a"
    )
    assert fake.jobs["a"]["spec"]["inputs"][0]["path"] == "/data/in"


def test_the_staged_job_gives_what_the_local_one_gives(fake, bucket):
    names = ["in/b.txt", "in/sub/a é.txt", "in/_passed", "_named", "g/1.log", "g/2.txt", "x[1].txt"]
    write({name: f"{name}\n" for name in names} | {"side/mark.txt": "!", "job.py": PATHS_AND_LINES})
    write({"in/caf\udce9.txt": "not UTF-8\n", "side/_x/.y": ""})
    Path("code.zip").write_bytes(bundle_named("job.py"))
    fields = {
        "code": {"bundle": "code.zip", "files": ["side"]},
        "inputs": [{"path": path} for path in ("in/", "_named", "g/*.log", "x[1].txt")],
        "reducers": 1,
    }
    [expected] = runner.run(spec_of(output="here", **fields), "here").parts

    staged = parse_spec(submit(spec_of(output=f"{bucket}/out", **fields), name="a").job.spec)
    Path("in").rename("gone")
    [part] = runner.run(staged, "there").parts

    assert Router().get(part) == Path(expected).read_bytes()
    assert Path(expected).read_text().count("!") == 6
    assert "in/caf%E9.txt" in Path(expected).read_text()
    assert Router().stat(f"{staged.code.files[0]}/_x/.y")
    assert staged.storage.staged.startswith(f"{bucket}/_podreduce/staged/team/a-")


def test_local_content_decides_what_is_the_same_job(fake, bucket):
    write({"in/a": "one"})
    spec = spec_of("in", f"{bucket}/out")
    first = submit(spec, name="a")
    uploaded = objects(bucket)
    write({"in/a": "one"})
    assert submit(spec, name="a").job.uid == first.job.uid
    write({"in/a": "two"})
    with pytest.raises(JobError, match="different spec, code or input"):
        submit(spec, name="a")
    assert objects(bucket) == uploaded and len(uploaded) == 1


@pytest.mark.parametrize("after_upload", [False, True])
def test_a_refused_job_leaves_nothing_in_the_store(fake, bucket, after_upload):
    write({"in/a": "one"})
    held = []

    def refuse(request):
        if request.method == "POST" and ("dryRun" in request.path) != after_upload:
            held.extend(objects(bucket))
            return refusal(403, "Forbidden", "over quota")
        return None

    fake.fault = refuse
    with pytest.raises(JobError, match="over quota"):
        submit(spec_of("in", f"{bucket}/out"))
    assert (bool(held), objects(bucket)) == (after_upload, [])


def test_files_stay_if_the_job_was_created_before_a_repeat_was_refused(fake, bucket):
    write({"in/a": "one"})

    def fault(request):
        if request.method == "POST" and "dryRun" not in request.path:
            return refusal(403, "Forbidden", "over quota") if fake.jobs else LOSE_ANSWER
        return None

    fake.fault = fault
    with pytest.raises(JobError, match="over quota"):
        submit(spec_of("in", f"{bucket}/out"))
    assert len(fake.jobs) == len(objects(bucket)) == 1


def test_a_file_that_changes_during_the_upload_leaves_nothing(fake, bucket):
    write({"in/a": "one", "in/b": "two"})
    fake.fault = lambda request: write({"in/b": "changed"}) if request.method == "POST" else None
    with pytest.raises(Changed, match="in/b"):
        submit(spec_of("in", f"{bucket}/out"))
    assert (fake.jobs, objects(bucket)) == ({}, [])


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [
        ("absent", "out", "no input file matches"),
        ("in", "taken", "already exists"),
        ("in", "in/out", "overlaps the input"),
    ],
)
def test_local_mistakes_are_refused_before_a_job_exists(fake, source, output, message):
    fake.secret = {"PODREDUCE_BUCKET": "bucket"}
    write({"in/a": "one", "taken/mine": "keep"})
    with pytest.raises(JobError, match=message):
        submit(spec_of(source, output))
    assert "POST" not in [request.method for request in fake.requests]


def test_a_local_output_is_downloaded_and_only_then_may_its_copy_expire(fake, bucket):
    name, spec = uuid.uuid4().hex, spec_of(output="out", ttlSecondsAfterFinished=0)
    handle = submit(spec, name=name)
    job = fake.jobs[name]
    assert job["spec"]["output"]["path"].startswith(job["spec"]["storage"]["staged"] + "/")
    assert "ttlSecondsAfterFinished" not in job["spec"]

    fake.succeed(job, {"part-00000": b"a\t1\n"}, {"words": 1})
    result = handle.wait()

    assert [Path(part).read_text() for part in result.parts] == ["a\t1\n"]
    assert (result.output, result.counters) == (str(Path("out").absolute()), {"words": 1})
    assert job["spec"]["ttlSecondsAfterFinished"] == 0
    assert submit(spec, name=name).wait() == result


def test_a_signed_link_is_kept_out_of_the_spec(fake, bucket, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(lambda request: Answer(200, request.path[:2].encode())) as url:
        source = "import podreduce as mr\njob = mr.Job(lambda p, l: [(p, l + open('s').read())])"
        code = {"python": source, "files": [f"{url}/s?sig=S3CR3T"]}
        submit(spec_of(f"{url}/{{a,b}}?sig=S3CR3T", f"{bucket}/out", code=code), name="a")
        assert "S3CR3T" not in repr(fake.jobs["a"])
        (part,) = runner.run(parse_spec(fake.jobs["a"]["spec"]), "a").parts
    assert Router().get(part).decode() == f"{url}/a\t/a/s\n{url}/b\t/b/s\n"


def test_a_local_output_is_kept_apart_through_links(fake, bucket):
    write({"in/a.txt": "a", "job.py": "import podreduce as mr\njob = mr.Job()"})
    runner.run(spec_of("in", "out", code={"python": Path("job.py").read_text()}), "earlier")
    Path("link").symlink_to("out")
    with pytest.raises(JobError, match="another name for"):
        submit(spec_of("in", "out", namedOutputs={"side": {"path": "link"}}))
    Path("in/old").symlink_to("../out")
    spec = spec_of("in", "out")
    spec.output.overwrite = True
    with pytest.raises(JobError, match="which is in the output"):
        submit(spec)


def test_an_unchanged_large_file_is_uploaded_once(fake, bucket):
    def sent():
        code, heard = {"python": "x", "files": ["model"]}, []
        with Cluster() as cluster:
            spec = spec_of(output=f"{bucket}/out", code=code)
            job = Submission(cluster, spec, {"name": uuid.uuid4().hex}).send(heard.extend).job
        (copy,) = job.spec["code"]["files"]
        assert Router().get(copy) == Path("model").read_bytes()
        return len(heard), Router().stat(copy).etag

    Path("model").write_bytes(b"1" * (9 << 20))
    (first, etag), (second, same_etag) = sent(), sent()
    assert (first, second, same_etag) == (1, 0, etag)
    Path("model").write_bytes(b"2" * (9 << 20))
    assert sent()[0] == 1


def test_a_result_is_read_from_the_clusters_store(fake, bucket, monkeypatch):
    handle = mr.Job().submit("s3://bucket/in", f"{bucket}/out", name="a")
    fake.succeed(fake.jobs["a"], {"part-00000": b"a\t1\n"}, {})
    result = handle.wait()
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    assert list(result.pairs()) == [("a", "1")]


def test_of_a_folder_of_wheels_only_the_packages_are_uploaded(fake, bucket):
    write({"all/a.whl": "", "all/.env": "", "all/notes.txt": "", "all/old/b.whl": "", "pins": ""})
    lines = [f"--find-links {Path('all').absolute()}", f"-c {Path('pins').absolute()}"]
    submit(spec_of(output=f"{bucket}/out", code={"python": "x", "requirements": lines}), name="a")
    assert [url.rpartition("/")[2] for url in objects(bucket)] == ["a.whl", "pins"]
