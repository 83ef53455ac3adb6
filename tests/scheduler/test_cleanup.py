"""Cleaning up after success and on deletion."""

import pytest

from podreduce.errors import JobError
from podreduce.scheduler import Obstacle, State
from tests.support.scheduling import Table


@pytest.mark.parametrize(
    "make",
    [
        Table,
        lambda: Table.planned((2, 1)).edit(suspend=True),
        lambda: Table.planned((2, 1), maxAttempts=1).fail("map-0/0"),
        lambda: Table.planned((2, 1)).finish(),
    ],
    ids=["new", "suspended", "failed", "succeeded"],
)
def test_a_deleted_job_is_purged_before_it_may_go(make):
    table = make().delete()
    assert list(table.attempts) == ["cleanup/0"]
    assert table.assignment("cleanup/0").purge
    assert not table.decision.settled
    assert table.succeed("cleanup/0").decision.settled
    assert not table.status.warnings


def test_pods_go_before_the_purge_starts():
    table = Table.planned((2, 1)).delete()
    assert (table.stopped, table.started) == (["map-0/0", "map-1/0"], [])
    assert table.decide().started == ["cleanup/0"]


def test_a_pod_that_will_not_go_holds_the_purge_up_only_briefly():
    table = Table.planned((1, 1)).change("map-0/0", leaving=True).fail("map-0/0", "Disrupted")
    table.delete().decide()
    assert not table.live
    assert (table.wake().now, table.started) == (1015, ["cleanup/0"])


def test_a_running_commit_may_finish_first():
    table = Table.planned((1, 0)).run_until("commit").delete()
    assert table.live == ["commit/0"]
    assert table.succeed("commit/0").status.phase == "Succeeded"
    assert table.assignment("cleanup/0").purge


def test_a_commit_that_takes_too_long_is_stopped_before_the_purge_starts():
    table = Table.planned((1, 0)).run_until("commit").delete().wake()
    assert (table.now, table.stopped, table.started) == (1060, ["commit/0"], [])


def test_a_job_deleted_while_no_master_ran_is_still_purged():
    table = Table.planned((1, 0)).finish()
    assert table.show(deleted_at=table.now - 86_400).started == ["cleanup/0"]


def test_a_master_that_was_down_before_it_could_start_the_purge_still_does():
    assert Table.planned((1, 0)).delete().wait(86_400).started == ["cleanup/0"]


def test_deletion_ends_with_the_store_down():
    table = Table().delete().fail("cleanup/0", "StoreUnavailable").wake()
    assert table.fail("cleanup/1", "StoreUnavailable").decision.settled


@pytest.mark.parametrize(
    ("attempt", "seconds"),
    [
        ({"state": State.WAITING, "obstacle": Obstacle("no such Secret")}, 15),
        ({"state": State.WAITING, "obstacle": Obstacle("no room", queued=True)}, 300),
        ({"state": State.RUNNING}, 600),
    ],
)
def test_deletion_ends_though_the_purge_does_not(attempt, seconds):
    table = Table().delete().change("cleanup/0", **attempt).decide().wake()
    assert (table.now - 1000, table.decision.settled, table.live) == (seconds, True, [])


def test_deletion_ends_where_no_pod_may_be_made():
    assert Table().show(refusal=Obstacle("namespace is ending")).delete().wake().decision.settled
    assert Table().show(violation=JobError("Forbidden", "no")).delete().decision.settled


def test_a_failed_cleanup_leaves_the_job_succeeded_and_says_what_is_left():
    table = Table.planned((1, 0), maxAttempts=1).run_until("cleanup").fail("cleanup/0")
    assert (table.status.phase, table.decision.settled) == ("Succeeded", True)
    assert table.status.warnings[0].endswith("may be left in s3://bucket/_podreduce/job-uid")


def test_a_failed_job_is_not_cleaned_up_so_that_it_can_resume():
    assert not Table.planned((1, 0), maxAttempts=1).fail("map-0/0").wait(9999).started
