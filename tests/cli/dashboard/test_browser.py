import pytest

from podreduce.cli.dashboard.site import open_site
from podreduce.spec.protocol import Failure
from podreduce.spec.stops import StopReason, with_stops
from tests.support.dashboard import record, serving, status, texts, write_run
from tests.support.waiting import wait_for

MARKUP = """</title></pre>"'><b id="markup">&amp; {{ 7 * 7 }}"""
RECORDS = [
    record("map", 0, 0, 2, failure=Failure("UserError", "KeyError: 'page'")),
    record("map", 0, 3, 5, attempt=1, read=2000),
    record("map", 1, 0, 6, ended=False),
    record("map", 1, 4, 6, attempt=1, backup=True, node="node2", read=1000),
    *(record("reduce", index, 6, 9, read=size) for index, size in enumerate([100, 100, 700])),
]


def click(browser, selector):
    before = browser.current_url
    browser.find_element("css selector", selector).click()
    loaded = "return location.href != arguments[0] && document.readyState == 'complete'"
    wait_for(lambda: browser.execute_script(loaded, before), "the next page")


def test_from_the_list_to_the_log_of_a_failure(browser, url, tmp_path):
    job_status = status(steps=[(2, 3)], counters={"words": 12345})
    beaten = {each.assignment.id: StopReason.BEATEN for each in RECORDS if not each.ended}
    job_status.checkpoint.stops = with_stops("", beaten)
    write_run(tmp_path / "out", job_status, RECORDS, {"map-0-0": "Traceback"})
    browser.get_log("browser")
    browser.get(url)
    click(browser, "#local a")
    assert texts(browser, ".stages .figure") == ["2 / 2", "3 / 3"]
    assert texts(browser, ".timeline > a") == ["node1", "node2"]
    assert texts(browser, ".attempt:has(.retry)")[0].startswith("map-0, attempt 1 (retry)")
    assert texts(browser, ".attempt:has(.backup)")[0].startswith("map-1, attempt 1 (backup)")
    assert texts(browser, ".input h2") == ["Input 3 kB · peak 1.5 kB/s"]
    assert texts(browser, ".badge.skewed") == ["7.0 × the median"]
    assert texts(browser, ".counters :is(dt, dd)") == ["words", "12,345"]
    assert texts(browser, "#failures .excerpt") == ["KeyError: 'page'"]
    click(browser, "#failures td a")
    assert texts(browser, "pre") == ["Traceback"]
    assert browser.get_log("browser") == []  # nothing was blocked or missing


def test_searching_for_attempts(browser, url, tmp_path):
    write_run(tmp_path / "out", status(), RECORDS)
    browser.get(f"{url}attempts?in=local&job=out")
    browser.find_element("name", "text").send_keys("node2")
    click(browser, "button")
    assert texts(browser, "tbody a") == ["map-1"]


def test_users_text_stays_text(browser, url, tmp_path):
    failed = record("map", 0, 0, 1, node=MARKUP, failure=Failure("UserError", MARKUP))
    job_status = status("Suspended", message=MARKUP, warnings=[MARKUP], counters={MARKUP: 1})
    output = tmp_path / MARKUP.replace("/", "")
    write_run(output, job_status, [failed], {failed.uid: MARKUP}, name=MARKUP)
    browser.get(url)
    for link, places in [
        ("#local a", "#local a"),
        (".timeline > a", "main .notice, .excerpt, .timeline > a, .counters dt"),
        ("tbody a", "td:nth-child(4)"),
        ("nav a", "pre"),
    ]:
        assert set(texts(browser, places)) == {MARKUP}
        assert texts(browser, "b") == []
        click(browser, link)


def test_a_page_follows_its_job_and_says_when_it_cannot(browser, tmp_path):
    write_run(tmp_path / "out", status("Mapping", stage=1, done="0"))
    with serving(open_site("out", None, None)) as url:
        browser.get(url)
        browser.execute_script("window.neverReloaded = true")
        assert texts(browser, ".stages .figure") == ["1 / 2", "0 / 2"]
        write_run(tmp_path / "out", status(), RECORDS)
        wait_for(lambda: texts(browser, ".stages .figure") == ["2 / 2", "2 / 2"], "the refresh")
        assert browser.title.startswith("wordcount: Succeeded")
        assert browser.execute_script("return window.neverReloaded")
        assert not browser.find_element("id", "freshness").is_displayed()
    wait_for(browser.find_element("id", "freshness").is_displayed, "the warning")


@pytest.mark.parametrize(("scheme", "is_light"), [("light", True), ("dark", False)])
def test_it_follows_the_colour_scheme(browser, url, scheme, is_light):
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    browser.get(url)
    script = r"return +getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]"
    assert (browser.execute_script(script) > 128) == is_light
