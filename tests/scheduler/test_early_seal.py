"""The seal that starts while the last tasks run."""

from tests.support.scheduling import Table


def sealing_early(*steps, **spec):
    return Table.planned(*steps or [(2, 1)], early_seal=True, **spec).decide()


def test_it_starts_once_all_that_remain_are_running():
    table = sealing_early((3, 1), parallelism=2)
    assert table.live == ["map-0/0", "map-1/0"]
    assert table.succeed("map-0/0").started == ["map-2/0"]
    assert table.decide().started == ["seal/0"]
    assert table.assignment("seal/0").early


def test_it_is_adopted_when_the_tasks_end():
    table = sealing_early().succeed("map-0/0", "map-1/0")
    assert (table.live, table.started) == (["seal/0"], [])


def test_its_success_proves_that_the_tasks_finished():
    table = sealing_early().succeed("seal/0")
    assert (table.live, table.status.maps) == (["reduce-0/0"], "2/2")


def test_giving_up_costs_nothing_and_the_next_waits_for_the_tasks():
    table = sealing_early(maxAttempts=1).fail("seal/0", "TooEarly")
    assert not table.decide().started
    assert table.succeed("map-0/0", "map-1/0").started == ["seal/1"]
    assert not table.assignment("seal/1").early
    assert table.status.retries == 0


def test_it_makes_way_for_a_retry_and_that_is_no_failure():
    table = sealing_early()
    seal = table.attempts["seal/0"]
    assert "seal/0" in table.lose("map-1/0").stopped
    table.attempts["seal/0"] = seal
    table.change("seal/0", leaving=True).fail("seal/0", "Disrupted")
    assert table.succeed("map-0/0", "map-1/1").started == ["seal/1"]
    assert [failure.task for failure in table.status.failures] == ["map-1"]


def test_none_after_output_was_lost_as_the_old_receipt_would_satisfy_it():
    table = sealing_early().run_until("reduce").fail("reduce-0/0", "OutputLost", lost="0", stage=1)
    assert table.succeed("plan/0").decide().live == ["map-0/0"]


def test_a_commit_never_starts_early():
    assert sealing_early((2, 0)).live == ["map-0/0", "map-1/0"]
