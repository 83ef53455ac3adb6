"""The real operator and scheduler against seeded faults. The invariants are in `referee`."""

import pytest

from tests.simulation.run import Simulation

SCHEDULES, BATCH = 2000, 200
RARE_SEEDS = [995, 137]  # they reach the rarest of the hard cases, so the search can end early


@pytest.mark.repeat_except(first=0)
@pytest.mark.parametrize("first", range(0, SCHEDULES, BATCH))
def test_every_schedule_keeps_the_invariants(first):
    for seed in range(first, first + BATCH):
        try:
            Simulation(seed).run()
        except Exception as error:
            error.add_note(f"Replay it: python -m tests.simulation.run {seed}")
            raise


def test_a_seed_replays_exactly():
    assert Simulation(7).run().clock.trace == Simulation(7).run().clock.trace


def test_the_schedules_reach_the_hard_cases():
    wanted = {
        "backup",
        "a follow-up",
        "purge",
        "rewind",
        "resume",
        "second step",
        "outlived its node",
    }
    wanted |= {"merge", "mended code", "refused code", "a reused task was lost"}
    wanted |= {"a plan after a loss", "deleted results", "fusion", "a stage that waits"}
    wanted |= {"a sharing backup"}
    for seed in [*RARE_SEEDS, *range(SCHEDULES)]:
        simulation = Simulation(seed).run()
        cluster = simulation.cluster
        for pod in cluster.history:
            reached = {
                "backup": pod.assignment.backup,
                "a sharing backup": pod.assignment.is_sharing,
                "a follow-up": pod.result and pod.result.follow_up,
                "purge": pod.assignment.purge,
                "rewind": cluster.job.status.checkpoint.rewinds,
                "resume": cluster.job.resume_token,
                "merge": pod.assignment.kind == "merge",
                "mended code": cluster.job.status.revision and cluster.job.status.revision.accepted,
                "refused code": pod.assignment.revising and not simulation.store.edited,
                "a reused task was lost": pod.assignment.task == "map-0"
                and simulation.store.reused,
                "second step": pod.assignment.label,
                "a plan after a loss": pod.assignment.loss,
                "deleted results": simulation.store.deleted,
                "fusion": any(m.stage.fused for m in simulation.store.manifests.values()),
                "a stage that waits": any(
                    len(m.sealed) < len(m.others) for m in simulation.store.manifests.values()
                ),
                "outlived its node": pod.cut_off and pod.result,
            }
            wanted -= {case for case, is_reached in reached.items() if is_reached}
        if not wanted:
            break
    assert not wanted
