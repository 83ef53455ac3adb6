"""The order of tasks, and what each is told."""

import pytest

from podreduce.schedule import State
from podreduce.schedule.stages import stages_of
from podreduce.spec.status import StepShape
from tests.support.scheduling import Table


@pytest.mark.parametrize(
    ("steps", "waves"),
    [
        ([(2, 2)], "map-0 map-1, seal, reduce-0 reduce-1, commit, cleanup"),
        ([(2, 0)], "map-0 map-1, commit, cleanup"),
        (
            [(1, 1), (1, 1)],
            "map-0, seal, reduce-0, seal, step2-map-0, step2-seal, step2-reduce-0, commit, cleanup",
        ),
        ([(1, 0), (1, 0)], "map-0, seal, step2-map-0, commit, cleanup"),
    ],
)
def test_tasks_run_in_order(steps, waves):
    table, seen = Table.planned(*steps), []
    while table.live:
        seen.append(" ".join(table.assignment(name).task for name in table.live))
        table.succeed(*table.live)
    assert ", ".join(seen) == waves
    assert table.decision.settled
    assert not table.attempts


def test_phases_and_progress():
    table = Table()
    table.starts_at_once = False
    assert table.decide().status.phase == "Pending"
    assert table.change("plan/0", state=State.RUNNING).decide().status.phase == "Planning"
    table.succeed("plan/0", steps=[(2, 1)])
    seen = []
    while table.live:
        seen.append((table.status.phase, table.status.maps, table.status.reduces))
        table.succeed(table.live[0])
    assert seen == [
        ("Mapping", "0/2", "0/1"),
        ("Mapping", "1/2", "0/1"),
        ("Mapping", "2/2", "0/1"),
        ("Reducing", "2/2", "0/1"),
        ("Committing", "2/2", "1/1"),
        ("Succeeded", "2/2", "1/1"),
    ]
    assert [(c.type, c.status) for c in table.status.conditions] == [("Complete", "True")]


def test_reducers_read_the_one_seal_that_counts():
    table = Table.planned((1, 2)).run_until("seal").lose("seal/0")
    seal = table.attempts["seal/1"].uid
    table.succeed("seal/1")
    assert [table.assignment(name).manifests for name in table.live] == [("uid-0", seal)] * 2


@pytest.mark.parametrize("steps", [[], [(0, 1)]])
def test_an_image_that_exits_without_planning_fails_the_job(steps):
    table = Table.planned(*steps, maxAttempts=1)
    assert table.status.phase == "Failed"
    assert "is this a podreduce image?" in table.status.message


def test_the_image_is_fixed_at_the_start():
    table = Table().decide()
    table.show(defaults=type(table.world.defaults)(parallelism=4, memory=1, image="worker:2"))
    assert table.status.checkpoint.image == "worker:1"
    assert Table(image="mine").decide().status.checkpoint.image == "mine"


def test_each_stage_names_what_it_reads_and_where_it_goes_back_to():
    stages = stages_of([StepShape(maps=2, reducers=2), StepShape(maps=2, reducers=0)])
    assert [(stage.kind, stage.reads, stage.goes_back_to) for stage in stages[:-1]] == [
        ("plan", None, None),
        ("map", 0, None),
        ("seal", 0, 1),
        ("reduce", 2, 1),
        ("seal", 2, 3),
        ("map", 4, 3),
        ("commit", 4, 5),
    ]
