"""How backups that share a task's calls are shown, from made-up records."""

from pathlib import Path

import pytest

from podreduce.cli.dashboard import charts
from podreduce.cli.dashboard.site import open_site
from podreduce.client.local.unfinished import _saved_seconds
from podreduce.client.views.attempts import reconstruct_attempts
from podreduce.client.views.job import JobView
from podreduce.client.views.sharing import sharing_lines
from podreduce.spec.protocol import Failure
from podreduce.storage import Router
from tests.support.dashboard import (
    START,
    page,
    record,
    serving,
    sharing_backup,
    status,
    write_history,
    write_run,
)

BROKE = Failure("UserError", "it broke")
BACKUPS = [
    sharing_backup("map", 0, 1, 8, 0, records=400),
    sharing_backup("map", 0, 2, 5, 1, failure=BROKE),
    sharing_backup("map", 0, 3, 9, 2, records=321, ended=False),
    sharing_backup("map", 0, 4, 9, 3, failure=Failure("Disrupted", "it was told to end")),
]
SHARED = [record("map", 0, 0, 10, read=1000), *BACKUPS]


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.chdir(tmp_path)


def job_of(records, job_status, pods=None):
    attempts = reconstruct_attempts(records, pods, job_status, START + 11)
    return JobView(name="job", output="out", status=job_status, attempts=attempts, read_log=str)


@pytest.mark.parametrize("pods", [None, {}])
def test_however_a_backup_ends_it_is_no_failure_and_no_winner(pods):
    job = job_of(SHARED, status(), pods)
    assert [a.outcome for a in job.attempts] == ["succeeded"] * 2 + ["stopped"] * 3
    assert "UserError: it broke" in job.attempts[2].stopped_because
    assert not job.failure_groups() and [a.caption for a in job.winners(1)] == ["attempt 0"]


def test_a_backup_neither_makes_nor_hides_a_retry():
    records = [record("map", 0, 0, 9, failure=BROKE), *BACKUPS, record("map", 0, 9, 10, attempt=1)]
    assert [a.caption for a in job_of(records, status()).attempts if a.retry] == ["attempt 1"]
    records = [record("map", 0, 0, 9, failure=BROKE), *BACKUPS]
    assert job_of(records, status("Mapping", stage=1)).stages[0].running == 0


def test_backups_count_in_the_chart_of_nodes_but_not_in_those_of_data():
    records = [
        *SHARED,
        record("reduce", 0, 10, 11, values=5, ended=False),
        sharing_backup("reduce", 0, 10, 11, records=50, ended=False),
        sharing_backup("reduce", 1, 10, 11, records=50),
    ]
    job = job_of(records, status("Reducing", stage=5))
    clock = charts.Clock.covering(job.attempts)
    assert [lanes.depth for lanes in charts.timeline(job.attempts, clock).lanes] == [5]
    assert charts.rates(job, clock)[0].total == 1000
    assert [[c.size for c in chart.columns] for chart in charts.partitions(job)] == [[5, None]]
    assert sharing_lines(job.attempts)[1] == "reduce-0 is shared with 1 backup"


def test_many_shared_tasks_take_a_few_lines():
    records = [sharing_backup("map", task, 0, 1, n) for task in range(7) for n in range(task + 1)]
    lines = sharing_lines(job_of(records, status()).attempts)
    assert lines[0] == "map-6 was shared with 7 backups"
    assert lines[4:] == ["3 more tasks were shared with 6 backups"]


def test_the_commands_name_backups_and_pick_none_as_the_failure(podreduce):
    logs = {each.uid: "hello\n" for each in BACKUPS}
    write_run(Path("out").absolute(), status("Failed", stage=1), BACKUPS, logs)
    assert "map-0 was shared with 4 backups" in podreduce("status ./out").out
    assert "==> map-0, backup 3 on node1 <==" in podreduce("logs ./out").out
    assert "map-0/backup 3| hello" in podreduce("logs ./out --follow").out
    assert "has failed" in podreduce("logs ./out --failed").err
    assert "no failed attempt" in podreduce("debug ./out --task map-0").err


def test_the_pages_name_backups_and_show_their_records():
    write_run(Path("out").absolute(), status(), SHARED)
    with serving(open_site("./out", None, None)) as url:
        overview, attempt = page(f"{url}job"), page(f"{url}attempt?uid={BACKUPS[2].uid}")
    assert "map-0 was shared with 4 backups" in overview and "map-0, backup 3:" in overview
    assert "map-0, backup 3 <" in attempt and "made the calls for 321 records" in attempt
    assert ">backup 1</span>" in attempt and ">400</td>" in attempt
    assert "attempt 100" not in overview + attempt and ">1002" not in attempt


def test_saved_work_counts_a_shared_task_once(tmp_path):
    write_history(tmp_path, SHARED)
    Router().put(f"{tmp_path}/work/journals/a/b", b"")
    assert _saved_seconds(Router(), str(tmp_path)) == 10
