"""The short forms. `make chaos` tries 2,000 seeds."""

import pytest

from tests.differential import endings
from tests.differential.graph_trial import GraphTrial
from tests.differential.trial import Trial, try_seed
from tests.support.detours import DETOURS

SEEDS = {Trial: range(80), GraphTrial: range(50)}


def try_until_covered(kind, chosen, wanted):
    """The chosen seeds reach all that is wanted. If a change spoils that, others make up for it."""
    happened = set().union(*(try_seed(seed, kind) for seed in chosen))
    for seed in SEEDS[kind]:
        if happened >= wanted:
            break
        happened |= try_seed(seed, kind)
    assert happened >= wanted


def test_random_mixes_of_features_give_what_a_sequential_run_gives():
    wanted = {
        *(f"a killed {kind}" for kind in ("plan", "map", "seal", "reduce", "commit")),
        *("a resume", "a retype", "commit.replaced_partitions", "merge.input_bytes"),
        *("map.reused_tasks", "map.skipped", "map.spills", "reduce.emitted.side"),
        *("plan.pinned_datasets", "map.replayed_records", "reduce.replayed_records"),
        *("a sharing backup", "a killed sharing backup"),
    }
    try_until_covered(Trial, [*range(15), 21, 24, 27, 31, 36], wanted)


def test_random_graphs_give_what_a_sequential_run_gives():
    wanted = {
        *("a fused map", "a plan after a loss", "merge.input_bytes"),
        *("map.reused_tasks", "map.emitted.emitted", "sort.map.input_records"),
        *("inner", "semi", "anti", "has_partition_by", "reads_itself", "map.skipped"),
        *(
            "attempts that overlap",
            "branches that overlap",
            "a tar input",
            "until a step",
            *DETOURS,
        ),
        *(f"the ending {each}" for each in endings.STEPS),
    }
    try_until_covered(GraphTrial, [1, 8, 13, 14, 24, 31, 36, 37, 39, 42, 44, 45, 47], wanted)


@pytest.mark.repeat
@pytest.mark.parametrize(("kind", "seed"), [(kind, n) for kind in SEEDS for n in SEEDS[kind]])
def test_every_seed(kind, seed):
    try_seed(seed, kind)
