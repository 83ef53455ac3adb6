"""One bad node neither fails a job nor hangs it."""

import pytest

from podreduce.scheduler import Obstacle, State
from tests.support.scheduling import Table

NO_IMAGE = Obstacle("ImagePullBackOff")


def stick(table, name, obstacle):
    changes = {"state": State.WAITING, "started_at": None, "placed_at": table.now}
    return table.change(name, node="bad", obstacle=obstacle, **changes).decide()


@pytest.mark.parametrize(("obstacle", "seconds"), [(NO_IMAGE, 30), (None, 120)])
def test_a_pod_that_does_not_start_is_replaced_on_another_node(obstacle, seconds):
    table = Table.planned((2, 1), maxAttempts=1).succeed("map-0/0")
    began = stick(table, "map-1/0", obstacle).now
    assert (table.wake().stopped, table.now - began) == (["map-1/0"], seconds)
    assert table.decide().launches["map-1/1"].avoid_nodes == ["bad"]
    status = table.finish().status
    assert (status.phase, status.retries, status.failures[0].node) == ("Succeeded", 1, "bad")


def test_an_image_that_no_node_can_pull_still_fails_the_job_in_time():
    table = Table.planned((1, 1))
    table.starts_at_once, began = False, table.now
    while not table.status.ended and table.now < began + 2000:
        stick(table, table.live[0], NO_IMAGE).wake().decide().wait(1)
    assert table.status.reason == "CannotStart" and "ImagePullBackOff" in table.status.message
    assert table.now - began < 610


@pytest.mark.parametrize(("reason", "is_avoided"), [("Crashed", True), ("UserError", False)])
def test_a_retry_avoids_a_node_that_may_be_to_blame(reason, is_avoided):
    table = Table.planned((1, 1)).change("map-0/0", node="bad").fail("map-0/0", reason).wake()
    assert table.launches["map-0/1"].avoid_nodes == ["bad"] * is_avoided


def test_a_node_is_trusted_again_once_a_task_succeeds_there():
    table = Table.planned((1, 1)).change("map-0/0", node="n").fail("map-0/0", "Crashed").wake()
    assert table.change("map-0/1", node="n").succeed("map-0/1").launches["seal/0"].avoid_nodes == []
