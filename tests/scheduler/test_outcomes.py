"""Each result is recorded once, whichever master sees it and however often."""

from dataclasses import replace

import pytest

from podreduce.spec.protocol import Failure
from tests.support.scheduling import Table


def test_a_pass_leaves_its_arguments_alone_and_repeats_itself():
    table = Table.planned((6, 1)).fail("map-2/0").end("map-0/0", counters={"words": 3})
    before = table.status.model_copy(deep=True)
    assert table.ask() == table.ask()
    assert table.status == before


def test_attempts_seen_again_after_the_write_are_not_counted_again():
    table = Table.planned((6, 1)).end("map-0/0", counters={"words": 3})
    shown = dict(table.attempts)
    table.fail("map-1/0")
    table.attempts = shown | table.attempts
    table.decide()
    assert (table.status.maps, table.status.counters) == ("1/6", {"words": 3})
    assert table.stopped == ["map-0/0"]


def test_a_failure_seen_again_is_not_spent_again():
    table = Table.planned((1, 1), maxAttempts=2)
    failed = table.change("map-0/0", leaving=True).fail("map-0/0").attempts["map-0/0"]
    table.decide().decide()
    assert table.attempts["map-0/0"] == failed
    assert (table.status.phase, table.status.retries) == ("Mapping", 1)


def test_two_winners_of_one_task_count_once():
    table = Table.planned((2, 1))
    table.attempts["twin"] = replace(table.attempts["map-0/0"], uid="twin", name="twin", number=1)
    table.succeed("map-0/0", "twin", counters={"words": 3})
    assert table.status.counters == {"words": 3}


def test_a_new_master_adopts_running_attempts():
    table = Table.planned((6, 1)).succeed("map-0/0").decide()
    assert table.live == ["map-1/0", "map-2/0", "map-3/0", "map-4/0"]
    assert not table.started
    assert not table.stopped


def test_a_finished_pod_removed_unseen_runs_again_and_counts_once():
    table = Table.planned((2, 1))
    del table.attempts["map-0/0"]
    assert table.decide().started == ["map-0/0"]
    assert table.succeed("map-0/0", counters={"words": 3}).status.counters == {"words": 3}


def test_a_new_stage_is_stored_before_its_tasks_start_but_mere_progress_need_not_be():
    assert Table().decide().decision.store_first
    table = Table.planned((6, 1))
    assert table.decision.store_first
    assert not table.succeed("map-0/0").decision.store_first
    assert table.started == ["map-4/0"]


def test_a_master_with_an_old_status_leaves_later_attempts_alone():
    table = Table.planned((1, 2)).run_until("seal")
    old = table.status
    table.run_until("reduce").status = old
    assert not table.ask().stop


def test_the_seal_replaces_provisional_counters():
    table = Table.planned((2, 1)).succeed("map-0/0", "map-1/0", counters={"words": 3})
    assert table.status.counters == {"words": 6}
    assert table.succeed("seal/0", counters={"words": 5}).status.counters == {"words": 5}


def test_counters_stay_within_64_bits():
    table = Table.planned((3, 1)).succeed("map-0/0", "map-1/0", counters={"n": 2**63 - 1})
    assert table.status.counters == {"n": 2**63 - 1}


def test_a_warning_is_listed_once():
    table = Table.planned((1, 1)).run_until("seal").succeed("seal/0", warning="odd keys")
    table.run_until("commit").succeed("commit/0", warning="odd keys")
    assert table.status.warnings == ["odd keys"]


@pytest.mark.parametrize("maps", [1, 2])
def test_a_retry_that_ends_before_the_failure_is_stored_still_counts_once(maps):
    table = Table.planned((maps, 1))
    stored, failed = (
        table.status,
        table.end("map-0/0", failure=Failure("UserError", "boom")).attempts["map-0/0"],
    )
    table.decide().wake()
    table.status, table.attempts["map-0/0"] = stored, failed
    table.succeed("map-0/1")
    assert [failure.task for failure in table.status.failures] == ["map-0"]
    table.attempts["map-0/0"] = failed
    assert table.decide().status.retries == 1
