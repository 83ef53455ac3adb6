"""Which steps share tasks, and how many tasks each gets."""

from pathlib import Path

import pytest

from podreduce.cache.restoring import receipts_of
from podreduce.io.inputs import sizing
from podreduce.job import side_inputs
from podreduce.planner import idle_slots, sealing, stage_planner
from tests.support.inline import WORD_COUNT, InlineJob, job_spec, names_in, run_inline

TEXTS = ["b a b", "c b a"]
MANY = ["\n".join(f"w{n}" for n in range(2000))]
SAME = "lambda key, value: [(key, value)]"
GPU = {"resources": {"limits": {"nvidia.com/gpu": 1}}}
SPLIT = {"splitSize": "1Mi"}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def waves(job):
    """The tasks that map or reduce, one name for each stage."""
    job.result()
    return [task[:-2] for task in job.ran if task.endswith("-0")]


@pytest.mark.parametrize(
    ("rest", "stages"),
    [
        (f".then(map={SAME}).then(map={SAME})", "map reduce"),
        (f".then(reduce=sum).then(map={SAME}, reduce=sum)", "map reduce step2-reduce step3-reduce"),
        (".then(map=mr.tables(lambda path, table: table))", "map reduce step2-map"),
        (".then(total_order=True, reducers=2)", "map reduce step2-map step2-reduce"),
        (".then(total_order=True)", "map reduce step2-reduce"),
        (f".then(map={SAME}, side={{'s': job}})", "map reduce step2-map"),
    ],
)
def test_what_is_fused(tmp_path, rest, stages):
    job = run_inline(f"{WORD_COUNT}job = job{rest}", TEXTS, tmp_path / "out")
    assert (waves(job), job.lines()) == (stages.split(), ["a\t2", "b\t3", "c\t1"])


@pytest.mark.parametrize(
    ("spec", "stages"),
    [
        ({}, "map reduce"),
        ({"steps": {"embed": GPU}}, "map reduce embed-map step3-map"),
        ({"steps": {"embed": {"nodeSelector": {"a": "b"}}}}, "map reduce embed-map step3-map"),
        ({"steps": {"embed": GPU, "step3": GPU}}, "map reduce embed-map"),
        ({"steps": {"embed": {}}}, "map reduce"),
        ({"steps": {"embed": {"parallelism": 1}}}, "map reduce embed-map step3-map"),
        ({"steps": {"embed": SPLIT, "step3": SPLIT}}, "map reduce embed-map"),
        ({"map": GPU}, "map reduce embed-map"),
    ],
)
def test_other_resources_keep_steps_apart(tmp_path, spec, stages):
    source = f"{WORD_COUNT}job = job.then(map={SAME}, name='embed').then(map={SAME}).then()"
    job = run_inline(source, TEXTS, tmp_path / "out", **spec)
    assert waves(job) == stages.split()
    counters = job.result().counters
    assert counters["embed.map.input_records"] == counters["step4.map.output_records"] == 3


def test_a_map_after_few_reducers_gets_tasks_of_its_own(tmp_path):
    source = f"{WORD_COUNT}job = job.then(map={SAME})"
    whole = run_inline(source, MANY, tmp_path / "whole")
    cut = run_inline(source, MANY, tmp_path / "cut", splitSize=3000)
    assert "step2-map-0" not in whole.ran and "step2-map-3" in cut.ran
    assert cut.lines() == whole.lines()


def test_small_results_are_packed_into_one_task(tmp_path):
    source = f"job = mr.Job(map=lambda p, line: [(line, 1)]).then(map={SAME}, name='embed')"
    job = run_inline(source, list("abcdef"), tmp_path / "out", steps={"embed": GPU})
    assert "map-5" in job.ran and "embed-map-1" not in job.ran
    assert job.lines() == [f"{letter}\t1" for letter in "abcdef"]


@pytest.mark.parametrize("spec", [{}, {"splitSize": 3000}, {"steps": {"step2": GPU}}])
def test_a_job_that_chooses_its_reducers_keeps_its_parts(tmp_path, spec):
    source = WORD_COUNT + "job = job.then(map=mr.per_task(lambda pairs: [(len(list(pairs)), 0)]))"
    sized = run_inline(source, MANY, tmp_path / "sized", reducers=1, **spec)
    source = f"{WORD_COUNT}job = job.then(map={SAME})"
    plain = run_inline(WORD_COUNT, MANY, tmp_path / "plain", reducers=3)
    assert sized.lines() == ["2000\t0"]
    assert run_inline(source, MANY, tmp_path / "out", reducers=3, **spec).parts() == plain.parts()


