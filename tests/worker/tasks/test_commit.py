import io
import json
import os
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pyarrow.parquet as pq
import pytest

from podreduce.errors import JobError
from podreduce.io.outputs.download import copy_outputs
from podreduce.io.outputs.success import read_result
from podreduce.spec.task_spec import OutputSpec
from podreduce.storage import Router, Unavailable
from tests.support.inline import WORD_COUNT, InlineJob, job_spec, names_in, run_attempt, run_inline


def counting(text, folder, name="job", reducers=2, **output):
    spec = job_spec(WORD_COUNT, [text], {"path": folder, **output}, reducers=reducers)
    return InlineJob(spec, name)


def test_overwriting_four_parts_with_two_leaves_two(root):
    counting("a b c d e f", f"{root}/out", reducers=4).run()
    job = counting("x", f"{root}/out", overwrite=True).run()
    assert job.lines() == ["x\t1"]
    assert names_in(root) == ["out/_SUCCESS", "out/part-00000", "out/part-00001"]


def test_an_existing_output_is_refused_by_the_plan(root):
    first = counting("a", f"{root}/out").run()
    second = counting("b", f"{root}/out").run()
    assert (second.status.reason, second.ran) == ("OutputExists", ["plan"])
    assert "--overwrite" in second.status.message
    assert first.lines() == ["a\t1"]


@pytest.mark.repeat_except(root="folder")
@pytest.mark.repeat_except(name="deep/er.txt")
@pytest.mark.parametrize("name", ["notes.txt", "part-00007", "_SUCCESS", "deep/er.txt"])
@pytest.mark.parametrize("when", ["plan", "commit"])
def test_overwrite_refuses_files_that_no_job_wrote(root, name, when):
    counting("a", f"{root}/out").run()
    job = counting("b", f"{root}/out", overwrite=True)
    job.run(until=when)
    Router().put(f"{root}/out/{name}", b"")
    before = {entry.url: entry.etag for entry in Router().list(f"{root}/out")}
    assert job.run().status.reason == "OutputExists"
    job.delete()
    assert {entry.url: entry.etag for entry in Router().list(f"{root}/out")} == before


