"""`mr.count` and `mr.emit` from the threads that a function hands its work to."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import podreduce as mr
from podreduce.io.outputs.success import read_result
from podreduce.storage import Router
from podreduce.worker.context import TaskContext
from tests.support.inline import run_inline
from tests.support.memory import peak_mebibytes

HANDING_ON = """
import asyncio, functools, threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

def work(line):
    mr.count("seen")
    mr.emit("side", line, None)

def checked(line):
    return [(int(line), None)]

shared_executor = functools.cache(lambda: ThreadPoolExecutor(2))
shared_pool = functools.cache(lambda: ThreadPool(2))

def own_thread(path, line):
    thread = threading.Thread(target=work, args=[line])
    thread.start()
    thread.join()
    return checked(line)

def executor(path, line):
    shared_executor().submit(lambda: ThreadPoolExecutor().submit(work, line).result()).result()
    return checked(line)

async def loops_executor(path, line):
    await asyncio.get_running_loop().run_in_executor(None, work, line)
    return checked(line)

def pool(path, line):
    shared_pool().apply(work, [line])
    return checked(line)

job = mr.Job(map={})
"""
GOOD = [str(number) for number in range(40)]


def run_with_side(tmp_path, source, lines, **fields):
    side = {"side": {"path": f"{tmp_path}/side"}}
    return run_inline(source, ["\n".join(lines)], tmp_path / "out", namedOutputs=side, **fields)


def side_lines(tmp_path):
    parts = read_result(Router(), f"{tmp_path}/side").parts
    return [line for part in parts for line in Path(part).read_text().splitlines()]


@pytest.mark.parametrize(
    "kind",
    [
        *("own_thread", "executor", "pool"),
        *(f"mr.concurrent({name}, 4)" for name in ("own_thread", "executor", "loops_executor")),
    ],
)
def test_what_other_threads_did_for_a_skipped_record_is_dropped(tmp_path, kind):
    lines = ["bad", *GOOD[:20], "bad", *GOOD[20:]]
    job = run_with_side(tmp_path, HANDING_ON.format(kind), lines, skipBadRecords=2)
    assert job.lines() == side_lines(tmp_path) == GOOD
    assert job.result().counters["seen"] == len(GOOD)


def test_a_thread_that_overlapping_calls_share_serves_until_a_record_fails(tmp_path):
    source = HANDING_ON.format("mr.concurrent(pool, 4)")
    job = run_with_side(tmp_path, source, GOOD, skipBadRecords=1)
    assert job.result().counters["seen"] == 40 and sorted(side_lines(tmp_path)) == sorted(GOOD)
    job = run_with_side(tmp_path / "again", source, [*GOOD, "bad"], skipBadRecords=1)
    assert job.status.reason == "CodeError" and "cannot be taken back" in job.status.message


def test_calls_may_emit_while_a_combiner_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(TaskContext, "sort_bytes", 1)
    source = """
    import threading
    combining, emitted = threading.Event(), threading.Event()
    def late(path, line):
        if line == "1":
            combining.wait(60)
            try:
                mr.emit("side", line, None)
            finally:
                emitted.set()
        return [("k", 1)] * 100
    def slow(key, values):
        combining.set()
        emitted.wait(60)
        yield key, sum(values)
    job = mr.Job(map=mr.concurrent(late, 2), combine=slow, reduce=sum)
    """
    job = run_with_side(tmp_path, source, "01", maxAttempts=1)
    assert (job.lines(), side_lines(tmp_path)) == (["k\t200"], ["1"])


def test_a_combiner_may_not_emit_through_an_executor():
    def combine(key, values):
        ThreadPoolExecutor().submit(mr.emit, "side", key, 1).result()

    with pytest.raises(RuntimeError, match="not in combine"):
        mr.Job(combine=combine, reduce=sum).test([("a", 1)])


def test_the_limit_on_counters_holds_inside_a_record_that_may_be_skipped(tmp_path):
    source = """
    def many(path, line):
        for number in range(2000):
            mr.count(str(number))
        raise ValueError
    job = mr.Job(map=many)
    """
    job = run_inline(source, ["a"], tmp_path / "out", skipBadRecords=1)
    assert job.status.reason == "LimitExceeded"


def test_a_counter_that_passes_64_bits_only_in_the_sum_is_named(tmp_path):
    source = "job = mr.Job(map=lambda path, line: mr.count('n', 2**62))"
    assert "counter 'n'" in run_inline(source, ["a", "b"], tmp_path / "out").status.message


@pytest.mark.parametrize("prefix", ["", "async "])
def test_what_overlapping_calls_give_and_emit_waits_on_disk(tmp_path, monkeypatch, prefix):
    monkeypatch.chdir(tmp_path)
    Path("job.py").write_text(
        "import podreduce as mr\n"
        f"{prefix}def much(path, line):\n"
        "    for _ in range(1500 if line == '0' else 30):\n"
        "        mr.emit('side', None, 'x' * 100_000)\n"
        "        yield 'k', 'y' * 100_000\n"
        "job = mr.Job(map=mr.concurrent(much, 16))\n"
    )
    Path("in").write_text("\n".join(GOOD))
    flags = "--named-output side side --compression zstd --memory 128Mi"
    assert peak_mebibytes(f"run job.py -i in -o out {flags}") < 128
    assert json.loads(Path("out/_SUCCESS").read_text())["counters"]["map.emitted.side"] == 2670
