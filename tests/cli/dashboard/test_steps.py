"""The figures of a job's steps in Chromium, beside values that are known."""

import re
from pathlib import Path

import pytest

from podreduce.client.views import units
from tests.support.command import started
from tests.support.dashboard import texts
from tests.support.waiting import wait_for

HEAD = """
import os, time
import podreduce as mr

def wait_at_the_gate():
    while os.path.exists(mr.params["gate"]):
        time.sleep(0.01)

def numbers(_, line):
    return [(int(line), 0)]

def plus_one(key, value):
    return [(key, value + 1)]
"""
BOXES = "return [...document.querySelectorAll(arguments[0])].map(e => e.getBoundingClientRect())"
RUN = "run job.py -i in.txt -o out --reducers 1"


@pytest.fixture(autouse=True)
def _with_three_records():
    Path("in.txt").write_text("1\n2\n3\n")


def rows(look):
    """Each step's name, state and first figures, without the times."""
    return [re.sub(r" (slowest |[\d.]+s\b|loading ).*", "", row) for row in look("#graph tbody tr")]


def test_a_long_loop_after_a_slow_step(look, podreduce, browser):
    Path("job.py").write_text(
        HEAD
        + """
def slowly(_, line):
    time.sleep(0.5)
    return numbers(_, line)

body = lambda job: job.then(plus_one, reduce=sum, name="CountByUser")
job = mr.Job(slowly, name="first").repeat(body, times=30, name="loop")
"""
    )
    assert podreduce(RUN).status == 0
    assert rows(look) == [
        "first succeeded 3 3",
        "↻ loop succeeded 30 rounds",
        "CountByUser succeeded 90 90",
    ]
    times = [float(each.split()[-1][:-1]) for each in texts(browser, "#graph td:nth-child(5)")]
    [marked] = texts(browser, "#graph td:has(.slowest)")
    assert times[0] >= 1.5 and marked == f"slowest {max(times):g}s"
    assert texts(browser, "#lines code")[0] == "job.py:16 in slowly"
    assert "last 10 rounds" in texts(browser, "#forgotten")[0]
    assert "reused" not in texts(browser, "main")[0].lower()
    size = units.size(Path("out/part-00000").stat().st_size)
    assert texts(browser, ".output h2")[0].startswith(f"Output {size} ")

    link = browser.find_elements("css selector", "#graph a.name")[-1]
    browser.get(link.get_attribute("href"))
    found = texts(browser, "#attempts td:first-child")
    assert {"CountByUser-map-0 round 30", "CountByUser-reduce-0 round 21"} <= set(found)
    assert look("#attempts td:first-child", "attempts", query="&text=countbyuser") == found
    assert look("#attempts td:first-child", "attempts", query="&text=step1") == []


def test_a_loop_in_a_loop_while_it_runs(look, browser):
    Path("job.py").write_text(
        HEAD
        + """
def held(key, value):
    mr.count("seen")
    if (key, value) == (3, 7):  # in the second round of the third
        wait_at_the_gate()
    return plus_one(key, value)

inner = lambda job: job.then(held, reduce=sum, name="a_step_with_a_very_long_name_1")
outer = lambda job: job.repeat(inner, times=3, name="inner").then(reduce=sum, name="after")
job = mr.Job(numbers).repeat(outer, times=3, name="outer").then(reduce=sum, name="last")
"""
    )
    (gate := Path("gate").absolute()).touch()
    with started(f"{RUN} --param gate={gate}") as run:
        try:
            wait_for(lambda: "seen24" in look(".counters div"), "the gate")
            assert rows(look) == [
                "step1 succeeded 3 3",
                "↻ outer running round 3",
                "↻ inner running round 2",
                "a_step_with_a_very_long_name_1 running 24 21",
                "after waiting 6 6",
                "last waiting",
            ]
            assert texts(browser, ".stages .records")[0].startswith("3 of about 3 records")
            card, frames, boxes = (
                browser.execute_script(BOXES, selector)
                for selector in ("#graph", ".frame", "#graph tbody tr")
            )
        finally:
            gate.unlink()
    middles = [box["top"] + box["height"] / 2 for box in boxes]
    framed = [[n for n, y in enumerate(middles) if f["top"] < y < f["bottom"]] for f in frames]
    assert (run.returncode, framed) == (0, [[1, 2, 3, 4], [2, 3]])
    assert all(box["right"] <= card[0]["right"] for box in boxes)


def test_a_join_and_components_are_one_row_each_and_a_search_finds_their_insides(
    look, podreduce, monkeypatch
):
    monkeypatch.setenv("PODREDUCE_JOIN", "shuffle")
    Path("job.py").write_text(
        HEAD
        + """
joined = mr.Job(numbers).join(mr.Job(numbers, name="right"), name="big")
job = mr.components(joined.then(lambda key, _: [(key, key + 1)], name="edges"))
"""
    )
    assert podreduce(RUN).status == 0
    shown = rows(look)
    assert len(shown) == 5 and "big succeeded 3 3" in shown
    assert shown[-1].endswith("(components) succeeded 3 4")
    found = look("#attempts td:first-child", "attempts", query="&text=big")
    assert {"big.keys-reduce-0", "big.back-reduce-0"} <= set(found)


def test_reuse_is_shown_on_each_step(look, podreduce):
    source = HEAD + "job = mr.Job(numbers, reduce=sum).then(plus_one, reduce=top, name='second')"
    for reduce in ("sum", "max"):
        Path("job.py").write_text(f"top = lambda k, v: [(k, {reduce}(v))]{source}")
        assert podreduce(f"{RUN} --cache cache --overwrite").status == 0
    assert rows(look) == ["step1 succeeded 3 3 all", "second succeeded 3 3 1 of 2 tasks"]


def test_resumes_with_new_code_are_no_retries_and_a_refusal_is_marked_as_earlier(look, podreduce):
    source = (
        HEAD + "job = mr.Job(lambda _, n: [(n, {})], reduce=sum).then(lambda k, v: [(k, 1 / v)])"
    )
    for number, value in enumerate(["0", "0 * 1.0", "1"]):
        Path(f"job{number or ''}.py").write_text(source.format(value))
    Path("broken.py").write_text("(")
    assert podreduce(f"{RUN} --max-attempts 1").status == 1
    assert podreduce("resume out --code job1.py").status == 1
    assert podreduce("resume out --code broken.py").status == 2
    assert any(line.startswith("The new code was refused") for line in look("#progress p"))
    assert podreduce("resume out").status == 1
    assert any(line.startswith("Before the resume, new code") for line in look("#progress p"))
    assert podreduce("resume out --code job2.py").status == 0
    assert set(look("#attempts td:first-child", "attempts", query="&show=retries")) == {"reduce-0"}


def test_two_versions_of_the_code_are_named(look, podreduce):
    source = HEAD + "job = mr.Job(lambda _, n: [(n, {})], reduce=lambda k, v: [(k, {})])"
    Path("job.py").write_text(source.format("1", "1 / 0"))
    Path("new.py").write_text(source.format("2", "sum(v)"))
    podreduce(f"{RUN} --max-attempts 1")
    assert podreduce("resume out --code new.py --keep-finished").status == 0
    assert any("Two versions of the code ran" in note for note in look("#heading p"))
