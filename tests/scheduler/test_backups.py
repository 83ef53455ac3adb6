"""Backup tasks."""

import pytest

from podreduce.scheduler import State
from tests.support.scheduling import Table


def with_one_left(seconds=20, **spec):
    return Table.planned((4, 1), **spec).wait(seconds).succeed("map-0/0", "map-1/0", "map-2/0")


@pytest.mark.parametrize(("usual", "backup_at"), [(1, 11), (20, 40), (300, 600)])
def test_a_straggler_gets_one_backup(usual, backup_at):
    table = with_one_left(usual)
    assert not table.started
    assert table.wake().now == 1000 + backup_at
    assert table.started == ["map-3/1"]
    assert table.assignment("map-3/1").backup
    assert not table.wait(9999).started


@pytest.mark.parametrize("winner", ["map-3/0", "map-3/1"])
def test_the_first_to_finish_wins_and_the_other_is_stopped(winner):
    table = with_one_left().wake().succeed(winner)
    assert list(table.attempts) == ["seal/0"]
    assert table.status.retries == 0


def test_a_healthy_job_starts_none():
    table = Table.planned((12, 6))
    while table.live:
        table.now += 1
        due = {name: one.started_at + 20 + one.index for name, one in table.attempts.items()}
        table.succeed(*(name for name in table.live if due[name] <= table.now))
    assert not any(launch.assignment.backup for launch in table.launches.values())


def test_none_when_turned_off():
    assert not with_one_left(backupTasks=False).wait(9999).started


def test_none_while_a_task_waits_to_start():
    table = Table.planned((6, 1), parallelism=2)
    for index in range(1, 5):
        assert table.wait(20).succeed(f"map-{index}/0").started == [f"map-{index + 1}/0"]


def test_none_before_half_of_the_peers_have_finished():
    assert not Table.planned((4, 1)).succeed("map-0/0").wait(9999).started


def test_none_for_an_attempt_that_has_not_begun():
    table = with_one_left().change("map-3/0", state=State.WAITING, started_at=None)
    assert not table.wait(9999).started


def test_backups_stay_within_parallelism_and_go_to_the_slowest():
    table = Table.planned((4, 1), parallelism=3).succeed("map-0/0", "map-1/0")
    table.change("map-3/0", started_at=table.now - 1)
    assert table.wait(60).started == ["map-3/1"]


def test_a_failed_backup_leaves_the_original_running():
    assert with_one_left().wake().fail("map-3/1").wait(9999).live == ["map-3/0"]


def test_a_failed_backup_does_not_fail_the_job_while_the_original_may_finish():
    table = with_one_left(maxAttempts=1).wake().fail("map-3/1")
    assert table.succeed("map-3/0").finish().status.phase == "Succeeded"


def test_the_job_fails_once_both_have_failed():
    table = with_one_left(maxAttempts=1).wake().fail("map-3/1").fail("map-3/0").wait(1)
    table.fail("map-3/2")
    assert table.status.phase == "Failed"


def test_backups_do_not_keep_a_task_that_always_stalls_going_for_ever():
    table = with_one_left(maxAttempts=2)
    for number in range(3):
        table.wait(600).fail(f"map-3/{number}", "Stalled")
    assert table.status.phase == "Failed"


def test_a_backup_carries_on_when_the_original_fails():
    assert with_one_left().wake().fail("map-3/0").wait(5).live == ["map-3/1"]


def test_a_commit_gets_none():
    assert with_one_left().run_until("commit").wait(9999).live == ["commit/0"]
