"""A small stage's last task runs its seal or its commit."""

import pytest

from podreduce.scheduler import Attempt, State
from tests.support.scheduling import SMALLEST_SPEC, Table


def small(maps=2, **spec):
    return Table.planned((maps, 1), follow_ups=True, **spec)


def test_a_small_job_has_no_pod_for_a_seal_or_a_commit():
    table = small().succeed("map-0/0")
    uid = table.attempts["map-1/0"].uid
    assert table.follow_up("map-1/0").live == ["reduce-0/0"]
    assert table.assignment("reduce-0/0").manifest == f"{uid}-then"
    assert table.status.counters == {"all": 9}
    assert table.follow_up("reduce-0/0").status.phase == "Succeeded"
    assert table.live == ["cleanup/0"]


def test_its_success_proves_that_the_other_tasks_finished():
    table = small().follow_up("map-1/0")
    assert (table.live, table.status.maps, table.status.retries) == (["reduce-0/0"], "2/2", 0)


def test_if_no_task_runs_it_then_a_pod_does():
    assert small().succeed("map-0/0", "map-1/0").live == ["seal/0"]


def test_a_seal_that_has_missed_an_edit_is_not_taken():
    table = small().succeed("map-0/0").edit(parallelism=9).follow_up("map-1/0")
    assert table.live == ["seal/0"] and table.assignment("seal/0").parallelism == 9


def test_a_commit_is_taken_whatever_was_edited():
    table = small().run_until("reduce").edit(parallelism=9).follow_up("reduce-0/0")
    assert table.status.phase == "Succeeded"


def test_a_report_that_claims_a_seal_and_has_no_next_stage_is_not_taken():
    table = small(1)
    digest = table.assignment("map-0/0").follow_up.digest
    assert table.succeed("map-0/0", follow_up=digest).live == ["seal/0"]


@pytest.mark.parametrize(("maps", "spec"), [(65, {}), (2, {"cache": {"path": "s3://bucket/c"}})])
def test_none_for_a_large_stage_or_with_a_cache(maps, spec):
    assert small(maps, **spec).assignment("map-0/0").follow_up is None


def test_none_after_output_was_lost_as_the_old_receipt_would_satisfy_it():
    table = small().run_until("reduce").fail("reduce-0/0", "OutputLost", lost="0", stage=1)
    assert table.succeed("plan/0").assignment("map-0/0").follow_up is None


@pytest.mark.parametrize(
    "spec",
    [
        {"output": SMALLEST_SPEC["output"] | {"overwrite": True}},
        {"output": SMALLEST_SPEC["output"] | {"format": "files"}},
        {"namedOutputs": {"other": {"path": "s3://bucket/other", "overwrite": True}}},
        {"activeDeadlineSeconds": 999},
    ],
)
def test_a_commit_that_must_not_be_cut_short_has_a_pod_of_its_own(spec):
    table = small(**spec).follow_up("map-0/0")
    assert table.assignment("reduce-0/0").follow_up is None


def test_a_seal_that_release_0_2_started_early_may_give_up_for_free():
    table = small(1, maxAttempts=1)
    early = table.assignment("map-0/0").follow_up
    table.attempts["early"] = Attempt.of(early, "early", state=State.RUNNING)
    assert table.fail("early", "TooEarly").succeed("map-0/0").live == ["seal/1"]
    assert table.status.retries == 0
