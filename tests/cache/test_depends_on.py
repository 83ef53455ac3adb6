"""`depends_on`: what makes a step run again, with a cache and in a resumed job."""

import pickle
from pathlib import Path

import pytest
from msgspec.structs import replace

import podreduce as mr
from podreduce.job.graph import with_writers
from podreduce.job.step import Step
from podreduce.spec.task_spec import OutputSpec
from podreduce.storage import Router
from podreduce.storage.folder import FolderStore
from podreduce.storage.versions import HEAD_BYTES
from tests.support.inline import InlineJob, job_spec, run_attempt, run_inline
from tests.support.loopback import Answer
from tests.support.web import hub, site

JOB = """
from pathlib import Path
def words(path, line): yield line, 1
def total(key, values): yield key, sum(values) {fault}
job = mr.Job(map=words, depends_on={entries}).then(reduce=total)
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The user's folder."""
    (folder := tmp_path / "home").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(folder))
    return folder


def source(entries, fault=""):
    return JOB.format(entries=entries if isinstance(entries, str) else repr(entries), fault=fault)


@pytest.fixture
def why(tmp_path):
    """Runs the job with a cache, and says why its map ran. That is empty if it did not."""

    def run(entries, **fields):
        output = {"path": f"{tmp_path}/out", "overwrite": True}
        cache = {"path": f"{tmp_path}/cache"}
        run.job = job = run_inline(source(entries), ["a"], output, cache=cache, **fields)
        assert job.lines() == ["a\t1"]
        reason = next(note for note in job.result().notes if " map task" in note)
        assert ("map-0" in job.ran) == ("to map: " in reason)
        return reason.partition("to map: ")[2]

    return run


@pytest.fixture
def failed(tmp_path):
    """Runs the job without a cache, until its reduce fails."""

    def run(entries, **fields):
        job = run_inline(source(entries, "/ 0"), ["a"], tmp_path / "out", maxAttempts=1, **fields)
        assert job.status.phase == "Failed"
        return job

    return run


@pytest.mark.parametrize("name", ["ref/rates.csv", "ref", "ref/*.csv"])
def test_a_file_a_folder_or_a_glob_counts_by_its_files(root, why, name):
    entries = [f"{root}/{name}"]
    Router().put(f"{root}/ref/rates.csv", b"1")
    assert why(entries)
    Router().put(f"{root}/ref/rates.csv", b"1")
    assert not why(entries)
    Router().put(f"{root}/ref/rates.csv", b"2")
    assert why(entries) == f"{root}/{name} changed"
    Router().put(f"{root}/ref/more.csv", b"")
    assert bool(why(entries)) == (name != "ref/rates.csv")


def test_a_plain_string_counts_as_itself(why):
    prompt = "Answer briefly: why? * " * 40
    assert why(["model v3", prompt, "", "a\0b"]) and not why(["a\0b", "", prompt, "model v3"])
    assert why(["model v4", prompt, "", "a\0b"]) == "depends_on changed"
    assert why(['{"top": 1, "cut": [2]}', "why? *", "v3.1", "org/model"]) == "depends_on changed"
    assert not any("depends_on names" in note for note in why.job.result().notes)


@pytest.mark.parametrize("entry", ["'rates.csv'", "Path('rates.csv')", "'~/rates.csv'"])
def test_a_relative_path_is_found_in_the_users_folder(why, home, entry):
    (home / "rates.csv").write_text("1")
    assert why(entry)
    (home / "rates.csv").write_text("2")
    assert why(entry).endswith("/rates.csv changed")


@pytest.mark.parametrize("entry", ["'rates.csv'", "Path(__file__).with_name('rates.csv')"])
def test_a_relative_path_is_found_among_the_shipped_files(why, tmp_path, entry):
    code = {"files": [str(rates := tmp_path / "rates.csv")]}
    rates.write_text("1")
    assert why(entry, code=dict(code)) and not why(entry, code=dict(code))
    rates.write_text("2")
    assert why(entry, code=dict(code)) == "./rates.csv changed"


def test_an_empty_folder_exists_and_hidden_files_count(why, home):
    (home / "ref").mkdir()
    assert why(["./ref"])
    (home / "ref/.settings").touch()
    assert why(["./ref"]) == "./ref changed"


def test_a_name_of_no_file_gets_a_note(why, home):
    why(["rates.csv"])
    assert (
        f"depends_on names rates.csv, which is not among the shipped files (--file) or in {home}. "
        "It counts only as a string."
    ) in why.job.result().notes


def test_a_web_file_counts_by_its_version_and_its_query_stays_secret(why, tmp_path):
    with site({"rates": b"1"}) as web:
        entries = [f"{web.url}/rates?token=hush"]
        assert why(entries) and not why(entries)
        web.files["rates"] = b"2"
        assert why(entries) == f"{web.url}/rates changed"
    stored = [path for top in ("cache", "out") for path in (tmp_path / top).rglob("*")]
    assert not any(b"hush" in path.read_bytes() for path in stored if path.is_file())


def test_a_web_file_without_a_version_is_never_reused_or_kept(why, failed, tmp_path):
    with site({}) as web:
        web.fault = lambda request: Answer(200, b"-" * (HEAD_BYTES + 1))
        entries = [f"{web.url}/rates"]
        reason = f"{web.url}/rates, whose server gives no version, may have changed"
        job = failed(entries).resume(source(entries))
        assert "map-0" in job.ran and reason in job.status.revision.message
        assert why(entries) and why(entries) == reason


