"""Nodes that are full, too small or not there yet, and the disk that a task requests."""

from dataclasses import replace

import pytest

from podreduce.scheduler import Obstacle, State
from tests.support.scheduling import Table

NO_ROOM = Obstacle("Insufficient cpu.", queued=True, needs_a_node=True)
NO_NODE = Obstacle("didn't match node affinity", needs_a_node=True)


def held_up(table, obstacle):
    for name in table.live:
        table.change(name, state=State.WAITING, node=None, obstacle=obstacle)
    return table.decide()


def test_a_purge_waits_for_a_pool_that_has_scaled_to_zero():
    table = held_up(Table.planned((1, 1)).delete().decide(), NO_NODE).wait(200)
    assert table.live == ["cleanup/0"] and not table.status.warnings
    assert table.wait(101).decision.settled


def test_a_job_with_no_data_does_not():
    assert held_up(Table().decide().delete().decide(), NO_NODE).wait(16).decision.settled


@pytest.mark.parametrize(
    ("is_trusted", "has_run", "phase"),
    [(False, False, "Failed"), (False, True, "Mapping"), (True, False, "Mapping")],
)
def test_an_older_kubernetes_cannot_keep_a_huge_pod_waiting_for_ever(is_trusted, has_run, phase):
    table = Table.planned((2, 1))
    table.show(defaults=replace(table.world.defaults, trusts_waits_for_room=is_trusted))
    held_up(table.succeed("map-0/0") if has_run else table, NO_ROOM)
    assert table.wait(3599).status.holdup == "Queued"
    assert table.wait(2).status.phase == phase


def test_the_disk_follows_the_input_and_grows_with_each_failure():
    table = Table().decide().succeed("plan/0", steps=[(1, 1)], stage={"largest_input": 1 << 30})
    table.fail("map-0/0", "DiskFull").wake().succeed("map-0/1").succeed(
        "seal/0", stage={"largest_input": 1 << 40}
    )
    names = ("plan/0", "map-0/0", "map-0/1", "reduce-0/0")
    assert [table.launches[name].disk >> 30 for name in names] == [1, 3, 6, 10]
