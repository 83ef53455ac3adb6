"""The programming model, through whole jobs."""

import gzip
import os
import random
import textwrap

import pytest

import podreduce as mr
from podreduce.errors import CodeError
from podreduce.io.inputs import sizing
from podreduce.storage import Router
from tests.support.inline import WORD_COUNT, InlineJob, job_spec, run_inline
from tests.support.wheels import wheel_of

LISTED = "def listed(key, values): yield key, list(values)\n"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_values_arrive_in_input_order(tmp_path, out):
    for name in ("b", "a"):
        (tmp_path / "in").mkdir(exist_ok=True)
        (tmp_path / "in" / name).write_text(f"{name}1\n{name}2\n")
    source = LISTED + "job = mr.Job(map=lambda path, line: [('k', line)], reduce=listed)"
    job = run_inline(source, ["z", {"path": str(tmp_path / "in")}, "y"], out, splitSize=3)
    assert job.lines()[0].replace(" ", "") == 'k\t["z","a1","a2","b1","b2","y"]'


def test_the_same_reducers_give_the_same_bytes_at_any_split_size(tmp_path):
    text = "\n".join(f"w{n % 7} w{n % 11}" for n in range(30))
    outputs = [
        run_inline(WORD_COUNT, [text], tmp_path / str(size), reducers=3, splitSize=size).parts()
        for size in (20, 70, 10_000)
    ]
    assert outputs[0] == outputs[1] == outputs[2]
    assert all(outputs[0])


def test_named_inputs_have_their_own_mappers_and_warn_of_unlike_keys(out):
    source = """
    job = mr.Job(
        map={"ids": lambda _, line: [(int(line), 1)], "names": lambda _, line: [(line, 10)]},
        reduce=sum,
    )
    """
    inputs = [{"name": "ids", "text": "42"}, {"name": "names", "text": "42"}]
    job = run_inline(source, inputs, out)
    assert job.lines() == ["42\t1", "42\t10"]
    assert "ids gives number; names gives str" in job.status.warnings[-1]
    assert job.result().warnings == job.status.warnings


def test_a_map_only_job_has_one_part_for_each_map(out):
    source = "job = mr.Job(map=lambda path, line: [(line.upper(), None)])"
    job = run_inline(source, ["b\na", "c"], out, reducers=5)
    assert job.parts() == [b"B\nA\n", b"C\n"]
    assert job.ran == ["plan", "map-0", "map-1", "commit", "cleanup"]


def test_steps_of_every_shape_follow_each_other(out):
    source = """
    job = (
        mr.Job(map=lambda path, line: [(word, 1) for word in line.split()])
        .then(reduce=sum, reducers=3)
        .then(map=lambda word, count: [(count, 1)])
        .then(reduce=sum, reducers=1)
    )
    """
    job = run_inline(source, ["a b a", "c d d"], out)
    assert job.parts() == [b"1\t2\n2\t2\n"]
    assert job.result().counters["step2.reduce.input_keys"] == 4


def test_partition_by_keeps_keys_together(out):
    source = """
    job = mr.Job(map=lambda _, line: [(tuple(line), None)], partition_by=lambda key: key[0])
    """
    text = "\n".join(first + second for first in "abcdef" for second in "uvwxyz")
    parts = run_inline(source, [text], out, reducers=4).parts()
    assert sum(map(bool, parts)) > 1
    assert all(sum(f'"{first}"'.encode() in part for part in parts) == 1 for first in "abcdef")


@pytest.mark.parametrize("shape", ["sorted", "skewed", "second step"])
def test_total_order_is_balanced(tmp_path, out, shape):
    draw = random.Random(1)
    numbers = list(range(40_000))
    if shape == "skewed":
        numbers = [int(draw.paretovariate(0.5) * 1000) for _ in numbers]
    (tmp_path / "in").write_text("".join(f"{number}\n" for number in numbers))
    source = "job = mr.Job(map=lambda _, line: [(int(line), None)]"
    source += ").then(total_order=True)" if shape == "second step" else ", total_order=True)"
    job = run_inline(source, [{"path": str(tmp_path / "in")}], out, reducers=4, splitSize="64Ki")
    assert list(map(int, job.lines())) == sorted(numbers)
    assert all(8_000 < part.count(b"\n") < 12_000 for part in job.parts())