GROWING = """
def grow(path, line):
    return [((line, n), "x" * 1000) for n in range(700)]
job = mr.Job(map=grow, reduce=max, sort_values_by=len).then(
    map=lambda key, text: [(key[1] % 50, key)], reduce=lambda key, values: [(key, list(values))]
).then(map=lambda key, values: [(0, (key, values[0]))], reduce=lambda _, values: values, reducers=1)
"""


def test_reducers_follow_what_they_read_and_no_setting_changes_their_order(tmp_path):
    settings = [{}, {"splitSize": "300Ki", "parallelism": 8}, {"steps": {"step2": GPU}}]
    jobs = [
        run_inline(GROWING, ["a\nb\nc"], tmp_path / str(n), **s) for n, s in enumerate(settings)
    ]
    assert jobs[0].parts() == jobs[1].parts() == jobs[2].parts()
    assert "step2-reduce-1" not in jobs[0].ran  # its partitions are small, so they share a task
    keys = [int(line.split()[0]) for line in jobs[0].lines()]
    assert sorted(keys) == list(range(50)) != keys


def test_a_fused_step_has_its_own_messages_and_skips(tmp_path):
    source = f"{WORD_COUNT}job = job.then(map=mr.batched(lambda k, v: [(1 // (v[0] - 2), 0)], 1))"
    failed = run_inline(source, TEXTS, tmp_path / "a", maxAttempts=1)
    assert failed.status.message.startswith("reduce-0 failed: In step2.map: ZeroDivisionError")
    assert failed.status.message.endswith("at the output of reduce-0, pair 1: ('a', 2)")
    result = run_inline(source, TEXTS, tmp_path / "b", skipBadRecords=1).result()
    assert (result.counters["step2.map.skipped"], result.counters["reduce.skipped"]) == (1, 0)
    assert result.skipped[0].startswith("a record of step2.map, at the output of reduce-0, pair 1")


def test_a_record_that_crashes_a_fused_step_is_skipped(podreduce):
    Path("in.txt").write_text("a\nb\nc\n")
    Path("job.py").write_text(
        "import os, podreduce as mr\n"
        "def risky(keys, values):\n"
        "    return os.abort() if 'b' in keys else zip(keys, values)\n"
        "job = mr.Job(map=lambda path, line: [(line, 1)]).then(map=mr.batched(risky, 2))"
    )
    assert podreduce("run job.py -i in.txt -o out --skip-bad-records 1").status == 0
    assert podreduce("cat out").out == "a\t1\nc\t1\n"


def test_results_go_once_no_later_stage_needs_them(tmp_path):
    source = (
        WORD_COUNT + "job = job.then(reduce=sum).then(reduce=sum).then(reduce=sum, side={'s': job})"
    )
    job = InlineJob(job_spec(source, TEXTS, tmp_path / "out"))
    job.run(until="commit")
    kept = {name.split("/")[1] for name in names_in(f"{job.scratch}/work/data")}
    assert kept == {"pairs-0", "shuffle-3-0"}
    assert job.run().lines() == ["a\t2", "b\t3", "c\t1"]


def test_the_most_steps_run_in_one_task(tmp_path):
    source = "job = mr.Job(map=lambda path, line: [(line, 0)])\nfor _ in range(255):\n"
    job = run_inline(
        source + "    job = job.then(map=lambda k, n: [(k, n + 1)])", ["a"], tmp_path / "o"
    )
    assert (waves(job), job.lines()) == (["map"], ["a\t255"])


def test_tables_keep_their_types_in_an_output_that_a_later_step_reads_too(tmp_path):
    import pyarrow.parquet as pq

    source = """
    import pyarrow as pa
    small = mr.Job(map=mr.tables(lambda path, table: pa.table({"n": pa.array([1], pa.int8())})))
    job = small.then(reduce=lambda key, rows: [(key, len(list(rows)))]).also(small=small)
    """
    named = {"small": {"path": f"{tmp_path}/small", "format": "parquet"}}
    inputs = [{"text": '{"a": 1}', "format": "jsonl"}]
    run_inline(source, inputs, tmp_path / "out", namedOutputs=named).result()
    assert str(pq.read_table(tmp_path / "small").schema.field("n").type) == "int8"


