"""A failed or suspended job takes mended code."""

from dataclasses import replace

import pytest

from tests.support.scheduling import Table, stages_of_a_line

NEW = {"code": {"python": "new"}}


def stopped(how):
    """With both maps and one reducer done."""
    table = Table.planned((2, 2), maxAttempts=1).run_until("reduce").succeed("reduce-0/0")
    return table.fail("reduce-1/0") if how == "Failed" else table.edit(suspend=True)


def go_on(table):
    return table.edit(suspend=False).show(resume_token="again")


@pytest.mark.parametrize("how", ["Failed", "Suspended"])
@pytest.mark.parametrize(("done", "tasks"), [("0", ["reduce-1"]), ("", ["reduce-0", "reduce-1"])])
def test_it_stays_stopped_with_what_the_plan_has_kept(how, done, tasks):
    table = stopped(how).edit(revision=NEW)
    assert table.assignment("plan/0").revising
    plan = table.attempts["plan/0"].uid
    table.succeed("plan/0", next=stages_of_a_line(table.steps)[1], done=done).decide()
    assert (table.status.phase, table.status.revision.accepted, table.live) == (how, True, [])
    assert (table.status.reduces, go_on(table).live) == (f"{2 - len(tasks)}/2", ["plan/0"])
    assert table.assignment("plan/0").manifest == plan and not table.assignment("plan/0").revising


def test_a_request_to_go_on_waits_for_the_verdict():
    table = stopped("Failed")
    table.world = replace(table.world, resume_token="again")
    assert table.edit(revision=NEW).live == ["plan/0"]
    table.succeed("plan/0", steps=[(3, 1)]).decide()
    assert table.status.revision.accepted and table.assignment("plan/0").resumed


def test_refused_code_leaves_the_job_as_it_stood():
    table = stopped("Failed").edit(revision=NEW).fail("plan/0", "CodeError", "no", fatal=True)
    assert (table.status.revision.message, table.status.reduces) == ("no", "1/2")
    assert not go_on(table).assignment("plan/0").revising


def test_a_running_job_takes_none():
    table = Table.planned((2, 2)).edit(revision=NEW)
    assert table.live == ["map-0/0", "map-1/0"] and table.status.revision is None


def test_it_can_be_deleted_meanwhile():
    table = stopped("Failed").edit(revision=NEW).delete().decide()
    assert table.succeed("cleanup/0").decision.settled
