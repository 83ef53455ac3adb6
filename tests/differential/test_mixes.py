"""The short form. `make chaos` tries 2,000 seeds."""

from tests.differential.trial import try_seed


def test_random_mixes_of_features_give_what_a_sequential_run_gives():
    happened = set().union(*map(try_seed, range(80)))
    assert happened >= {
        *(f"a killed {kind}" for kind in ("plan", "map", "seal", "reduce", "commit")),
        *("a resume", "a retype", "commit.replaced_partitions", "merge.input_bytes"),
        *("map.reused_tasks", "map.skipped", "map.spills", "reduce.emitted.side"),
    }
