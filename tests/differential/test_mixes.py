"""The short form. `make chaos` tries 2,000 seeds."""

from tests.differential import endings
from tests.differential.graph_trial import GraphTrial
from tests.differential.trial import try_seed
from tests.support.detours import DETOURS


def test_random_mixes_of_features_give_what_a_sequential_run_gives():
    happened = set().union(*map(try_seed, range(80)))
    assert happened >= {
        *(f"a killed {kind}" for kind in ("plan", "map", "seal", "reduce", "commit")),
        *("a resume", "a retype", "commit.replaced_partitions", "merge.input_bytes"),
        *("map.reused_tasks", "map.skipped", "map.spills", "reduce.emitted.side"),
        "plan.pinned_datasets",
    }


def test_random_graphs_give_what_a_sequential_run_gives():
    happened = set().union(*(try_seed(seed, GraphTrial) for seed in range(50)))
    assert happened >= {
        *("a fused map", "a plan after a loss", "merge.input_bytes"),
        *("map.reused_tasks", "map.emitted.emitted", "sort.map.input_records"),
        *("inner", "semi", "anti", "has_partition_by", "reads_itself", "map.skipped"),
        *("attempts that overlap", "a tar input", *DETOURS),
        *(f"the ending {each}" for each in endings.STEPS),
    }