def test_read_gets_whole_decompressed_files(tmp_path, out):
    (tmp_path / "in.gz").write_bytes(gzip.compress(b"b=2;a=1;c=3"))
    source = """
    def read(path, file):
        for field in file.read().decode().split(";"):
            yield field.split("=")
    job = mr.Job(read=read, map=lambda name, n: [(name, int(n))], total_order=True)
    """
    job = run_inline(source, [{"path": str(tmp_path / "in.gz")}], out, reducers=2, splitSize=2)
    assert job.lines() == ["a\t1", "b\t2", "c\t3"]


@pytest.mark.parametrize("steps", ["", ", reducers=1", ").then("])
def test_a_value_is_captured_when_yielded(out, steps):
    source = f"""
    def growing(path, line):
        seen = []
        for number in (1, 2):
            seen.append(number)
            yield "k", seen
    job = mr.Job(map=growing{steps})
    """
    lines = run_inline(source, ["x"], out).lines()
    assert [line.replace(" ", "") for line in lines] == ["k\t[1]", "k\t[1,2]"]


def test_empty_input_gives_empty_output(tmp_path, out):
    (tmp_path / "empty").touch()
    assert run_inline(WORD_COUNT, [{"path": str(tmp_path / "empty")}], out).parts() == [b""]


def test_params_and_side_files_reach_the_task(root):
    store = Router()
    store.put(f"{root}/side/words.txt", b"file")
    store.put(f"{root}/side/tables/deep/more.txt", b"folder")
    source = """
    FOUND = [open(path).read() for path in ("words.txt", "tables/deep/more.txt")]
    job = mr.Job(map=lambda _, line: [(mr.params["name"], " ".join(FOUND))])
    """
    files = [f"{root}/side/words.txt", f"{root}/side/tables"]
    spec = job_spec(source, ["x"], f"{root}/out", params={"name": "$(A)"}, code={"files": files})
    job = InlineJob(spec)
    job.run(until="map")
    store.put(f"{root}/side/words.txt", b"changed after the plan")
    assert job.run().lines() == ["$(A)\tfile folder"]


def test_requirements_are_installed_once(tmp_path, out, monkeypatch):
    file, content = wheel_of("podreduce_test_answer", "ANSWER = 42")
    wheel = tmp_path / file
    wheel.write_bytes(content)
    source = """
    import sys
    from podreduce_test_answer import ANSWER
    del sys.modules["podreduce_test_answer"]
    job = mr.Job(map=lambda _, line: [(line, ANSWER)])
    """
    for name in ("PATH", "PYTHONPATH"):
        monkeypatch.setenv(name, os.getenv(name, ""))  # to be put back
    lines = ["--no-index", f"--find-links {tmp_path}", "podreduce-test-answer"]
    job = InlineJob(job_spec(source, ["x"], out, code={"requirements": lines}))
    job.run(until="map")
    wheel.unlink()
    assert job.run().lines() == ["x\t42"]


def test_built_in_counters(out):
    counters = run_inline(WORD_COUNT, ["a b a\nb"], out).result().counters
    shuffled = counters["map.output_bytes"]
    assert counters == {
        "lines": 2,
        "map.input_records": 2,
        "map.input_bytes": 7,
        "map.output_records": 4,
        "map.shuffled_records": 2,
        "map.output_bytes": shuffled,
        "map.spills": 0,
        "map.skipped": 0,
        "reduce.input_bytes": shuffled,
        "reduce.input_records": 2,
        "reduce.input_keys": 2,
        "reduce.output_records": 2,
        "reduce.output_bytes": 8,
        "reduce.spills": 0,
        "reduce.skipped": 0,
    }


def test_a_reducer_reads_no_empty_partition(s3):
    def reduce_requests(text):
        job = run_inline(WORD_COUNT, ["a", text, text], f"{s3}/out{text}")
        return job.result().counters["reduce.store_requests"]

    assert reduce_requests("b") == reduce_requests("") + 2


