"""What a job's pages say at the moments that matter, in Chromium."""

import signal
from pathlib import Path

import pytest

from podreduce.cli.dashboard.site import open_site
from podreduce.spec.protocol import NextStage
from tests.support.command import started
from tests.support.dashboard import record, serving, status, texts, write_run
from tests.support.waiting import wait_for

WORDS = """
import os, time
import podreduce as mr

def words(path, line):
    {map}
    return ((word, 1) for word in line.split())

def count(word, ones):
    total = sum(ones)
    while word == "the" and os.path.exists({gate!r}):
        time.sleep(0.01)
    yield word, total

job = mr.Job(map=words, reduce=count)
"""
RUN = "run job.py -i in.txt -o out"


def write_job(text="the cat\n", map="pass"):
    Path("job.py").write_text(WORDS.format(map=map, gate=str(Path("gate").absolute())))
    Path("in.txt").write_text(text)


def test_the_reducer_of_a_hot_key_stands_out_while_it_runs_and_afterwards(look):
    write_job("the " * 6000 + " ".join(f"w{n}" for n in range(4000)))
    Path("gate").touch()
    with started(f"{RUN} --reducers 8 --parallelism 3") as run:
        try:
            [running] = wait_for(lambda: look(".records .skewed.growing title"), "the hot reducer")
        finally:
            Path("gate").unlink()
    assert (run.returncode, running.endswith("so far")) == (0, True)
    [ended] = look(".records a.skewed title")
    assert ended.partition(":")[0] == running.partition(":")[0]
    assert look(".bytes h2 a") == []  # which are level, so none is called the largest


def test_a_failed_job_has_its_error_once_and_the_terminals_commands(look, podreduce, browser):
    write_job(map=r"print('\x1b[31mred\x1b[0m'); 1 / 0")
    printed = podreduce(RUN).err.replace("./out", str(Path("out").absolute()))
    commands = look("#next code")
    assert [command.split()[1] for command in commands] == ["logs", "debug", "resume", "resume"]
    assert all(command in printed for command in commands)
    assert texts(browser, "main")[0].count("ZeroDivisionError") == 1
    assert "and 3 more like it" in texts(browser, "#failures")[0]

    browser.get(browser.find_element("css selector", "#failures td a").get_attribute("href"))
    assert texts(browser, "pre")[0].startswith("red Traceback")
    log, debug, *_ = texts(browser, "#next code")
    assert debug.endswith("--task map-0 --attempt 3")
    assert podreduce(log.removeprefix("podreduce ")).out.splitlines()[1] == "red"


def test_a_rerun_that_is_interrupted_or_does_not_load_is_not_shown_as_the_earlier_run(
    look, podreduce
):
    write_job()
    podreduce(RUN)
    podreduce(RUN)  # refused, so it changes nothing
    assert look("h1 .badge") == ["Succeeded"]
    assert "started" in look(".heading .quiet")[0]

    Path("gate").touch()
    with started(f"{RUN} --overwrite") as run:
        try:
            wait_for(lambda: look("h1 .badge") == ["Reducing"], "the rerun")
        finally:
            run.send_signal(signal.SIGINT)
    assert look("h1 .badge, .notice.bad, #next code") == [
        "Failed",
        "It was interrupted",
        f"podreduce resume {Path.cwd()}/out",
    ]

    Path("job.py").write_text("def (")
    podreduce(f"{RUN} --overwrite")
    assert "SyntaxError" in look(".notice.bad")[0]
    assert "still holds what an earlier run wrote" in look(".notice.bad")[0]
    assert "Failed (CodeError)" in podreduce("status out").out

    write_job("a")
    podreduce(f"{RUN} --overwrite")
    assert look("h1 .badge") == ["Succeeded"]


def test_runs_that_are_planning_or_failed_in_the_plan_or_lie_deeper_are_listed(look, podreduce):
    write_job()
    podreduce("run job.py -i in.txt -o results/day1")
    podreduce("run job.py -i absent -o results/day2")
    Path("slow.py").write_text("import time\ntime.sleep(100)")
    with started("run slow.py -i in.txt -o results/more/day3") as run:
        try:
            wanted = {"Succeeded", "Failed", "Planning"}
            wait_for(lambda: set(look("#local .badge", page="")) == wanted, "all three")
            for output in ("results/day1", "results/day2", "results/more/day3"):
                with serving(open_site(output, None, None)):
                    assert look("h1 .badge", key=output)[0] in wanted
        finally:
            run.terminate()


def test_every_counter_and_skipped_record_is_shown(look, podreduce):
    counting = (
        "[mr.count(f'a counter with a long name, number {n}') for n in range(114)]; int(line)"
    )
    write_job("1\noops\n", map=counting)
    podreduce(f"{RUN} --skip-bad-records 1")
    assert sum("long name" in name for name in look("#counters dt")) == 114
    assert "missing" not in look("#counters h2")[0]
    [skipped] = look("#skipped li")
    assert "in.txt, line 2" in skipped
    shown = podreduce("status out").out
    assert shown.count("\n  a counter with a long name") == 114 and skipped in " ".join(
        shown.split()
    )


def test_counters_that_may_be_missing_are_said_to_be(look, tmp_path):
    counters = {f"a counter with a long name, number {n}": 1 for n in range(70)}
    write_run(tmp_path / "out", status("Mapping", stage=1, counters=counters))
    assert "Some may be missing" in look("#counters h2")[0]


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        ("217", ["map-217", "step2-map-217"]),
        ("Map-217", ["map-217", "step2-map-217"]),
        ("step1+map+217", ["map-217"]),
        ("step2", ["step2-map-217"]),
        ("21", ["map-21"]),
    ],
)
def test_a_search_takes_any_whole_words_of_a_name(look, tmp_path, text, tasks):
    records = [
        record("map", 21, 0, 1),
        record("map", 217, 1, 2),
        record("map", 217, 2, 3, label="step2"),
    ]
    write_run(tmp_path / "out", status(), records)
    assert look("tbody a", "attempts", query=f"&text={text}") == tasks


def test_two_seals_are_two_tasks_and_reused_tasks_show_as_reused(look, tmp_path):
    job_status = status(steps=[(2, 2), (2, 0)])
    records = [
        record("plan", 0, 0, 1, next=NextStage(1, "map", 2, reused=1)),
        record("seal", 0, 0, 1),
        record("reduce", 0, 1, 2),
        record("seal", 0, 2, 3, stage=6, uid="second"),
    ]
    write_run(tmp_path / "out", job_status, records)
    assert look("tbody td:first-child", "attempt", query="&uid=second") == [
        "seal of the reduce tasks"
    ]
    assert look(".stages .figure")[0] == "2 / 2 · 1 reused"
