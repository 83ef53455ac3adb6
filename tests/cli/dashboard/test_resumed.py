"""Jobs that were resumed, cached, interrupted or paused, on the dashboard and in the command."""

import time
from pathlib import Path

import pytest

from podreduce.cli.dashboard import charts
from podreduce.cli.dashboard.local_runs import LocalRuns
from podreduce.spec.protocol import Failure
from tests.support.dashboard import record, status, texts, write_run
from tests.support.waiting import wait_for

JOB = """
import podreduce as mr

def words(path, line):
    mr.count("sitemap.skipped")
    return [(word, 1) for word in line.split()]

job = mr.Job(map=words, reduce=lambda word, ones: [(word, {}(ones))])
"""


@pytest.fixture(autouse=True)
def _with_a_job():
    Path("job.py").write_text(JOB.format("sum"))
    Path("in").write_text("a b\n" * 500)


def view():
    return LocalRuns(str(Path.cwd())).job("out")


def test_a_typo_that_is_mended(browser, url, podreduce):
    Path("typo.py").write_text(JOB.format("summ"))
    Path("worse.py").write_text("(")
    assert "resume ./out --skip-bad-records" in podreduce("run typo.py -i in -o out").err
    browser.get(f"{url}job?in=local&job=out")
    assert texts(browser, ".facts div")[2] == "Retries3"

    (stored,) = Path("_podreduce").glob("*/run.json")
    duration = f'"duration":"{view().status.duration}"'
    stored.write_text(stored.read_text().replace(duration, '"duration":"41s"'))
    assert "is refused" in podreduce("resume out --code worse.py").err
    assert view().status.duration == "41s"

    resumed = podreduce("resume out --code job.py")
    assert resumed.status == 0 and "summ" not in resumed.err
    assert "Failed before the resume: reduce-0" in podreduce("status out").out
    names = [(each.task, each.number) for each in view().attempts]
    assert len(set(names)) == len(names) and ("reduce-0", 4) in names
    assert "before the resume" in podreduce("logs out --task reduce-0 --attempt 0").out

    browser.get(f"{url}job?in=local&job=out")
    assert texts(browser, "#failures > table") == []
    assert "summ" in texts(browser, "details:not([open]) .excerpt")[-1]
    assert texts(browser, "#skipped:not([hidden])") == []
    browser.find_element("css selector", "summary").click()
    browser.execute_script("document.querySelector('summary').textContent = 'stale'")
    wait_for(lambda: texts(browser, "summary") != ["stale"], "a refresh")
    assert texts(browser, "details[open] summary") == ["Before the resume"]


def test_the_pause_is_cut_out_of_the_charts(tmp_path):
    records = [
        record("map", 0, 0, 2),
        record("plan", 0, 1002, 1003, epoch=1, resumed=True),
        record("map", 0, 1004, 1005, epoch=1, attempt=1, node="node2"),
    ]
    write_run(tmp_path / "out", status(), records)
    clock = charts.Clock.covering(view().attempts)
    assert clock.seconds == 5
    assert [clock.share(each.started) for each in records] == [0, 0.4, 0.8]


@pytest.mark.parametrize("flags", ["", "--rows-per-file 5"])
def test_a_cached_run_has_the_jobs_totals(podreduce, flags):
    for _ in "12":
        podreduce(f"run job.py -i in -o out --overwrite --cache cache {flags}")
    rates = charts.rates(view(), charts.Clock.covering(view().attempts))
    totals = {each.name: (each.total, each.reused) for each in rates}
    assert (totals["input"], totals["output"][0]) == ((2000, 2000), len("a 500 b 500 "))


def test_the_attempts_of_an_interrupted_run_are_stopped_and_not_failed(tmp_path):
    lost = Failure("Disrupted", "It was stopped by SIGTERM")
    records = [record("map", 0, 0, 1, failure=lost), record("map", 1, 0, 1, ended=False)]
    write_run(tmp_path / "out", status("Failed", stage=1), records)
    assert [each.outcome for each in view().attempts] == ["stopped", "stopped"]


def test_a_paused_run_says_since_when(tmp_path):
    write_run(tmp_path / "out", status("Mapping", stage=1), updated=time.time() - 15)
    assert view().status.message.startswith("Nothing has moved since ")


def test_a_phone_shows_a_failures_link_and_text_and_each_runs_output(browser, url, tmp_path):
    failure = Failure("UserError", "KeyError: 'page' " * 9)
    records = [record("map", n, 0, 1, node=f"node{n}", failure=failure) for n in (1, 2)]
    write_run(tmp_path / "out", status("Failed", stage=1), records)
    cut_off = """return [...document.querySelectorAll('td, td a, .excerpt')].filter(each =>
        each.getBoundingClientRect().right > 390 || each.scrollHeight > each.clientHeight + 20)"""
    phone = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        for page in ("", "job?in=local&job=out", "attempts?in=local&job=out"):
            browser.get(url + page)
            assert texts(browser, "td") and browser.execute_script(cut_off) == []
            assert browser.execute_script("return document.documentElement.scrollWidth") == 390
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