@pytest.mark.parametrize(
    ("rest", "spec", "message"),
    [
        (".then(name='embed')", {"steps": {"embd": {}}}, "'embd', but no step has that name"),
        (".then(map=lambda key: [], name='late')", {}, "late's map is called with (key, value)"),
        (".also(stats=job)", {}, "also(stats=...), but no output of that name"),
        (".then(side={'s': mr.Job(map={'users': None})})", {}, "no input has that name"),
    ],
)
def test_the_plan_names_a_mistake(tmp_path, rest, spec, message):
    job = run_inline(f"{WORD_COUNT}job = job{rest}", TEXTS, tmp_path / "out", **spec)
    assert job.ran == ["plan"] and message in job.status.message


def test_a_side_input_past_its_limit_is_refused_before_any_task_holds_it(tmp_path, monkeypatch):
    monkeypatch.setattr(side_inputs, "MAX_SIDE_PAIRS", 2)
    job = run_inline(WORD_COUNT + "job = job.then(side={'big': job})", TEXTS, tmp_path / "out")
    assert job.ran[-1] == "seal" and "The side input 'big' has 3 pairs" in job.status.message


def test_a_task_that_runs_long_beside_idle_slots_gets_advice(tmp_path, monkeypatch):
    monkeypatch.setattr(idle_slots, "LONG_SECONDS", 0)
    (warning,) = run_inline(WORD_COUNT, TEXTS, tmp_path / "out").result().warnings
    assert warning.startswith("reduce was slow, and ran in only one task") and "reducers" in warning


def test_the_advice_names_the_steps_own_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(idle_slots, "LONG_SECONDS", -1)
    steps = {"step1": SPLIT | {"parallelism": 9}}
    (warning,) = run_inline("job = mr.Job()", ["a"], tmp_path / "o", steps=steps).result().warnings
    assert "parallelism is 9. Set a smaller spec.steps.step1.splitSize" in warning


def test_a_function_that_backups_can_share_gets_no_advice(tmp_path, monkeypatch):
    def as_shared(workdir, manifest):
        for receipt in receipts_of(workdir, manifest):
            receipt.counters.shared.add("reduce")
            yield receipt

    monkeypatch.setattr(idle_slots, "LONG_SECONDS", 0)
    monkeypatch.setattr(sealing, "receipts_of", as_shared)
    assert not run_inline(WORD_COUNT, TEXTS, tmp_path / "out").result().warnings


def test_explain_shows_steps_and_fusion_and_reads_no_input(podreduce):
    source = (
        f"{WORD_COUNT}job = job.then(map={SAME}, name='embed').then(reduce=sum, side={{'s': job}})"
    )
    Path("job.py").write_text(f"import podreduce as mr{source}")
    Path("gpu.yaml").write_text("steps: {embed: {nodeSelector: {gpu: 'yes'}}}")
    assert podreduce("explain job.py -i no/such/file --spec gpu.yaml").out.splitlines()[:-1] == [
        "Steps:",
        "  step1  reads the inputs; shuffles",
        "  embed  reads step1",
        "  step3  reads embed; side input step1; shuffles; writes the output",
        "Stages, each a wave of tasks:",
        "  1. step1.map",
        "  2. step1.reduce",
        "  3. embed.map + step3.map  (not fused: it has other resources)",
        "  4. step3.reduce",
    ]


def test_cached_maps_are_not_reused_once_a_later_total_order_needs_their_sample(tmp_path):
    source = "job = mr.Job(map=lambda path, line: [(line[:9], 1)]).then(total_order=True)"
    (folder := tmp_path / "in").mkdir()
    for name, lines in (("a", 3), ("b", 3000)):
        (folder / name).write_text("".join(f"{name}{n:08}{'.' * 500}\n" for n in range(lines)))
        output, cache = {"path": f"{tmp_path}/{name}"}, {"path": f"{tmp_path}/cache"}
        job = run_inline(source, [{"path": str(folder)}], output, cache=cache)
    assert len(job.parts()) == 2 and job.lines() == sorted(job.lines()) and len(job.lines()) == 3003