def test_a_failed_job_leaves_the_earlier_output(root):
    first = counting("a", f"{root}/out").run()
    broken = "job = mr.Job(reduce=lambda key, values: 1 / 0)"
    job = run_inline(broken, ["b"], {"path": f"{root}/out", "overwrite": True})
    assert job.status.reason == "UserError"
    job.delete()
    assert first.lines() == ["a\t1"]
    assert names_in(job.scratch) == []


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_two_jobs_aimed_at_one_output_one_wins(root, overwrite):
    jobs = [counting(f"{n} " * 3, f"{root}/out", n, overwrite=overwrite) for n in ("ann", "bob")]
    commits = [job.run(until="commit") for job in jobs]
    reports, line = {}, threading.Barrier(2)

    def commit(job, assignment):
        line.wait()
        reports[job.name] = job.execute(assignment, job.name)

    threads = [
        threading.Thread(target=commit, args=pair) for pair in zip(jobs, commits, strict=True)
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    (winner,) = [job for job in jobs if reports[job.name].failure is None]
    (loser,) = [job for job in jobs if job is not winner]
    assert f"Another job ({winner.name})" in reports[loser.name].failure.message
    assert loser.run().status.reason == "OutputExists"
    loser.delete()
    assert winner.run().lines() == [f"{winner.name}\t3"]
    assert names_in(f"{root}/out") == ["_SUCCESS", "part-00000", "part-00001"]


def test_a_job_may_overwrite_a_commit_that_was_cut_short(tmp_path, clock):
    folder = str(tmp_path / "out")
    first = counting("a b c d e f", folder, "first", reducers=4)

    class FailsToFinish(Router):
        def put(self, url, data):
            if url.endswith("_SUCCESS"):
                raise Unavailable("the store went away")
            super().put(url, data)

    run_attempt(first.spec, first.run(until="commit"), router=FailsToFinish)
    assert names_in(folder)[1:] == [f"part-0000{number}" for number in range(4)]

    assert counting("x", folder).run().status.reason == "OutputExists"
    second = counting("x", folder, overwrite=True).run()
    assert first.run().status.reason == "OutputExists"
    first.delete()
    assert second.lines() == ["x\t1"]
    assert names_in(folder) == ["_SUCCESS", "part-00000", "part-00001"]


def test_empty_parquet_parts_get_the_others_schema(tmp_path):
    job = counting("a", str(tmp_path / "out"), reducers=3, format="parquet").run()
    tables = [pyarrow.parquet.read_table(part) for part in job.result().parts]
    assert [table.column_names for table in tables] == [["key", "value"]] * 3
    assert [row for table in tables for row in table.to_pylist()] == [{"key": "a", "value": 1}]
    assert len(list((tmp_path / "out").iterdir())) == 4


def test_only_the_parquet_parts_that_lack_something_are_written_again(root):
    source = """
    import json
    job = mr.Job(map=lambda path, line: mr.count("rows") or [(None, json.loads(line))])
    """
    rows = ['{"a": 1, "b": null}', '{"a": 2.5, "b": "x"}', "", '{"b": "y", "a": 3.5}']
    job = run_inline(source, rows, {"path": f"{root}/out", "format": "parquet"})
    tables = [pq.read_table(io.BytesIO(part)) for part in job.parts()]
    assert {str(table.schema) for table in tables} == {"a: double\nb: string"}
    assert pa.concat_tables(tables).to_pydict() == {"a": [1, 2.5, 3.5], "b": [None, "x", "y"]}
    assert job.ran[job.ran.index("commit") :] == ["commit", "map-0", "map-2", "commit", "cleanup"]
    assert (job.result().counters["rows"], job.status.retries) == (3, 0)


def copy_output(source, target):
    copy_outputs(Router(), {"": source}, {"": OutputSpec(target, "text", None, overwrite=False)})


@pytest.mark.parametrize("name", ["../x", "/etc/passwd", "a/../../part-00000", ".bashrc"])
def test_a_part_name_cannot_lead_out_of_its_folder(tmp_path, podreduce, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "x").write_text("secret")
    summary = {"job": "j", "uid": "u", "parts": [name], "counters": {}}
    (tmp_path / "out/_SUCCESS").write_text(json.dumps(summary))
    status, out, err = podreduce(f"cat {tmp_path}/out")
    assert (status, out) == (2, "") and "not the name of a part" in err
    with pytest.raises(JobError, match="not the name of a part"):
        copy_output(f"{tmp_path}/out", f"{tmp_path}/copy")


def test_parts_and_names_are_synced_before_success_is_written(tmp_path, monkeypatch):
    out, events = tmp_path / "out", []

    def spy(name, describe):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda *a, **k: events.append(describe(*a)) or real(*a, **k))

    run_inline(WORD_COUNT, ["a"], out)
    spy("fsync", lambda descriptor: os.fstat(descriptor).st_ino)
    spy("replace", lambda old, new: f"show {new}")
    spy("unlink", lambda path: f"remove {path}")
    run_inline(WORD_COUNT, ["b"], {"path": str(out), "overwrite": True})
    folder, part, success = (
        path.stat().st_ino for path in (out, out / "part-00000", out / "_SUCCESS")
    )
    wanted = [part, folder, f"remove {out}/_SUCCESS", folder, f"show {out}/part-00000", folder]
    remaining = iter(events)
    assert all(event in remaining for event in [*wanted, success, f"show {out}/_SUCCESS", folder])


def test_copying_an_output_follows_the_same_rules(root, tmp_path):
    job, target = counting("a b a", f"{root}/out").run(), str(tmp_path / "copy")
    copy_output(f"{root}/out", target)
    assert [part.read_bytes() for part in sorted(Path(target).glob("part-*"))] == job.parts()
    counting("c", f"{root}/other").run()
    with pytest.raises(JobError, match="already exists"):
        copy_output(f"{root}/other", target)


def test_a_version_1_summary_opens(tmp_path):
    (tmp_path / "_SUCCESS").write_text(
        '{"version":1,"job":"wc","uid":"u","parts":["part-00000"],"counters":{"n":2},'
        '"skipped":["a, line 1"],"warnings":[]}'
    )
    result = read_result(Router(), str(tmp_path))
    assert result.parts == [f"{tmp_path}/part-00000"]
    assert (result.counters, result.skipped) == ({"n": 2}, ["a, line 1"])


def test_a_newer_summary_is_not_misread(tmp_path):
    (tmp_path / "_SUCCESS").write_text(json.dumps({"version": 2}))
    with pytest.raises(JobError, match="upgrade podreduce"):
        read_result(Router(), str(tmp_path))
