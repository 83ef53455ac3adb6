"""The order of tasks, and what each is told."""

import pytest

from podreduce.scheduler import State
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
    assert [table.assignment(name).manifest for name in table.live] == [seal] * 2


def test_an_image_that_exits_without_planning_fails_the_job():
    table = Table.planned(maxAttempts=1)
    assert table.status.phase == "Failed"
    assert "is this a podreduce image?" in table.status.message


def test_a_seal_cannot_send_the_job_to_an_earlier_stage():
    table = Table.planned((1, 1), maxAttempts=1).run_until("seal")
    assert table.succeed("seal/0", stage={"number": 1}).status.phase == "Failed"


def test_the_image_is_fixed_by_the_plan():
    table = Table.planned((1, 1))
    table.show(defaults=type(table.world.defaults)(parallelism=4, memory=1, image="worker:2"))
    assert table.edit(image="mine").status.checkpoint.image == "worker:1"
    assert Table().decide().edit(image="mine").status.checkpoint.image == "mine"


def test_the_status_says_which_step_runs():
    table = Table.planned((1, 1), (1, 0))
    assert table.status.step == "step1"
    assert table.run_until("step2-map").status.step == "step2"
    assert table.finish().status.step == ""


def test_a_step_has_its_own_memory():
    steps = {"step2": {"resources": {"limits": {"memory": "2Gi"}}}}
    table = Table.planned((1, 0), (1, 1), steps=steps).finish()
    larger = [name for name in table.launches if table.assignment(name).memory == 2 << 30]
    assert larger == ["step2-map-0/0", "step2-reduce-0/0"]


def test_a_job_is_planned_again_if_it_goes_on_with_other_settings_for_a_step():
    table = Table.planned((1, 0), maxAttempts=1).fail("map-0/0")
    table.edit(steps={"step1": {"nodeSelector": {"gpu": "yes"}}}).show(resume_token="again")
    assert table.live == ["plan/0"] and table.assignment("plan/0").manifest