def test_the_counters_of_many_steps_leave_room_for_the_users(tmp_path):
    source = WORD_COUNT + "for _ in range(30):\n    job = job.then()"
    assert run_inline(source, TEXTS, tmp_path / "out").status.counters["lines"] == 2


def test_the_cache_does_not_change_the_order_of_a_later_steps_values(tmp_path):
    source = """
    first = lambda key, values: [(key, next(values))]
    job = mr.Job(map=lambda path, line: [(int(line[:9]), 0)], reduce=first)
    job = job.then(map=lambda key, _: [(key % 3, key)], reduce=first)
    """
    (folder := tmp_path / "in").mkdir()
    inputs, cache = [{"path": str(folder)}], {"path": f"{tmp_path}/cache"}
    for start in (0, 900):
        lines = (f"{n:09}{'.' * 990}\n" for n in range(start, start + 900))
        (folder / str(start)).write_text("".join(lines))
        cached = run_inline(source, inputs, tmp_path / f"cached{start}", cache=cache)
    assert cached.lines() == run_inline(source, inputs, tmp_path / "plain").lines()


def test_a_later_steps_tables_come_with_the_name_of_the_step_before(tmp_path):
    source = """
    job = mr.Job(map=lambda path, line: [(None, {"a": line})], name="rows")
    job = job.then(map=mr.tables(lambda path, table: [(path, len(table))]), reduce=sum)
    assert job.test([("a", "b")]) == [("rows", 1)]
    """
    assert run_inline(source, MANY, tmp_path / "out", splitSize=3000).lines() == ["rows\t2000"]


EMITTING = """
def total(word, counts):
    mr.emit("seen", word, 0)
    yield word, sum(counts)
job = mr.Job(map=lambda path, line: [(line, 1)], reduce=total)
"""
STREAMING = {"mapper": "cat", "reducer": 'sh -c "echo $mapreduce_task_partition; cat"'}


def files_in(*folders):
    return {
        (at, path.name): path.read_bytes()
        for at, folder in enumerate(folders)
        for path in Path(folder).glob("part-*")
    }


@pytest.fixture
def five_reducers(monkeypatch):
    monkeypatch.setattr(sizing, "default_reducers", lambda total, maps: 5)


@pytest.mark.parametrize("code", [{}, {"python": None, "streaming": STREAMING}])
def test_small_partitions_share_a_task_and_keep_their_parts(tmp_path, five_reducers, code):
    def run(name, **spec):
        seen = {} if code else {"seen": {"path": f"{tmp_path}/{name}-seen"}}
        job = run_inline(EMITTING, MANY, tmp_path / name, namedOutputs=seen, code=code, **spec)
        assert len(job.parts()) == 5
        return sum(task.startswith("reduce") for task in job.ran), files_in(name, f"{name}-seen")

    (few, packed), (many, chosen) = run("packed"), run("chosen", reducers=5)
    assert (few, many) == (2, 5) and packed == chosen and len(packed) == (5 if code else 10)


def test_large_or_cached_partitions_keep_a_task_each(tmp_path, five_reducers, monkeypatch):
    cached = run_inline(WORD_COUNT, MANY, tmp_path / "a", cache={"path": f"{tmp_path}/cache"})
    monkeypatch.setattr(stage_planner, "_SMALL_SHARE", 100)
    large = run_inline(WORD_COUNT, MANY, tmp_path / "b")
    assert "reduce-4" in cached.ran and "reduce-4" in large.ran


def test_a_task_of_several_parts_runs_again_to_widen_one(tmp_path, five_reducers):
    import pyarrow.parquet as pq

    source = """
    row = lambda word, _: [(None, {"word": word} | ({"late": 1} if word == "w7" else {}))]
    job = mr.Job(map=lambda path, line: [(line, 1)], reduce=row)
    """
    job = run_inline(source, MANY, {"path": f"{tmp_path}/out", "format": "parquet"})
    tables = [pq.read_table(part) for part in job.result().parts]
    assert [table.column_names for table in tables] == [["word", "late"]] * 5
    assert sum(map(len, tables)) == 2000
