"""`parallelism` and `splitSize` in `spec.steps`."""

from collections import Counter
from pathlib import Path

import pytest

import podreduce as mr
from podreduce.io.inputs import sizing
from podreduce.io.inputs.splitting import plan_inputs
from podreduce.worker.tasks import sharding
from tests.support.inline import InlineJob, job_spec, run_inline

LINES = [f"{number:09}" for number in range(120)]  # 1,200 bytes
TWO_STEPS = """
first = mr.Job(map=lambda path, line: [(line, 1)], name="first")
job = first.then(map=lambda line, one: [(line, one + 1)], name="second")
"""
TWO_READERS = """
first = mr.Job(map=lambda path, line: [(line, 1)], name="first")
second = mr.Job(map=lambda path, line: [(line, 1)], name="second")
job = mr.Job(map={first: None, second: None}, reduce=sum, reducers=1)
"""
RESULT = [f"{line}\t2" for line in LINES]


@pytest.fixture(autouse=True)
def with_an_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sizing, "_SMALLEST_SPLIT", 1)
    Path("in.txt").write_text("".join(f"{line}\n" for line in LINES))


def spec_of(source, output="out", **fields):
    inputs = [{"path": str(Path("in.txt").absolute())}]
    return job_spec(source, inputs, Path(output).absolute(), **fields)


def maps(job):
    """How many map tasks the two steps ran."""
    counts = Counter(task.partition("-map-")[0] for task in job.ran)
    return counts["first"], counts["second"]


@pytest.mark.parametrize(
    ("source", "fields", "tasks"),
    [
        (TWO_STEPS, {}, (2, 0)),
        (TWO_STEPS, {"steps": {"first": {"parallelism": 6}}}, (6, 2)),
        (TWO_STEPS, {"steps": {"second": {"parallelism": 5}}}, (2, 5)),
        (TWO_STEPS, {"steps": {"first": {"splitSize": 300}}, "splitSize": "1Mi"}, (4, 1)),
        (TWO_STEPS, {"steps": {"second": {"splitSize": 1}}}, (2, 120)),
        (TWO_READERS, {"steps": {"second": {"splitSize": 200}}}, (2, 6)),
        (TWO_READERS, {"steps": {"first": {"parallelism": 3}}}, (3, 2)),
    ],
)
def test_a_step_is_split_by_its_own_settings_and_gives_the_same(source, fields, tasks):
    job = InlineJob(spec_of(source, **fields)).run()
    assert (maps(job), job.lines()) == (tasks, RESULT)


def test_steps_that_split_one_input_differently_see_the_same_files(tmp_path, monkeypatch):
    def then_growing(*arguments):
        inputs = plan_inputs(*arguments)
        (tmp_path / "in/later.txt").write_text("later\n")
        return inputs

    monkeypatch.setattr(sharding, "plan_inputs", then_growing)
    Path("in").mkdir()
    Path("in.txt").rename("in/in.txt")
    inputs, steps = [{"path": str(Path("in").absolute())}], {"second": {"splitSize": 600}}
    assert run_inline(TWO_READERS, inputs, Path("out").absolute(), steps=steps).lines() == RESULT


def test_the_cache_keeps_each_steps_own_shards_also_under_another_parallelism():
    def run(output, parallelism):
        steps, cache = {"second": {"parallelism": parallelism}}, {"path": str(Path("c").absolute())}
        return InlineJob(spec_of(TWO_READERS, output, steps=steps, cache=cache)).run()

    assert maps(run("a", 1)) == (8, 4)
    assert (maps(again := run("b", 3)), again.lines()) == ((0, 0), RESULT)


def failed(step, **fields):
    """A job whose step fails on the last line, until the file `fixed` exists."""
    check = f"line < {LINES[-1]!r} or open({str(Path('fixed').absolute())!r}).close()"
    value = "1" if step == "first" else "one + 1"
    source = f"def check(line):\n    {check}\n    return line\n"
    source += TWO_STEPS.replace(f"(line, {value})", f"(check(line), {value})")
    job = InlineJob(spec_of(source, maxAttempts=1, **fields)).run()
    assert job.status.phase == "Failed"
    Path("fixed").touch()
    return job, source


def test_a_fused_step_that_gets_its_own_parallelism_comes_apart_on_a_resume():
    job, source = failed("second")
    job.spec = spec_of(source, steps={"second": {"parallelism": 3}})
    assert (maps(job.resume()), job.lines()) == ((2, 3), RESULT)


@pytest.mark.parametrize(
    ("first", "tasks", "verdict"),
    [
        ({"splitSize": 600, "parallelism": 1}, (1, 2), "Runs only what is left"),
        ({"splitSize": 300}, (4, 2), "the split size of first changed"),
    ],
)
def test_a_rerun_starts_again_only_if_the_inputs_are_to_be_cut_otherwise(first, tasks, verdict):
    job, source = failed("first", steps={"first": {"splitSize": 600}})
    job.spec = spec_of(source, steps={"first": first})
    assert (maps(job.rerun(job.spec)), job.lines()) == (tasks, RESULT)
    assert verdict in job.status.revision.message


def test_the_settings_come_from_python_in_snake_case():
    job = mr.Job(map=lambda path, line: [(line, 1)]).then(map=lambda *pair: [pair], name="second")
    steps = {"step1": {"split_size": 400}, "second": {"parallelism": 1, "split_size": "1Mi"}}
    result = job.run("in.txt", "out", steps=steps, split_size=100)
    assert len(result.parts) == 1 and result.counters["second.map.output_records"] == len(LINES)


def test_explain_says_why_the_step_is_not_fused(podreduce):
    Path("job.py").write_text(f"import podreduce as mr{TWO_STEPS}")
    Path("few.yaml").write_text("steps: {second: {parallelism: 4}}")
    shown = podreduce("explain job.py --spec few.yaml").out
    assert "2. second.map  (not fused: it has another parallelism or splitSize)" in shown
