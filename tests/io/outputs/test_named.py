"""`mr.emit` and the outputs that it writes to."""

import json

import pyarrow.parquet as pq
import pytest

import podreduce as mr
from podreduce.errors import JobError
from podreduce.io.outputs.success import read_result
from podreduce.storage import Router
from tests.support.inline import InlineJob, job_spec, names_in, run_inline

EVERYWHERE = """
def words(path, line):
    mr.emit("log", "map", line)
    return [(word, 1) for word in line.split()]
def total(word, counts):
    mr.emit("log", "reduce", word)
    yield word, sum(counts)
def again(word, count):
    mr.emit("log", "step 2", word)
    yield word, count
job = mr.Job(map=words, reduce=total).then(map=again)
"""
LOG = ["map\ta b", "map\tb", "reduce\ta", "reduce\tb", "step 2\ta", "step 2\tb"]


def lines_in(folder):
    store = Router()
    parts = read_result(store, str(folder)).parts
    return [line for part in parts for line in store.get(part).decode().splitlines()]


def logging_job(root, source=EVERYWHERE, log=(), **fields):
    named = {"log": {"path": f"{root}/log", **dict(log)}}
    return InlineJob(job_spec(source, ["a b", "b"], f"{root}/out", namedOutputs=named, **fields))


def test_every_function_of_every_step_can_emit(root):
    job = logging_job(root).run()
    assert job.lines() == ["a\t1", "b\t2"] and lines_in(f"{root}/log") == LOG
    assert job.result().outputs == {"log": f"{root}/log"}
    assert job.result().counters["step2.map.emitted.log"] == 2


def test_job_test_has_the_outputs_and_the_counters():
    names = {"mr": mr, "__name__": "job"}
    exec(EVERYWHERE.replace("    yield word, count", "    mr.count('n')"), names)
    found = names["job"].test([("f", "a b"), ("f", "b")])
    assert found == [] and found.counters == {"n": 2}
    assert ["\t".join(pair) for pair in found.outputs["log"]] == LOG


def test_a_task_that_runs_twice_emits_once(root):
    job = logging_job(root)
    once = job.execute

    def twice(assignment, uid):
        if assignment.kind in ("map", "reduce"):
            once(assignment, f"backup{uid}")
        return once(assignment, uid)

    job.execute = twice
    job.run().result()
    assert lines_in(f"{root}/log") == LOG
    assert len(names_in(root)) == 7


def test_a_lost_pending_file_of_an_early_stage_is_made_again(tmp_path):
    job = logging_job(tmp_path)
    job.run(until="commit")
    for pending in (tmp_path / "log").iterdir():
        pending.unlink()
    assert job.run().lines() == ["a\t1", "b\t2"] and lines_in(tmp_path / "log") == LOG


def test_an_output_has_its_own_format_and_one_schema(tmp_path):
    source = """
    def rows(path, line):
        mr.emit("log", None, {line[-1] * len(line): 1})
        yield line, 1
    job = mr.Job(map=rows, reduce=sum)
    """
    parts = read_result(
        Router(), logging_job(tmp_path, source, {"format": "parquet"}).run().result().outputs["log"]
    ).parts
    assert [pq.read_table(part).to_pylist() for part in parts] == [
        [{"bbb": 1, "b": None}],
        [{"bbb": None, "b": 1}],
    ]


def test_an_output_that_got_nothing_is_whole_and_empty(tmp_path):
    logging_job(tmp_path, "job = mr.Job()").run().result()
    assert json.loads((tmp_path / "log/_SUCCESS").read_text())["parts"] == []


def test_a_name_that_was_not_declared_fails_at_once(tmp_path):
    job = run_inline(EVERYWHERE, ["a"], tmp_path / "out", skipBadRecords=9)
    assert job.ran == ["plan", "map-0"] and "--named-output log PATH" in job.status.message


def test_a_combiner_cannot_emit(tmp_path):
    source = EVERYWHERE + "job = mr.Job(map=words, combine=total, reduce=sum)"
    job = logging_job(tmp_path, source.replace("line.split()", "'aa'"), maxAttempts=1).run()
    assert "not in combine" in job.status.message


def test_an_existing_named_output_is_refused_before_any_map(tmp_path):
    logging_job(tmp_path).run()
    Router().delete([f"{tmp_path}/out/{name}" for name in names_in(tmp_path / "out")])
    job = logging_job(tmp_path).run()
    assert job.ran == ["plan"] and f"{tmp_path}/log already exists" in job.status.message


def test_outputs_must_be_apart():
    with pytest.raises(JobError, match="must not be inside"):
        job_spec("", [""], "/out", namedOutputs={"log": {"path": "/out/log"}})
