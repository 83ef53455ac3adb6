"""A page that is left open, in Chromium."""

import threading

import pytest

from podreduce.cli.dashboard.local_runs import LocalRuns
from podreduce.storage import Unavailable
from tests.support.dashboard import record, status, texts, write_run
from tests.support.waiting import wait_for

IN_VIEW = """
const notice = document.getElementById("freshness"), box = notice.getBoundingClientRect();
return !notice.hidden && box.top >= 0 && box.bottom <= innerHeight && notice.textContent;
"""


@pytest.fixture
def grow(browser, url, tmp_path):
    """Opens a long, wide page of attempts. Calling it adds one."""
    records = [record("map", index, 0, 1, node="n" * 300) for index in range(60)]

    def add():
        records.append(record("map", len(records), 0, 1))
        write_run(tmp_path / "out", status("Mapping", stage=1), records)
        return lambda: len(texts(browser, "tbody tr")) == len(records)

    add()
    browser.get(f"{url}attempts?in=local&job=out")
    return add


def hang(answering):
    answering.wait(60)


def refuse(answering):
    if not answering.is_set():
        raise Unavailable("The API server is not answering")


@pytest.mark.parametrize(("trouble", "cause"), [(hang, "Waiting for"), (refuse, "API server")])
def test_a_stale_page_says_so_in_view_and_recovers(browser, grow, monkeypatch, trouble, cause):
    answering, job = threading.Event(), LocalRuns.job
    monkeypatch.setattr(LocalRuns, "job", lambda *given: trouble(answering) or job(*given))
    browser.execute_script("scrollTo(0, 600)")
    try:
        wait_for(lambda: cause in (browser.execute_script(IN_VIEW) or ""), "the notice")
        assert browser.execute_script(IN_VIEW).startswith("Not updated since")
        assert len(texts(browser, "main.stale tbody tr")) == 61
    finally:
        answering.set()
    wait_for(grow(), "the new row")
    assert not browser.execute_script(IN_VIEW)
    assert browser.execute_script("return scrollY") == 600


def test_a_table_keeps_its_place_and_a_selection_pauses_it_with_a_notice(browser, grow):
    table = "document.getElementById('attempts')"
    browser.execute_script(f"{table}.scrollLeft = 300")
    wait_for(grow(), "the new row")
    assert browser.execute_script(f"return {table}.scrollLeft") == 300

    browser.execute_script("getSelection().selectAllChildren(document.querySelector('tbody a'))")
    has_grown = grow()
    wait_for(lambda: "paused" in (browser.execute_script(IN_VIEW) or ""), "the notice")
    assert browser.execute_script("return String(getSelection())") == "map-0"
    browser.execute_script("getSelection().removeAllRanges()")
    wait_for(has_grown, "the page to go on")
