"""Backups that take some of a slow task's calls."""

import pytest

from tests.support.scheduling import Table

FIRST_WAVE = ["map-0/1000", "map-0/1001", "map-0/1002"]


def offering(maps=1, **spec):
    table = Table.planned((maps, 1), **{"parallelism": 8} | spec)
    return table.change("map-0/0", offered_at=table.now).decide()


def test_none_starts_without_an_offer():
    assert not Table.planned((1, 1), parallelism=8).wait(9999).started


def test_they_start_in_waves_up_to_the_parallelism():
    table = offering()
    assert table.started == FIRST_WAVE and table.assignment("map-0/1000").is_sharing
    assert not table.wait(1).started
    assert len(table.wake().started) == 4 and not table.wait(9999).started


def test_none_starts_once_the_offer_is_withdrawn():
    assert not offering().change("map-0/0", offered_at=None).wait(9999).started


def test_none_starts_when_backups_are_turned_off():
    table = offering(backupTasks=False)
    assert not table.started and not table.assignment("map-0/0").may_offer


def test_a_task_that_waits_comes_first():
    table = offering(maps=3, parallelism=2)
    assert table.succeed("map-1/0").started == ["map-2/0"]
    assert table.succeed("map-2/0").started == ["map-0/1000"]


def test_two_tasks_get_as_many_each():
    table = Table.planned((2, 1), parallelism=6)
    table.change("map-0/0", offered_at=1000).change("map-1/0", offered_at=1000).decide()
    assert sorted(table.started) == ["map-0/1000", "map-0/1001", "map-1/1000", "map-1/1001"]


def test_the_checkpoint_holds_nothing_of_them():
    table = Table.planned((1, 1), parallelism=4).decide()
    before = table.status.checkpoint
    table.change("map-0/0", offered_at=table.now).decide()
    table.succeed("map-0/1000").fail("map-0/1001").lose("map-0/1002")
    assert table.status.checkpoint == before and not table.status.failures


def test_one_that_found_no_work_is_not_replaced_until_a_new_offer():
    table = offering(parallelism=2).wait(1).succeed("map-0/1000").wait(99)
    assert table.live == ["map-0/0"]
    assert table.change("map-0/0", offered_at=table.now).decide().started == ["map-0/1001"]


def test_after_three_have_failed_no_more_start_and_the_job_goes_on():
    table = offering(parallelism=2, maxAttempts=1)
    for name in FIRST_WAVE:
        table.fail(name, "OutOfMemory")
    assert table.wait(9999).live == ["map-0/0"]
    assert table.finish().status.phase == "Succeeded" and table.status.retries == 0


def test_they_end_with_their_task():
    assert list(offering().succeed("map-0/0").attempts) == ["seal/0"]


def test_they_go_on_while_their_task_is_retried():
    table = offering(parallelism=4).fail("map-0/0").wait(60)
    assert table.live == [*FIRST_WAVE, "map-0/1"]


@pytest.mark.parametrize(
    ("edit", "left"), [({"parallelism": 2}, ["map-0/0", "map-0/1000"]), ({"suspend": True}, [])]
)
def test_they_are_the_first_to_give_up_their_slots(edit, left):
    assert offering().edit(**edit).live == left


def test_a_shared_task_gets_no_backup_that_repeats_it():
    table = offering(maps=2, parallelism=3).wait(20).change("map-0/0", offered_at=None)
    assert not table.succeed("map-1/0").wait(9999).started