@pytest.mark.parametrize(
    ("total", "parallelism", "maps", "reducers"),
    [
        (1000, 8, 1, 1),
        (200 << 20, 2, 2, 7),
        (1 << 30, 8, 8, 8),
        (1 << 40, 100, 4100, 4096),
        (40 << 40, 4096, 163_840, 5000),
    ],
)
def test_default_sizes(total, parallelism, maps, reducers):
    assert -(-total // sizing.default_split_size(total, parallelism)) == maps
    assert sizing.default_reducers(total, maps) == reducers


@pytest.mark.parametrize("skips", [0, 1])
def test_a_second_pass_over_values_fails_the_job_at_its_line(out, skips):
    source = """
    def mean(key, values):
        total = sum(values)
        yield key, total / max(1, sum(1 for _ in values))
    job = mr.Job(map=lambda path, line: [(line, 1)], reduce=mean)
    """
    job = run_inline(source, ["a\nb\nc\nd"], out, reducers=2, skipBadRecords=skips)
    assert job.status.reason == "CodeError"
    assert all(words in job.status.message for words in ("line 4", "job.py:5", "list(values)"))


def test_so_does_one_over_the_records_of_a_task():
    job = mr.Job(map=mr.per_task(lambda records: [(len([*records]), len([*records]))]))
    with pytest.raises(CodeError, match="only once"):
        job.test([("a", "b")])


@pytest.mark.parametrize(
    ("value", "total"),
    [
        ("Counter({line: 1, 'c': -1})", '{"a":2,"c":-3,"b":1}'),
        ("[line]", '["a","b","a"]'),
        ("line", "aba"),
        ("np.array([1, 2])", "[3,6]"),
        ("np.float32(0.5)", "1.5"),
    ],
)
@pytest.mark.parametrize("split", [2, 100])
def test_sum_adds_anything_that_has_a_plus(out, value, total, split):
    source = f"""
    from collections import Counter
    import numpy as np
    job = mr.Job(map=lambda path, line: [("all", {value})], reduce=sum)
    """
    assert run_inline(source, ["a\nb\na"], out, splitSize=split).lines() == [f"all\t{total}"]


@pytest.mark.parametrize("format", ["text", "jsonl", "pairs", "parquet"])
def test_numpy_scalars_are_numbers_and_strings(tmp_path, format):
    def parts(name, pairs):
        source = f"import numpy as np\njob = mr.Job(map=lambda p, l: {pairs}, reduce=max)"
        return run_inline(source, ["x"], {"path": str(tmp_path / name), "format": format}).parts()

    numpys = "[(np.int64(1), np.True_), (1, False), (np.uint8(2), np.False_)]"
    assert parts("a", numpys) == parts("b", "[(1, True), (2, False)]")
    assert parts("c", "[(np.str_('k'), np.float32(0.5))]") == parts("d", "[('k', 0.5)]")


@pytest.mark.parametrize("first", ["", "mr.Job(map=lambda p, l: [(p, l)]).then"])
def test_the_split_size_moves_no_boundary_of_a_total_order(tmp_path, first):
    source = f"""
    job = {first or "mr.Job"}(map=lambda p, l: [(int(l) * 7919 % 10007, 1)], total_order=True)
    """
    text = "\n".join(map(str, range(30_000)))
    small, large = (
        run_inline(source, [text], tmp_path / str(size), reducers=3, splitSize=size).parts()
        for size in (20_000, 1_000_000)
    )
    assert small == large
    assert max(map(len, small)) < 1.2 * min(map(len, small))


def test_job_test_shows_the_order_in_which_a_later_step_gets_its_values(out):
    source = """
    first = mr.Job(map=lambda path, line: [(word, 1) for word in line.split()], reduce=sum)
    job = first.then(map=lambda word, n: [("all", word)], reduce=sum)
    """
    exec("import podreduce as mr" + textwrap.dedent(source), names := {})
    [(_, words)] = names["job"].test([("a", "a b c d e f g")], reducers=3)
    assert words != "abcdefg"
    assert run_inline(source, ["a b c d e f g"], out, reducers=3).lines() == [f"all\t{words}"]