def test_a_file_on_hugging_face_counts_by_its_content(why):
    with hub() as served:
        entries = ["hf://datasets/o/d/rates.csv"]
        served.commit({"rates.csv": b"1"})
        assert why(entries)
        served.commit({"rates.csv": b"1", "other": b""})
        assert not why(entries)
        served.commit({"rates.csv": b"2"})
        assert why(entries) == f"{entries[0]} changed"


@pytest.mark.parametrize("name", ["{root}/no", "{root}/*.csv", "./no", "../no", "~/no"])
def test_a_missing_path_fails_the_plan(failed, tmp_path, name):
    job = failed([name := name.format(root=tmp_path)])
    assert f"depends_on names {name}, which" in job.status.message and "map-0" not in job.ran


def test_a_missing_object_fails_the_plan(failed, s3):
    assert f"depends_on names {s3}/no, but" in failed([f"{s3}/no"]).status.message


def test_a_url_that_cannot_be_checked_fails_the_plan_and_shows_no_secret(failed):
    with site({}) as web:
        message = failed([f"{web.url}/no?token=hush"]).status.message
    assert f"depends_on names {web.url}/no, but" in message and "hush" not in message
    message = failed(["postgres://me:hush@127.0.0.1/rates"]).status.message
    assert "cannot check a postgres:// URL" in message and "hush" not in message


def test_a_cluster_does_not_look_in_the_users_folder(tmp_path, home):
    (home / "rates.csv").touch()
    job = InlineJob(job_spec(source(["./rates.csv"]), ["a"], tmp_path / "out"))
    job.execute = lambda given, uid: run_attempt(job.spec, replace(given, namespace="n"), uid)
    assert "./rates.csv, which is not among the shipped files (--file)." in job.run().status.message


@pytest.mark.parametrize("content", [None, b"2"])
def test_a_resumed_job_keeps_a_step_only_if_its_files_are_the_same(failed, root, content):
    Router().put(path := f"{root}/rates.csv", b"1")
    job = failed([path])
    if content:
        Router().put(path, content)
    assert job.resume(source([path])).lines() == ["a\t1"]
    assert ("map-0" in job.ran) == (f"{path} changed" in job.status.revision.message)
    assert ("map-0" in job.ran) == bool(content)


def test_a_job_resumes_from_any_folder_and_reads_no_file(failed, home, tmp_path, monkeypatch):
    stream = FolderStore.stream

    def watched(store, url, *rest):
        assert "rates.csv" not in url
        return stream(store, url, *rest)

    monkeypatch.setattr(FolderStore, "stream", watched)
    (home / "rates.csv").write_text("1")
    job = failed(["rates.csv"])
    monkeypatch.chdir(tmp_path)
    assert "map-0" not in job.resume().ran
    assert "map-0" not in job.resume(source(["rates.csv"], "// 0")).ran
    (home / "rates.csv").write_text("22")
    assert "map-0" in job.resume().ran


def test_a_resumed_job_counts_the_shipped_copy_that_it_keeps(failed, home):
    (rates := home / "rates.csv").write_text("1")
    job = failed(["rates.csv"], code={"files": [str(rates)]})
    rates.write_text("22")
    assert "map-0" not in job.resume().ran
    assert "map-0" in job.resume(source(["rates.csv"]), files=[str(rates)]).ran


def test_it_counts_for_the_reduce_of_its_own_step_only(tmp_path):
    def ran(version):
        steps = f"job = mr.Job(lambda k, v: [(v, 1)]).then(reduce=sum, depends_on={version!r})"
        output, cache = {"path": f"{tmp_path}/out", "overwrite": True}, {"path": f"{tmp_path}/c"}
        return run_inline(steps, ["a"], output, cache=cache).ran

    assert "map-0" in ran("v1")
    assert "map-0" not in (tasks := ran("v2")) and "step2-reduce-0" in tasks


def test_a_job_that_is_carried_as_a_pickle_keeps_it(tmp_path):
    (tmp_path / "in").write_text("a\n")
    with pytest.raises(mr.JobFailed, match=r"depends_on names \./no, which"):
        mr.Job(depends_on=Path("no")).run(tmp_path / "in", tmp_path / "out")


def test_every_step_that_is_made_of_a_step_keeps_it():
    job = mr.Job().repeat(lambda each: each.then(depends_on="a"), 2)
    job = job.then(lambda *pair: [pair], total_order=True, depends_on=["b", Path("c")])
    steps = with_writers(job.steps, {"": OutputSpec("out", "text", None, False, rows_per_file=1)})
    assert [step.depends_on for step in steps] == [(), (), ("a",), *[("b", "./c")] * 3]


def test_a_step_that_was_pickled_without_it_has_none():
    del vars(step := Step())["depends_on"]
    step = pickle.loads(pickle.dumps(step))
    assert step.depends_on == () and "depends_on" not in step.outline()
    assert step.outline() != Step(depends_on=("a",)).outline()


def test_a_test_ignores_it():
    assert mr.Job(depends_on=["/no/such/file"]).test([(1, 2)]) == [(1, 2)]


@pytest.mark.parametrize("given", [3, None, b"a", {"a": 1}, ["a", 3], [["a"]]])
def test_it_takes_only_strings_and_paths(given):
    with pytest.raises(TypeError, match="depends_on takes a list of strings and paths, not"):
        mr.Job().then(depends_on=given)
