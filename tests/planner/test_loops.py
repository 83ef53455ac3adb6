"""`job.repeat`."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest

import podreduce as mr
from podreduce.errors import JobError
from podreduce.planner.explain import explanation
from podreduce.planner.settings import Settings
from podreduce.spec.limits import REMEMBERED_ROUNDS
from tests.support.inline import InlineJob, job_spec, run_inline

HALVING = """
def halve(key, number):
    mr.count("halved", number > 1)
    yield key, max(1, number // 2)
start = mr.Job(map=lambda path, line: [(line, int(line))])
job = start.repeat(lambda job: job.then(halve, reduce=sum, name="halve"), {}, name="loop")
"""
UNTIL = 'until_zero="halved", at_most={}'


def halving(tmp_path, end, **fields):
    return InlineJob(job_spec(HALVING.format(end), ["64", "5"], tmp_path / "out", **fields))


def rounds_run(job):
    return job.ran.count("halve-map-0")


@pytest.mark.parametrize(
    ("end", "rounds", "lines"),
    [("times=3", 3, ["5\t1", "64\t8"]), (UNTIL.format(7), 7, ["5\t1", "64\t1"])],
)
def test_a_loop_ends_when_it_should(tmp_path, end, rounds, lines):
    job = halving(tmp_path, end).run()
    assert (
        job.lines() == lines and job.result().counters["loop.rounds"] == rounds_run(job) == rounds
    )
    assert len(job.ran) == 3 + 4 * rounds + 1 + 3  # a round has four pods
    scope = {"mr": mr}
    exec(HALVING.format(end), scope)
    tested = scope["job"].test([("", "64"), ("", "5")])
    assert [f"{key}\t{value}" for key, value in tested] == lines
    assert tested.counters["halved"] == job.result().counters["halved"]


def test_a_resume_gives_a_loop_that_has_not_converged_as_many_rounds_again(tmp_path):
    job = halving(tmp_path, UNTIL.format(3)).run()
    assert (job.status.reason, job.status.round) == ("NotConverged", 3)
    assert "3 rounds: the last one still raised the counter 'halved' by 1" in job.status.message
    assert (job.resume().status.reason, job.status.round, rounds_run(job)) == ("NotConverged", 6, 3)
    assert job.resume().lines() == ["5\t1", "64\t1"] and rounds_run(job) == 1
    assert job.status.round is None and job.result().counters["halved"] == 8


@pytest.mark.parametrize(
    ("edit", "rounds", "last"),
    [
        ((UNTIL.format(4), UNTIL.format(50)), 3, 1),
        ((UNTIL.format(4), "times=2"), 2, 16),
        (("// 2", "// 4"), 4, 1),
    ],
)
def test_mended_code_keeps_the_rounds_that_it_would_have_run(tmp_path, edit, rounds, last):
    source = HALVING.format(UNTIL.format(4))
    job = run_inline(source, ["64"], tmp_path / "out").resume(source.replace(*edit))
    assert job.lines() == [f"64\t{last}"] and rounds_run(job) == rounds


def test_a_failure_names_its_round_and_a_resume_goes_on_from_there(tmp_path):
    source = HALVING.format("times=5").replace(
        "    mr.count",
        f"    assert number != 16 or os.path.exists('{tmp_path}/fixed')\n    mr.count",
    )
    job = run_inline(f"import os\n{source}", ["64"], tmp_path / "out", maxAttempts=1)
    assert job.status.message.startswith("halve-map-0 failed in round 3: AssertionError")
    (tmp_path / "fixed").touch()
    assert job.resume().lines() == ["64\t2"] and rounds_run(job) == 3


@pytest.mark.parametrize("rounds", [40, pytest.param(60, marks=pytest.mark.repeat)])
def test_nothing_grows_with_the_rounds(tmp_path, rounds):
    job, sizes = halving(tmp_path, f"times={rounds}"), {}
    survive = job.execute

    def execute(assignment, uid):
        if assignment.task == "halve-reduce-0":
            paths = list(Path(job.scratch).rglob("*"))
            size = sum(path.stat().st_size for path in paths if path.is_file())
            sizes[assignment.round] = len(paths), size, len(job.status.model_dump_json())
        record = Path(job.scratch, "history", f"{uid}.json")
        record.parent.mkdir(parents=True, exist_ok=True)
        record.touch()
        return survive(assignment, uid)

    job.execute = execute
    job.run()
    early, late = sizes[3 * REMEMBERED_ROUNDS], sizes[rounds]
    assert early[0] == late[0] and late[1] < 1.02 * early[1] and late[2] < early[2] + 20


@pytest.mark.parametrize(("lost", "rounds"), [("shuffle-*", 3), ("pairs-*", 5)])
def test_a_loss_costs_its_round_unless_the_round_before_is_lost_too(tmp_path, lost, rounds):
    job = halving(tmp_path, "times=5")
    while job.run(until="reduce").round < 3:
        job._run(job.run(until="reduce"))
    for path in Path(job.scratch).glob("work/data/*/shuffle-*/*"):
        path.unlink()
    for path in Path(job.scratch).glob(f"work/data/*/{lost}/*"):
        path.unlink()
    job.ran = []
    assert job.run().lines() == ["5\t1", "64\t2"] and job.result().counters["halved"] == 7
    assert job.ran.count("halve-reduce-0") == rounds + 1


def test_a_job_that_the_body_only_uses_is_computed_once(tmp_path):
    source = """
def step(key, line):
    mr.count("steps")
    yield "by", int(line)
def body(job):
    by = mr.Job(map=step)
    return job.then(lambda key, n: [(key, n + mr.side["s"]["by"])], side={"s": by})
job = mr.Job(map=lambda *_: [("n", 0)]).repeat(lambda job: job.repeat(body, 2), 3)
"""
    job = run_inline(source, ["5"], tmp_path / "out")
    assert job.lines() == ["n\t30"] and job.result().counters["steps"] == 1


def test_rounds_emit_in_order_and_parquet_columns_may_widen(tmp_path):
    source = """
def grow(key, n):
    mr.emit("log", None, {"n": n} | ({"late": 1} if n > 11 else {}))
    yield key, n + 1
job = mr.Job(map=lambda *_: [(None, 0)]).repeat(lambda job: job.then(grow), 14)
"""
    log = {"path": str(tmp_path / "log"), "format": "parquet"}
    assert run_inline(source, ["x"], tmp_path / "out", namedOutputs={"log": log}).lines() == [
        "null\t14"
    ]
    rows = [
        row
        for part in sorted((tmp_path / "log").glob("p*"))
        for row in pq.read_table(part).to_pylist()
    ]
    assert rows == [{"n": n, "late": 1 if n > 11 else None} for n in range(14)]


def test_a_counter_with_a_typo_gets_a_warning(tmp_path):
    (warning,) = halving(tmp_path, 'until_zero="havled", at_most=9').run().result().warnings
    assert "never counted 'havled'. It counted 'halved'" in warning


def same(job):
    return job.then(lambda *pair: [pair])


def test_job_test_fails_if_the_loop_does_not_converge():
    def body(job):
        return job.then(lambda *pair: [pair, mr.count("moved")][:1])

    with pytest.raises(JobError, match="has not converged in 2 rounds"):
        mr.Job().repeat(body, until_zero="moved", at_most=2).test([(1, 1)])


def leaked():
    kept = []
    mr.Job().repeat(lambda job: kept.append(same(job)) or kept[0], 2)
    return kept[0]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: mr.Job().repeat(same), "either times=N"),
        (lambda: mr.Job().repeat(same, until_zero="moved"), "and at_most=N"),
        (lambda: mr.Job().repeat(same, until_zero="b.map.output_records", at_most=2), "mr.count"),
        (lambda: mr.Job().repeat(same, 10**7), "from 0 to 1,000,000"),
        (lambda: mr.Job().repeat(lambda job: None, 2), "must return a job, not None"),
        (lambda: mr.Job().repeat(lambda job: mr.Job(), 2), "builds on the one it is given"),
        (lambda: mr.Job().repeat(lambda job: same(job).also(x=job), 2), "with mr.emit"),
        (lambda: same(leaked()), "only inside that loop"),
        (lambda: leaked().test([]), "only inside that loop"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()


def test_explain_shows_loops_and_joins():
    first = mr.Job(reduce=sum, name="first")
    job = first.repeat(lambda job: first.join(job, name="look").then(reduce=max), 3, name="loop")
    assert list(explanation(job.steps, {}, None, Settings(1, {})))[2:10] == [
        "  loop   reads first; repeats 3 times",
        "  look   reads first; joins loop; in the loop loop",
        "  step4  reads look; in the loop loop; shuffles; writes the output",
        "Stages, each a wave of tasks:",
        "  1. first.map",
        "  2. first.reduce",
        "  3. look.map + step4.map  (in each round; not fused: a loop begins or ends before it)",
        "  4. step4.reduce  (in each round)",
    ]
