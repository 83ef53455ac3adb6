import pytest

from podreduce.cli.dashboard.local_runs import LocalRuns
from podreduce.cli.dashboard.site import open_site
from podreduce.errors import JobError
from podreduce.spec.protocol import Failure
from tests.support.dashboard import START, moment, page, record, serving, status, write_run


def test_the_list_has_this_folders_runs_and_a_note_on_the_cluster(tmp_path):
    write_run(tmp_path / "a", status(), name="finished")
    write_run(tmp_path / "b", status("Failed", stage=1), name="broken")
    write_run(tmp_path / ".hidden" / "c", status(), name="elsewhere")
    with serving(open_site(None, None, None)) as url:
        html = page(url)
    assert html.index(">broken</a>") < html.index(">finished</a>")
    assert "elsewhere" not in html
    assert "No cluster is configured" in html


def test_a_damaged_history_is_a_note_and_hides_no_other_run(tmp_path):
    for name in "ab":
        write_run(tmp_path / name, status())
    (tmp_path / "a" / ".podreduce-history").write_text("{")
    listing = LocalRuns(str(tmp_path)).listing()
    assert [run.key for run in listing.jobs] == ["b"]
    assert "a/.podreduce-history is damaged" in listing.notes[0]


def test_an_output_shows_its_latest_run(tmp_path):
    runs = LocalRuns(str(tmp_path))
    for name, phase in [("first", "Succeeded"), ("second", "Failed"), ("third", "Succeeded")]:
        write_run(tmp_path / "out", status(phase), name=name)
        assert runs.job("out").name == name


def test_a_killed_run_does_not_seem_to_go_on_for_ever(tmp_path):
    write_run(tmp_path / "out", status("Mapping", stage=1), updated=START)
    [run] = LocalRuns(str(tmp_path)).listing().jobs
    assert run.status.phase == "Failed"
    assert "probably killed" in run.status.message


def test_ended_attempts_are_read_once(tmp_path):
    ended, unended = record("map", 0, 0, 1), record("map", 1, 1, 2, ended=False)
    write_run(tmp_path / "out", status("Mapping"), [ended, unended])
    runs = LocalRuns(str(tmp_path))
    runs.job("out")
    rewritten = [record("map", index, index, 9, node="rewritten") for index in (0, 1)]
    write_run(tmp_path / "out", status("Mapping"), rewritten)
    assert [attempt.node for attempt in runs.job("out").attempts] == ["node1", "rewritten"]


@pytest.mark.parametrize("target", ["out", "out/", "./out"])
def test_a_target_opens_on_its_job(tmp_path, target):
    write_run(tmp_path / "out", status())
    with serving(open_site(target, None, None)) as url:
        assert "<title>wordcount: Succeeded" in page(url)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("./out", "No run on this machine has the output .*/out"),
        ("out", "out is not the output of a run in this folder. No cluster is configured"),
    ],
)
def test_a_missing_target_is_refused_at_the_start(target, message):
    with pytest.raises(JobError, match=message):
        open_site(target, None, None)


def test_pages_stay_small_at_ten_thousand_tasks(tmp_path):
    records = [
        record("map", n, n // 500, n // 500 + 1, node=f"node{n % 250}", read=1000, failure=failure)
        for n in range(10_000)
        for failure in [Failure("UserError", "it broke") if n % 10 == 0 else None]
    ]
    write_run(tmp_path / "out", status(steps=[(10_000, 0)]), records)
    with serving(open_site("out", None, None)) as url:
        overview, last = page(url), page(f"{url}attempts?show=failed&page=10")
    assert "All 1,000" in overview
    assert overview.count("<") < 10_000
    assert last.count("UserError") == 100
    assert ">map-9990</a>" in last


def test_running_jobs_keep_their_rows(tmp_path):
    for order in ("ab", "ba"):
        for name in order:
            write_run(tmp_path / name, status("Mapping", start_time=moment(ord(name))))
        assert [run.key for run in LocalRuns(str(tmp_path)).listing().jobs] == ["b", "a"]


@pytest.mark.parametrize("key", ["../out", "{}/out", "a/../../out"])
def test_an_address_cannot_lead_out_of_the_folder(tmp_path, key):
    write_run(tmp_path / "out", status())
    (tmp_path / "served" / "a").mkdir(parents=True)
    with pytest.raises(JobError, match="No run on this machine"):
        LocalRuns(str(tmp_path / "served")).job(key.format(tmp_path))
