"""The kinds of map that get several records: the same in `job.test` and in a job."""

import asyncio
import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import podreduce as mr
from tests.support.inline import run_inline

RECORDS = [("f", str(number)) for number in range(10)]
KINDS = {
    "batched": "mr.batched(many, 4)",
    "concurrent": "mr.concurrent(one, 3)",
    "async": "mr.concurrent(one_later, 3)",
    "concurrent batches": "mr.concurrent(mr.batched(many, 4), 2)",
}
NUMBERS = """
import asyncio, os

def one(path, line):
    mr.count("seen")
    mr.emit("side", None, line)
    if line == "crash":
        os.abort()
    return [(int(line), 1)]

def many(paths, lines):
    return [pair for line in lines for pair in one(None, line)]

async def one_later(path, line):
    await asyncio.sleep(0)
    return one(path, line)

job = mr.Job(map={})
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_numbers(podreduce, kind, lines, options=""):
    Path("job.py").write_text("import podreduce as mr\n" + NUMBERS.format(KINDS[kind]))
    Path("in").write_text("\n".join(lines))
    return podreduce(f"run job.py -i in -o out --named-output side side --max-attempts 1 {options}")


def test_the_last_short_batch_is_kept():
    found = mr.Job(map=mr.batched(lambda keys, lines: [("".join(lines), keys)], 4)).test(RECORDS)
    assert found == [("0123", ["f"] * 4), ("4567", ["f"] * 4), ("89", ["f"] * 2)]


def test_a_batch_spans_files_and_counters_count_records(tmp_path):
    for name in "abc":
        Path(name).write_text("1\n2\n3\n")
    source = "job = mr.Job(mr.batched(lambda ps, _: [(''.join(p[-1] for p in ps), None)], 4))"
    job = run_inline(source, [{"path": f"{tmp_path}/?"}], tmp_path / "out")
    assert job.lines() == ["aaab", "bbcc", "c"]
    assert job.result().counters["map.input_records"] == 9


def test_per_task_opens_first_and_closes_last(tmp_path):
    source = """
    def framed(records):
        yield "open", None
        yield from ((line, None) for path, line in records)
        yield "close", None
    job = mr.Job(mr.per_task(framed)).then(mr.batched(lambda k, v: [(" ".join(k), None)], 9))
    """
    assert run_inline(source, ["a\nb", "c"], tmp_path / "out").lines() == [
        "open a b close",
        "open c close",
    ]


def test_calls_overlap_up_to_their_number_and_pairs_keep_their_order():
    together, running, most = threading.Barrier(5, timeout=60), set(), []

    def call(path, line):
        running.add(line)
        together.wait()
        most.append(len(running))
        together.wait()
        running.remove(line)
        yield line, None

    assert mr.Job(map=mr.concurrent(call, 5)).test(RECORDS) == [(v, None) for _, v in RECORDS]
    assert max(most) == 5


def test_async_calls_share_one_event_loop():
    loops, together = set(), asyncio.Barrier(2)

    async def call(path, line):
        loops.add(asyncio.get_running_loop())
        await together.wait()
        yield line, None

    assert mr.Job(map=mr.concurrent(call, 2)).test(RECORDS) == [(v, None) for _, v in RECORDS]
    assert len(loops) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_failure_names_its_records(podreduce, kind):
    status, _, err = run_numbers(podreduce, kind, [*"01234", "five", *"6789"])
    where = "the batch from in, line 5 to in, line 8" if "batch" in kind else "at in, line 6"
    assert status == 1 and where in err and "ValueError" in err and "job.py:" in err


@pytest.mark.parametrize("bad", ["five", "crash"])
@pytest.mark.parametrize("kind", KINDS)
def test_only_the_bad_records_are_skipped_with_all_that_they_did(podreduce, kind, bad):
    ran = run_numbers(podreduce, kind, [*"01234", bad, *"678", bad], "--skip-bad-records 2")
    assert ran.status == 0, ran.err
    assert podreduce("cat out").out == "".join(f"{n}\t1\n" for n in "01234678")
    assert podreduce("cat side").out == "".join(f"null\t{n}\n" for n in "01234678")
    summary = json.loads(Path("out/_SUCCESS").read_text())
    assert [skip.partition(":")[0][:11].strip() for skip in summary["skipped"]] == [
        "in, line 6",
        "in, line 10",
    ]
    assert (summary["counters"]["seen"], summary["counters"]["map.input_records"]) == (8, 10)


@pytest.mark.parametrize("kind", KINDS)
def test_debug_stops_in_the_function(podreduce, kind):
    run_numbers(podreduce, kind, ["1", "five"])
    command = [sys.executable, "-m", "podreduce", "debug", "out"]
    shown = subprocess.run(command, input="p line.upper()\n", capture_output=True, text=True)
    assert "'FIVE'" in shown.stdout


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: mr.batched(print, 0), "size must be"),
        (lambda: mr.concurrent(print, 2, per_second=0), "per_second must be"),
        (lambda: mr.concurrent(print, 2, retries=-1), "retries must be"),
        (lambda: mr.concurrent(print, 2, timeout=0), "timeout must be"),
        (lambda: mr.concurrent(print, 2, timeout="60"), "timeout must be"),
        (lambda: mr.tables("print"), "expected a function"),
        (lambda: mr.Job(map=asyncio.sleep), "only mr.concurrent"),
        (lambda: mr.Job(map=mr.concurrent(mr.tables(print), 2)), "may be nested"),
    ],
)
def test_a_wrong_map_is_refused_at_once(make, error):
    with pytest.raises((TypeError, ValueError), match=error):
        make()
