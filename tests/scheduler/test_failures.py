"""What each class of failure costs."""

import pytest

from podreduce.scheduler.failures import MOST_REWINDS
from podreduce.spec.protocol import Failure, Loss
from tests.support.scheduling import MEMORY, Table


@pytest.mark.parametrize(
    "reason", ["UserError", "Crashed", "Stalled", "DiskFull", "StoreUnavailable", "TooEarly"]
)
def test_a_failing_task_backs_off_and_then_fails_the_job(reason):
    table, waits = Table.planned((2, 1)), []
    for number in range(3):
        assert not table.fail(f"map-1/{number}", reason).started
        assert table.status.message == "Retrying map-1: boom"
        waits.append(table.decision.wake_at - table.now)
        assert table.wake().started == [f"map-1/{number + 1}"]
    table.fail("map-1/3", reason, "KeyError at job.py:4")
    assert waits == [1, 2, 4]
    assert (table.status.phase, table.status.reason) == ("Failed", reason)
    assert table.status.message == "map-1 failed 4 times: KeyError at job.py:4"


def test_a_failed_job_keeps_only_the_pod_that_failed_it():
    table = Table.planned((3, 1), maxAttempts=1).fail("map-1/0").decide()
    assert list(table.attempts) == ["map-1/0"]
    assert table.status.failures[-1].pod == table.attempts["map-1/0"].name
    assert table.decision.settled


def test_back_off_stops_growing_at_a_minute():
    table = Table.planned((1, 1), maxAttempts=99)
    for number in range(30):
        table.fail(f"map-0/{number}").wake()
    assert table.fail("map-0/30").decision.wake_at == table.now + 60
    assert (len(table.status.failures), table.status.retries) == (5, 31)


def test_a_node_whose_clock_is_ahead_does_not_lengthen_the_back_off():
    table = Table.planned((1, 1))
    table.end("map-0/0", failure=Failure("UserError", "boom"))
    table.change("map-0/0", ended_at=table.now + 3600)
    assert table.decide().decision.wake_at == table.now + 1


def test_a_fatal_plan_fails_at_once_with_its_own_words():
    table = Table().decide().fail("plan/0", "OutputExists", "s3://b/out holds files", fatal=True)
    assert (table.status.reason, table.status.message) == ("OutputExists", "s3://b/out holds files")
    assert not table.live


def test_a_fatal_task_is_named():
    table = Table.planned((2, 1)).fail("map-1/0", "BadPair", "not a pair", fatal=True)
    assert table.status.message == "map-1 failed: not a pair"


def test_a_lost_pod_is_replaced_at_once_and_spends_nothing():
    table = Table.planned((2, 1), maxAttempts=1).succeed("map-0/0")
    for number in range(6):
        assert table.lose(f"map-1/{number}").started == [f"map-1/{number + 1}"]
    assert (table.status.maps, table.status.retries) == ("1/2", 6)


def test_pods_lost_in_a_loop_are_slowed_down():
    table = Table.planned((1, 1), maxAttempts=1)
    for number in range(6):
        table.lose(f"map-0/{number}")
    assert not table.lose("map-0/6").started
    assert table.wake().started == ["map-0/7"]


def test_a_pod_that_outlives_its_node_changes_nothing():
    table = Table.planned((2, 1))
    zombie = table.attempts["map-0/0"]
    before = table.lose("map-0/0").succeed("map-0/1", counters={"n": 1}).status
    table.attempts["map-0/0"] = zombie
    assert table.succeed("map-0/0", counters={"n": 1}).status == before


@pytest.mark.parametrize(
    ("spec", "mebibytes"),
    [
        ({}, [512, 1024, 2048]),
        ({"maxMemory": "1536Mi"}, [512, 1024, 1536]),
        ({"maxMemory": "256Mi"}, [512]),
        ({"map": {"resources": {"limits": {"memory": "100Mi"}}}}, [100, 200, 400]),
        ({"map": {"resources": {"requests": {"memory": "1Gi"}}}}, [1024, 2048, 4096]),
    ],
)
def test_memory_doubles_up_to_its_ceiling_before_an_attempt_is_spent(spec, mebibytes):
    table, seen = Table.planned((1, 1), maxAttempts=1, **spec), []
    while table.live:
        seen.append(table.assignment(table.live[0]).memory >> 20)
        table.fail(table.live[0], "OutOfMemory", "killed")
    assert seen == mebibytes
    assert table.status.message.endswith("; raise the memory limit or maxMemory")


def test_only_the_killed_task_gets_more_memory():
    table = Table.planned((2, 1), parallelism=1).fail("map-0/0", "OutOfMemory").succeed("map-0/1")
    assert table.assignment("map-1/0").memory == MEMORY


def test_a_commit_gets_more_attempts_than_a_task():
    table = Table.planned((1, 0), maxAttempts=1).run_until("commit")
    for number in range(7):
        table.fail(f"commit/{number}", "Crashed").wake()
    assert table.succeed("commit/7").status.phase == "Succeeded"


@pytest.mark.parametrize(("finder", "again"), [("seal/0", "map-1/0"), ("commit/0", "reduce-1/0")])
def test_output_that_nothing_has_read_is_made_again_at_once(finder, again):
    table = Table.planned((3, 2)).run_until(finder).fail(finder, "OutputLost", lost="1")
    assert (table.live, table.assignment(again).epoch) == ([again], 1)
    assert table.decision.store_first
    assert table.finish().status.phase == "Succeeded"


def test_a_plan_decides_what_follows_from_any_other_loss():
    table = Table.planned((2, 3)).run_until("reduce").succeed("reduce-0/0")
    old = table.assignment("reduce-0/0").manifest
    table.end("reduce-2/0").fail("reduce-1/0", "OutputLost", lost="0", stage=1)
    told = table.assignment("plan/0")
    assert (told.epoch, told.manifest, told.loss) == (1, old, Loss(1, "0"))
    assert table.succeed("plan/0").live == ["map-0/0"]
    assert table.run_until("reduce").live == ["reduce-0/0", "reduce-1/0", "reduce-2/0"]
    assert table.assignment("reduce-0/0").manifest != old


def test_output_is_made_again_a_bounded_number_of_times():
    table = Table.planned((1, 1))
    for _ in range(MOST_REWINDS + 1):
        table.run_until("reduce").fail("reduce-0/0", "OutputLost", "bad", lost="0", stage=1)
    assert table.status.message == "Working data keeps being lost: bad"


def test_each_further_stage_may_lose_output_as_often():
    table = Table.planned(*[(1, 0)] * (MOST_REWINDS + 3))
    for step in range(2, MOST_REWINDS + 3):
        table.run_until(seal := f"step{step}-seal/0").fail(seal, "OutputLost", lost="0")
    assert table.finish().status.phase == "Succeeded"


def test_lost_tasks_that_do_not_exist_are_ignored():
    table = Table.planned((2, 1)).run_until("seal")
    assert table.fail("seal/0", "OutputLost", lost="1-999999999").live == ["map-1/0"]
