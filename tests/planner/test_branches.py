"""Branches that run at the same time, and the order of a join's sides."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from podreduce.planner import branches, choosing, graph_state
from podreduce.planner.joins import JOIN_VARIABLE
from podreduce.workdir.stages import stage_number
from tests.support.inline import InlineJob, job_spec, run_inline

INPUTS = [{"name": name, "text": f"{name}{n}\nsame"} for name in "ab" for n in range(2)]
SIDES = """
def lines(path, line):
    mr.count(line)
    yield line, 1
def other(path, line):
    mr.count(line)
    yield line, 2
a = mr.Job(map={"a": lines}, reduce=sum, name="a")
b = mr.Job(map={"b": other}, reduce=sum, name="b")
"""
BOTH = SIDES + "job = mr.Job(map={a: None, b: None}, reduce=sum, name='both')"
LINES = ["a0\t1", "a1\t1", "b0\t2", "b1\t2", "same\t6"]
GPU = {"resources": {"limits": {"nvidia.com/gpu": 1}}}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def waves(job):
    job.result()
    return " ".join(task[:-2] for task in job.ran if task.endswith("-0"))


def maps(job):
    return [task for task in job.ran if "map" in task]


def take_turns(monkeypatch):
    """From now on, stages run one at a time and in the order of their steps."""

    class InOrder(dict):
        def __missing__(self, turn):
            return stage_number(*turn)

    monkeypatch.setattr(branches, "_MOST_BRANCHES", 0)
    monkeypatch.setattr(graph_state, "stage_numbers", lambda graph: InOrder())


def test_ready_maps_share_a_stage(tmp_path):
    job = run_inline(BOTH, INPUTS, tmp_path / "out")
    assert job.lines() == LINES and maps(job) == [f"a-map-{n}" for n in range(4)]
    counters = job.result().counters
    assert counters["a.map.input_records"] == counters["b.map.input_records"] == counters["same"]
    assert job.status.tasks["map"].total == job.status.tasks["map"].done == 4


@pytest.mark.parametrize(
    ("spec", "near", "overlaps"),
    [
        ({"steps": {"b": GPU}}, "", False),
        ({"steps": {"b": {"parallelism": 1}}}, "", False),
        ({"steps": {"a": GPU, "b": GPU}}, "", True),
        ({}, "a", True),
        ({}, "b", False),
    ],
)
def test_other_settings_keep_branches_apart(tmp_path, spec, near, overlaps):
    inputs = [each | {"near": {"zone": "x"}} if each["name"] == near else each for each in INPUTS]
    job = InlineJob(job_spec(BOTH, inputs, tmp_path / "out", **spec))
    assert job.run(until="map").tasks == (4 if overlaps else 2)


def test_a_stage_takes_no_branch_past_the_limit_of_tasks(tmp_path, monkeypatch):
    monkeypatch.setattr(choosing, "MAX_TASKS", 3)
    job = run_inline(BOTH, INPUTS, tmp_path / "out")
    assert job.lines() == LINES and "b-map-1" in job.ran


@pytest.mark.repeat_except(before="seal")
@pytest.mark.parametrize("lost", ["data", "receipts", "manifests"])
@pytest.mark.parametrize("before", ["seal", "reduce"])
def test_a_loss_in_one_branch_costs_the_other_nothing(tmp_path, lost, before):
    job = InlineJob(job_spec(BOTH, INPUTS, tmp_path / "out"))
    job.run(until=before)
    for path in Path(job.scratch, "work", lost).glob("*-branch*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    job.ran = []
    assert job.run().lines() == LINES and job.result().counters["same"] == 4
    assert "a-map-0" not in job.ran and "a-map-1" not in job.ran


def test_a_stage_that_runs_again_alone_still_lists_its_branch(tmp_path):
    job, listed = InlineJob(job_spec(BOTH, INPUTS, tmp_path / "out")), []
    survive = job.execute

    def execute(assignment, uid):
        report = survive(assignment, uid)
        if assignment.kind == "plan":
            listed.append((report.next.tasks, report.details.functions))
        return report

    job.execute = execute
    job.run(until="reduce")
    shutil.rmtree(next(Path(job.scratch).glob("work/data/*/shuffle-0-0")))
    assert job.run().lines() == LINES
    assert listed[:2] == [(4, ["a.map", "b.map"]), (2, ["a.map", "b.map"])]


def test_a_failure_names_its_branch_and_fixing_it_keeps_the_other(tmp_path):
    broken = BOTH.replace("line, 2", "line, 2 // 0")
    job = run_inline(broken, INPUTS, tmp_path / "out", maxAttempts=1)
    assert job.status.message.startswith("a-map-2 failed: In b.map: ZeroDivisionError")
    assert job.resume(BOTH).lines() == LINES and maps(job) == ["a-map-2", "a-map-3"]


def test_a_resume_runs_only_the_unfinished_tasks_of_each_branch(tmp_path):
    check = f"    assert line != 'b1' or os.path.exists('{tmp_path}/fixed')\n    yield line, 2"
    source = "import os\n" + BOTH.replace("    yield line, 2", check)
    job = run_inline(source, INPUTS, tmp_path / "out", maxAttempts=1)
    (tmp_path / "fixed").touch()
    assert job.resume().lines() == LINES and maps(job) == ["a-map-3"]


def test_many_branches_may_each_add_a_column(tmp_path):
    source = """
    def emitting(n):
        return mr.Job(map=lambda path, line: mr.emit("log", None, {f"c{n}": n}) or [(n, 1)])
    job = mr.Job(map={emitting(n): mr.per_task(lambda pairs: pairs) for n in range(6)}, reduce=sum)
    """
    log = {"path": f"{tmp_path}/log", "format": "parquet"}
    run_inline(source, ["x"], tmp_path / "out", namedOutputs={"log": log}).result()
    columns = [pq.read_table(part).column_names for part in Path("log").glob("part-*")]
    assert columns == [[f"c{n}" for n in range(6)]] * 6


def test_a_branch_in_a_loop_may_have_to_widen_its_columns_later(tmp_path):
    source = """
    def log(name):
        return lambda key, n: mr.emit("log", None, {name: n}) or [(key, n)]
    def body(job):
        plain = job.then(lambda key, n: [(key, n + 1)], reduce=sum)
        return plain.then(side={"s": job.then(log("early"))})
    job = mr.Job(map=lambda *_: [("n", 0)]).repeat(body, 2).then(log("late"))
    """
    log = {"path": f"{tmp_path}/log", "format": "parquet"}
    assert run_inline(source, ["x"], tmp_path / "o", namedOutputs={"log": log}).lines() == ["n\t2"]
    assert pq.read_table("log").to_pydict() == {"early": [0, 1, None], "late": [None, None, 2]}


JOINS = """
def lines(path, line):
    yield line, 1
