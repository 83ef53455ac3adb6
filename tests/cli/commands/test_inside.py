"""Seeing inside a job: progress by record, `--until`, `cat --partial` and `profile`."""

import pickle
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import podreduce as mr
from podreduce.common.plain_pickles import plain_values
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

    (key, _), path = plain_values(pickle.dumps(({1}, Trap())) + pickle.dumps(Path("a")))
    assert (key, str(path), Path("ran").exists()) == ({1}, "<PosixPath>", False)


@pytest.mark.parametrize(
    ("job", "first"),
    [
        ("mr.Job({read: ask, mr.Job(): lambda *_: []})", '10\t{"square":100}'),
        ("mr.Job(lambda *r: [(k, np.float32([k, 0.5])) for k, _ in ask(*r)])", "10\t[10.0,0.5]"),
    ],
)
def test_the_pairs_so_far_of_other_kinds_of_step(podreduce, job, first):
    Path("slow.py").write_text(f"{SLOW}import numpy as np\nread = mr.Job()\njob = {job}")
    options = "--parallelism 1 --max-attempts 1 --param bad=20 --output-format jsonl"
    assert podreduce(f"run slow.py -i numbers -o out {options}").status == 1
    lines = podreduce("cat ./out --partial").out.splitlines()
    assert (len(lines), lines[0]) == (10, first)


def test_the_pairs_so_far_of_tables(podreduce):
    pq.write_table(pa.table({"n": ["10", "11", "20"]}), "in.parquet", row_group_size=1)
    function = "lambda _, table: list(ask(_, table['n'][0].as_py())) and table"
    Path("slow.py").write_text(f"{SLOW}job = mr.Job(mr.tables({function}))")
    options = "--max-attempts 1 --param bad=20 --output-format parquet"
    assert podreduce(f"run slow.py -i in.parquet -o out {options}").status == 1
    assert podreduce("cat ./out --partial").out == 'null\t{"n":"10"}\nnull\t{"n":"11"}\n'


def test_a_resume_keeps_the_profile_of_replayed_calls_and_no_pairs_of_old_code(podreduce):
    assert podreduce("run slow.py -i numbers -o out --max-attempts 1 --param bad=49").status == 1
    Path("new.py").write_text(SLOW.replace("assert line !=", "assert line =="))
    assert podreduce("resume ./out --code new.py").status == 1
    assert podreduce("cat ./out --partial").out == ""
    assert podreduce("resume ./out --code slow.py --skip-bad-records 1").status == 0
    slowest = podreduce("profile ./out").out.partition("Slowest lines:\n")[2].split()
    assert slowest[0] == "slow.py:6" and float(slowest[4].removesuffix("s")) > 0.7


def test_until_leaves_a_table_alone_and_passes_over_the_settings_of_later_steps(podreduce):
    Path("spec.yaml").write_text("steps: {ask: {parallelism: 1}}")
    command = "run slow.py -i numbers --until read --spec spec.yaml -o out --output-format jsonl"
    refused = podreduce(f"{command} --partition-output-by value --overwrite-partitions")
    assert refused.status == 1 and "one step's pairs into the table" in refused.err
    ran = podreduce(f"{command} --rows-per-file 30")
    assert ran.err.splitlines()[-1].startswith("The job ran only until read")
    assert "input_records" not in ran.err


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
