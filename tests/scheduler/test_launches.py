"""Which attempts start, how many, and where."""

from podreduce.scheduler import State
from tests.support.scheduling import Table


def test_parallelism_bounds_the_attempts_and_a_freed_slot_is_filled_at_once():
    table = Table.planned((9, 1), parallelism=2)
    assert table.live == ["map-0/0", "map-1/0"]
    assert table.succeed("map-1/0").live == ["map-0/0", "map-2/0"]


def test_a_pod_that_has_not_begun_holds_its_slot():
    assert not Table.planned((9, 1)).change("map-0/0", state=State.WAITING).decide().started


def test_raising_parallelism_starts_more():
    assert Table.planned((9, 1)).edit(parallelism=6).started == ["map-4/0", "map-5/0"]


def test_lowering_parallelism_keeps_those_furthest_along_and_spends_nothing():
    table = Table.planned((4, 1), maxAttempts=1)
    table.change("map-0/0", state=State.WAITING, started_at=None)
    table.change("map-1/0", started_at=table.now + 1)
    assert table.edit(parallelism=2).live == ["map-2/0", "map-3/0"]
    assert table.decision.store_first
    assert table.succeed(*table.live).live == ["map-0/1", "map-1/1"]
    assert table.status.retries == 0


def test_a_task_keeps_its_slot_through_its_back_off():
    assert Table.planned((9, 1), parallelism=2).fail("map-0/0").live == ["map-1/0"]


def test_edited_limits_reach_the_next_attempt():
    table = Table.planned((2, 1), parallelism=1)
    table.edit(skipBadRecords=3, stallSeconds=9, map={"resources": {"limits": {"memory": "1Gi"}}})
    told = table.succeed("map-0/0").assignment("map-1/0")
    assert (told.skip_bad_records, told.stall_seconds, told.memory) == (3, 9, 1 << 30)


def test_only_the_maps_of_an_input_prefer_its_nodes():
    inputs = [{"path": "s3://b/a", "near": {"zone": "a"}}, {"path": "s3://b/b"}]
    inputs.append({"path": "s3://b/c", "near": {"zone": "c"}})
    table = Table(inputs=inputs).decide()
    table.succeed("plan/0", steps=[(3, 1), (1, 1)], input_shards=[1, 0, 2]).finish()
    near = {name: launch.near["zone"] for name, launch in table.launches.items() if launch.near}
    assert near == {"map-0/0": "a", "map-1/0": "c", "map-2/0": "c"}
    assert not Table(inputs=inputs).delete().launches["cleanup/0"].near


def test_a_step_has_its_own_parallelism_above_or_below_the_jobs():
    steps = {"step1": {"parallelism": 6}, "step2": {"parallelism": 1}}
    table = Table.planned((9, 9), (9, 0), (9, 0), parallelism=3, steps=steps)
    for task, slots in (("map", 6), ("reduce", 6), ("step2-map", 1), ("step3-map", 3)):
        live = table.run_until(task).live
        assert (len(live), table.assignment(live[0]).parallelism) == (slots, slots)


def test_an_edit_of_a_steps_parallelism_applies_at_once():
    table = Table.planned((9, 1))
    assert len(table.edit(steps={"step1": {"parallelism": 2}}).live) == 2
    assert len(table.edit(steps={"step1": {"parallelism": 7}}).live) == 7


def test_a_follow_up_and_a_merge_have_the_jobs_parallelism():
    table = Table.planned((2, 9), follow_ups=True, steps={"step1": {"parallelism": 7}}).decide()
    assert table.assignment("map-0/0").follow_up.parallelism == 4
    table.succeed("map-0/0", "map-1/0").succeed("seal/0", stage={"kind": "merge", "number": 3})
    assert table.live == [f"merge-{index}/0" for index in range(4)]
