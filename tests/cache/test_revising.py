"""Going on with mended code."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from podreduce.storage import Router
from tests.support.inline import names_in, run_inline

JOB = """
def numbers(path, line):
    yield "n", int(line)
def total(key, values):
    yield key, sum(valeus)
job = mr.Job(map=numbers, reduce=total)
"""
MENDED = JOB.replace("valeus", "values")
LENIENT = MENDED.replace("int(line)", "10 * int(line.strip('!'))")


def failed(folder, source=JOB, texts=("1", "2"), output=(), **fields):
    output = {"path": f"{folder}/out", **dict(output)}
    job = run_inline(source, texts, output, maxAttempts=1, parallelism=1, **fields)
    assert job.status.phase == "Failed"
    return job


def test_a_mended_reducer_keeps_every_map(root):
    job = failed(root).resume(MENDED)
    assert job.lines() == ["n\t3"]
    assert job.ran == ["plan", "plan", "reduce-0", "commit", "cleanup"]
    assert job.status.revision.message == (
        "Keeps the finished tasks: 2 of map. Runs reduce again, and all after it: total changed."
    )


def test_a_mended_map_starts_over(tmp_path):
    job = failed(tmp_path, MENDED, ["1", "2!"]).resume(LENIENT)
    assert job.lines() == ["n\t30"] and job.result().notes == []


@pytest.mark.parametrize("shape", ["map=numbers, reduce=total", "map=numbers"])
def test_keep_finished_keeps_the_old_maps_and_says_so(root, shape):
    old, new = (code.replace("map=numbers, reduce=total", shape) for code in (MENDED, LENIENT))
    job = failed(root, old, ["1", "2!"]).resume(new, keep_finished=True)
    assert job.lines() == (["n\t21"] if "reduce" in shape else ["n\t1", "n\t20"])
    assert "Two versions of the code ran: 1 of the tasks of map" in job.result().notes[0]


@pytest.mark.parametrize("ordering", ["partition_by=str", "sort_values_by=abs", "combine=total"])
def test_keep_finished_is_refused_if_the_order_may_differ(tmp_path, ordering):
    job = failed(tmp_path, MENDED, ["1", "2!"])
    job.resume(LENIENT.replace("reduce=total", f"reduce=total, {ordering}"), keep_finished=True)
    assert "the combiner or the schema may differ" in job.status.revision.message


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def (", "does not load"),
        (MENDED + "job = job.then()", "other steps"),
        ("job = mr.Job()", "other steps"),
    ],
)
def test_refused_code_leaves_the_job_as_it_was(tmp_path, source, cause):
    job = failed(tmp_path)
    moved = {"epoch", "retry_states", "first_attempts", "unused_attempts"}
    before = job.status.model_dump(exclude={"revision": True, "checkpoint": moved})
    verdict = job.resume(source).status.revision
    assert not verdict.accepted and cause in verdict.message
    assert job.status.model_dump(exclude={"revision": True, "checkpoint": moved}) == before
    assert "valeus" in job.resume().status.message
    assert job.resume(MENDED).lines() == ["n\t3"] and "map-0" not in job.ran


def test_keep_finished_keeps_no_task_whose_partitioner_may_have_read_the_change(tmp_path):
    (table := tmp_path / "table").write_text("a")
    by_table = f"reduce=total, reducers=8, partition_by=lambda key: open('{table}').read()"
    old, new = (code.replace("reduce=total", by_table) for code in (MENDED, LENIENT))
    job = failed(tmp_path, old, ["1", "2!"])
    table.write_text("b")
    assert len(job.resume(new, keep_finished=True).lines()) == 1


def test_stages_of_every_step_are_kept(tmp_path):
    def two_steps(last):
        return f"{MENDED}\ndef last(key, values): yield key, {last}\njob = job.then(reduce=last)"

    job = failed(tmp_path, two_steps("1 / 0")).resume(two_steps("2 / 0"))
    assert job.resume(two_steps("-sum(values)")).lines() == ["n\t-3"]
    assert job.ran == ["plan", "plan", "step2-reduce-0", "commit", "cleanup"]


def test_a_receipt_of_the_old_code_never_stands_in_for_a_lost_one(tmp_path):
    old = "job = mr.Job(lambda _, line: [(int(line), 1)], reduce=lambda k, v: [(k, 1 // k)])"
    job = failed(tmp_path, old, ["0", "1", "2"], reducers=5)
    assert job.status.reduces != "0/5"
    survive = job.execute

    def execute(assignment, uid):
        if assignment.kind == "commit" and job.ran.count("commit") == 1:
            receipts = Router().list(f"{job.scratch}/work/receipts")
            Router().delete([r.url for r in receipts if f".{assignment.epoch}." in r.url])
        return survive(assignment, uid)

    job.execute = execute
    assert sorted(job.resume(old.replace("1 // k", "'new'")).lines()) == [
        "0\tnew",
        "1\tnew",
        "2\tnew",
    ]
    assert job.ran.count("reduce-0") == 2


def test_the_old_codes_columns_are_forgotten(tmp_path):
    old = """
    def rows(path, line):
        mr.emit("log", None, {f"old{line}": 1})
        yield line, 1
    job = mr.Job(map=rows, reduce=lambda key, values: 1 / 0)
    """
    named = {"log": {"path": f"{tmp_path}/log", "format": "parquet"}}
    failed(tmp_path, old, namedOutputs=named).resume(
        old.replace("old", "new").replace("1 / 0", "[]")
    ).result()
    assert pq.read_table(tmp_path / "log").column_names == ["new1", "new2"]
    assert len(list((tmp_path / "log").iterdir())) == 3


def test_two_versions_do_not_spoil_the_cache(tmp_path):
    for name, text in {"a": "1", "b": "2!"}.items():
        (tmp_path / name).write_text(text)
    given, cache = [{"path": f"{tmp_path}/{name}"} for name in "ab"], {"path": f"{tmp_path}/cache"}
    failed(tmp_path, MENDED, given, cache=cache).resume(LENIENT, keep_finished=True).result()
    assert "2!" in failed(tmp_path, MENDED, given, {"overwrite": True}, cache=cache).status.message


def test_keep_finished_is_refused_for_another_aggregate(tmp_path):
    old = MENDED.replace("reduce=total", "reduce={'a': mr.agg.min(), 'b': mr.agg.max()}")
    new = LENIENT.replace("reduce=total", "reduce={'b': mr.agg.max(), 'a': mr.agg.min()}")
    verdict = failed(tmp_path, old, ["1", "2!"]).resume(new, keep_finished=True).status.revision
    assert not verdict.accepted and "the combine changed" in verdict.message


@pytest.mark.parametrize("keep_finished", [False, True])
def test_a_finished_task_whose_variable_has_changed(tmp_path, monkeypatch, keep_finished):
    source = "import os\n" + MENDED.replace(
        "int(line)", "int(line.strip(os.getenv('X'))) * len(os.getenv('X'))"
    )
    monkeypatch.setenv("X", "?")
    job = failed(tmp_path, source, ["1", "2!"])
    monkeypatch.setenv("X", "?!")
    if keep_finished:
        assert job.resume(source, keep_finished=True).lines() == ["n\t5"]
    else:
        assert job.resume().lines() == ["n\t6"]
        assert job.status.reuse == "Runs map again, and all after it: the variable X changed."


def test_installing_what_a_later_step_lacked_costs_no_finished_task(tmp_path, monkeypatch):
    source = MENDED.replace("    yield key,", "    import late\n    yield key,")
    job = failed(tmp_path, source)
    (tmp_path / "site/late-1.dist-info").mkdir(parents=True)
    for name in ("late.py", "late-1.dist-info/RECORD"):
        (tmp_path / "site" / name).touch()
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert job.resume().lines() == ["n\t3"] and "map-0" not in job.ran


def test_a_job_that_failed_in_its_plan_takes_code_too(tmp_path):
    assert failed(tmp_path, "def (").resume(MENDED).lines() == ["n\t3"]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, source in {"job.py": JOB, "mended.py": MENDED, "lenient.py": LENIENT}.items():
        Path(name).write_text(f"import podreduce as mr\n{source}")
    Path("a").write_text("1")
    Path("b").write_text("2!")


def test_a_local_run_is_resumed_by_its_path(podreduce, here):
    ran = podreduce("run job.py -i a -i b -o out --max-attempts 1 --parallelism 1")
    assert "podreduce resume ./out --code JOB" in ran.err
    assert "valeus" in podreduce("resume out --skip-bad-records 1").err

    Path("broken.py").write_text("def (")
    refused = podreduce("resume out --code broken.py")
    assert refused.status == 2 and "does not load" in refused.err
    assert "The new code was refused" in podreduce("status out").out

    Path("job.py").write_text(Path("mended.py").read_text())
    resumed = podreduce("resume out --code job.py")
    assert resumed.status == 0 and "Keeps the finished tasks: 2 of map" in resumed.err
    assert podreduce("cat out").out == "n\t1\n" and not Path("_podreduce").exists()
    assert "already succeeded" in podreduce("resume out").err


def test_a_local_map_only_run_keeps_its_finished_parts(podreduce, here):
    for name in ("mended.py", "lenient.py"):
        Path(name).write_text(Path(name).read_text().replace(", reduce=total", ""))
    podreduce("run mended.py -i a -i b -o out --max-attempts 1 --parallelism 1")
    assert names_in(Path("out").resolve()) == []
    assert podreduce("resume out --code lenient.py --keep-finished").status == 0
    assert podreduce("cat out").out == "n\t1\nn\t20\n"
    assert "Two versions" in json.loads(Path("out/_SUCCESS").read_text())["notes"][0]
