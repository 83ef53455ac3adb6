"""Seeing inside a job: progress by record, `--until`, `cat --partial` and `profile`."""

import io
import pickle
from pathlib import Path

import pytest

import podreduce as mr
from podreduce.cli import partial
from tests.support.command import started
from tests.support.waiting import wait_for

SLOW = """import os, time
import podreduce as mr

def ask(_, line):
    mr.count("asked")
    time.sleep(0.03)
    while line == "30" and os.path.exists(mr.params.get("gate", "")):
        time.sleep(0.01)
    assert line != mr.params.get("bad")
    yield int(line), {"square": int(line) ** 2}

job = mr.Job(lambda path, line: [(path, line)], name="read").then(ask, name="ask")
"""
PIPELINE = """
import podreduce as mr

def words(_, line):
    mr.emit("lines", line, None)
    return [(word, 1) for word in line.split()]

counts = mr.Job({"text": words}, reduce=sum, name="count")
other = mr.Job({"other": lambda _, line: [(line, 1 / 0 if "fail" in mr.params else 0)]})
job = counts.join(other, name="both")
"""


@pytest.fixture(autouse=True)
def _with_jobs():
    Path("slow.py").write_text(SLOW)
    Path("numbers").write_text("".join(f"{n}\n" for n in range(10, 50)))
    Path("pipeline.py").write_text(PIPELINE)


def squares(end):
    return "".join(f'{n}\t{{"square":{n * n}}}\n' for n in range(10, end))


def test_a_running_task_shows_its_records_counters_pairs_and_slow_line(podreduce):
    (gate := Path("gate").absolute()).touch()
    command = f"run slow.py -i numbers -o out --parallelism 1 --param gate={gate}"
    with open("log", "w") as log, started(command, log) as run:
        try:
            wait_for(lambda: "asked  21" in podreduce("status ./out").out, "the gate")
            assert "(21 of about 40 records in ask.map, " in podreduce("status ./out").out
            wait_for(lambda: podreduce("cat ./out --partial").out == squares(30), "the journal")
            assert "not the output" in podreduce("cat ./out --partial").err
            wait_for(lambda: "slow.py:8 in ask" in podreduce("profile ./out").out, "the samples")
            wait_for(lambda: "s left), asked 21" in Path("log").read_text(), "a line of progress")
        finally:
            gate.unlink()
    table = [line.split()[:3] for line in Path("log").read_text().splitlines()[-3:]]
    assert (run.returncode, table) == (
        0,
        [["read", "40", "40"], ["ask", "40", "40"], ["asked", "40"]],
    )
    profile = podreduce("profile ./out").out
    assert "The slowest step is ask" in profile and "slow.py:6 in ask (ask)" in profile
    assert podreduce("cat ./out --partial") == podreduce("cat ./out")


@pytest.mark.parametrize(
    "flags",
    ["", "--output-format parquet --cache cache", "--output-format jsonl --compression gzip"],
)
def test_a_failed_job_has_the_pairs_of_its_finished_tasks_and_of_its_journals_once(
    podreduce, flags
):
    Path("slow.py").write_text(SLOW + "job = mr.Job(ask)")
    options = f"--split-size 60 --parallelism 1 --max-attempts 2 --param bad=35 {flags}"
    assert podreduce(f"run slow.py -i numbers -o out {options}").status == 1
    assert "cat ./out --partial" in podreduce("cat ./out").err
    assert podreduce("cat ./out --partial").out == squares(35)


def test_on_s3_the_pairs_of_finished_tasks_come_from_their_journals(podreduce, s3):
    options = "--split-size 60 --parallelism 1 --max-attempts 1 --param bad=35"
    assert podreduce(f"run slow.py -i numbers -o {s3}/out {options}").status == 1
    assert podreduce(f"cat {s3}/out --partial").out == squares(35)


def test_a_journal_cannot_make_cat_run_code():
    class Trap:
        def __reduce__(self):
            return Path("ran").touch, ()

    Path("pickled").write_bytes(pickle.dumps(({1}, Trap())))
    with open("pickled", "rb") as file:
        key, _ = partial._PlainUnpickler(file).load()
    assert (key, Path("ran").exists()) == ({1}, False)
    assert str(partial._PlainUnpickler(io.BytesIO(pickle.dumps(Path("a")))).load()) == "<PosixPath>"


def test_until_runs_only_what_a_step_needs_and_shares_the_cache(podreduce):
    Path("other").write_text("be\n")
    inputs = "pipeline.py --named-input text in.txt --cache cache"
    whole = f"{inputs} --named-input other other --named-output lines lines"
    for flags in (f"{whole} --param fail=", inputs):
        ran = podreduce(f"run {flags} --until count --reducers 1")
        assert ran[:2] == (0, "be\t2\nnot\t1\nor\t1\nto\t2\n"), ran.err
    assert "Reused 1 of 1 count.map" in ran.err and not Path("lines").exists()
    assert podreduce(f"run {whole} -o out --reducers 1").status == 0
    assert podreduce("cat ./lines").out == "to be or\nnot to be\n"
    ran = podreduce(f"run {whole} --until count -o counts --reducers 1")
    assert "Reused 1 of 1 count.reduce" in ran.err and "be\t2" in podreduce("cat ./counts").out


def test_until_names_the_steps_that_there_are():
    loop = mr.Job(name="first").repeat(lambda job: job.then(name="body"), times=2, name="loop")
    assert loop.preview("in.txt", until="first", limit=1)[0][1] == "to be or"
    with pytest.raises(Exception, match=r"no step is named 'frist'.*first"):
        loop.test([(1, 2)], until="frist")
    with pytest.raises(Exception, match="body is in the loop loop"):
        loop.test([(1, 2)], until="body")
