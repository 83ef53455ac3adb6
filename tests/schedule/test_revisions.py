"""A failed or suspended job takes mended code."""

from dataclasses import replace

import pytest

from tests.support.scheduling import Table

NEW = {"code": {"python": "new"}}


def stopped(how):
    """With both maps and one reducer done."""
    table = Table.planned((2, 2), maxAttempts=1).run_until("reduce").succeed("reduce-0/0")
    return table.fail("reduce-1/0") if how == "Failed" else table.edit(suspend=True)


def go_on(table):
    return table.edit(suspend=False).show(resume_token="again")


@pytest.mark.parametrize("how", ["Failed", "Suspended"])
@pytest.mark.parametrize(("kept", "tasks"), [(2, ["reduce-1"]), (1, ["reduce-0", "reduce-1"])])
def test_it_stays_stopped_and_then_runs_what_the_plan_did_not_keep(how, kept, tasks):
    table = stopped(how).edit(revision=NEW)
    stages = table.assignment("plan/0").revising.stages
    assert [(stage.kind, stage.finished) for stage in stages] == [("map", 2), ("reduce", 1)]
    plan = table.attempts["plan/0"].uid
    table.succeed("plan/0", steps=[(2, 2)], kept_stages=kept, worker_version=2).decide()
    assert (table.status.phase, table.status.revision.accepted, table.live) == (how, True, [])
    assert [name.partition("/")[0] for name in go_on(table).live] == tasks
    assert table.assignment(table.live[0]).revision == plan


def test_a_request_to_go_on_waits_for_the_verdict():
    table = stopped("Failed")
    table.world = replace(table.world, resume_token="again")
    assert table.edit(revision=NEW).live == ["plan/0"]
    table.succeed("plan/0", steps=[(3, 1)], worker_version=2).decide()
    assert table.live == ["map-0/0", "map-1/0", "map-2/0"]


def test_a_worker_that_knows_nothing_of_it_refuses_it():
    table = stopped("Failed").edit(revision=NEW).succeed("plan/0", steps=[(2, 2)])
    assert "too old" in table.status.revision.message and table.status.reduces == "1/2"


def test_a_running_job_takes_none():
    table = Table.planned((2, 2)).edit(revision=NEW)
    assert table.live == ["map-0/0", "map-1/0"] and table.status.revision is None


def test_it_can_be_deleted_meanwhile():
    table = stopped("Failed").edit(revision=NEW).delete().decide()
    assert table.succeed("cleanup/0").decision.settled