def count(key, joined):
    yield key, len(joined[1])
def side(name):
    return mr.Job(map={"b": lines}, name=name)
left = mr.Job(map={"a": lines}, name="left", reduce=REDUCE)
job = left.join(side("one"), name="j1").then(count).join(side("two"), name="j2").then(count)
"""
SUMMED = "job = job.then(reduce=sum, name='sum')"


@pytest.mark.parametrize(
    ("reduce", "stages"),
    [("None", "one-map left-map sum-reduce"), ("max", "left-map left-reduce sum-reduce")],
)
def test_the_right_sides_of_joins_run_first_so_the_left_is_not_stored(tmp_path, reduce, stages):
    job = InlineJob(job_spec(JOINS.replace("REDUCE", reduce) + SUMMED, INPUTS, tmp_path / "out"))
    job.run(until="commit")
    made = {path.name for path in Path(job.scratch).glob("work/data/*/*")}
    assert waves(job.run()) == stages and "pairs-0" not in made
    assert job.lines() == ["a0\t0", "a1\t0", f"same\t{4 if reduce == 'None' else 2}"]


def test_a_left_side_that_waited_for_a_large_right_side_is_still_joined(tmp_path, monkeypatch):
    monkeypatch.setenv(JOIN_VARIABLE, "shuffle")
    job = run_inline(JOINS.replace("REDUCE", "None") + SUMMED, INPUTS, tmp_path / "out")
    assert job.lines() == ["a0\t0", "a1\t0", "same\t4"]


@pytest.mark.parametrize(
    "source",
    [
        "a = mr.Job(map={'a': None})\njob = mr.Job(map={'b': None}).also(named=a)",
        JOINS + "job = job.also(named=side('three'))",
        JOINS + "job = job.then(mr.per_task(lambda pairs: [(len(list(pairs)), 1)]))\n" + SUMMED,
        JOINS + "job = job.then(lambda *pair: mr.emit('named', *pair) or [pair])\n" + SUMMED,
    ],
    ids=["two outputs", "parts", "per task", "emit"],
)
def test_the_order_of_stages_changes_no_file(tmp_path, monkeypatch, source):
    def files(folder):
        named = {"named": {"path": f"{tmp_path}/{folder}/named"}} if "named" in source else {}
        output = tmp_path / folder / "out"
        job = run_inline(source.replace("REDUCE", "None"), INPUTS, output, namedOutputs=named)
        job.result()
        return {p.relative_to(folder): p.read_bytes() for p in Path(folder).glob("*/part-*")}

    overlapped = files("overlapped")
    take_turns(monkeypatch)
    assert overlapped and overlapped == files("in turns")


def test_explain_shows_the_branches_of_a_stage(podreduce):
    Path("job.py").write_text(f"import podreduce as mr{JOINS.replace('REDUCE', 'None')}{SUMMED}")
    assert podreduce("explain job.py").out.splitlines()[-6:-2] == [
        "  1. one.map",
        "     beside it: two.map",
        "  2. left.map + j1.map + step4.map + j2.map + step7.map + sum.map",
        "  3. sum.reduce",
    ]
