"""Random histories of changes to a job and its input."""

import pytest

from tests.cache.histories import History


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.repeat] * (n >= 1)) for n in range(9)]
)
def test_the_cache_changes_only_the_time(tmp_path, seed):
    History(seed, tmp_path).play(8)
