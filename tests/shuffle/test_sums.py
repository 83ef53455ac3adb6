"""`reduce=sum` gives one result, however the maps have grouped the values."""

import math
import random
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

from tests.support.shuffle import merger, partitions

pytestmark = pytest.mark.usefixtures("core")


def sums(values):
    """The distinct results of several groupings."""
    found = {}
    for seed in range(6):
        dice = random.Random(seed)
        cuts = [0, *sorted(dice.choices(range(len(values)), k=seed)), len(values)]
        maps = ([("k", value) for value in values[start:end]] for start, end in pairwise(cuts))
        runs = [partitions(pairs, combine=sum)[0] for pairs in maps]
        ((_, total),) = merger(runs).reduce(sum)
        found[repr(total.tolist() if isinstance(total, np.ndarray) else total)] = total
    return list(found.values())


@pytest.mark.parametrize("spread", [0, 40, 900])
@pytest.mark.parametrize("count", [3, 2000])
def test_floats_give_what_fsum_gives(spread, count):
    dice = random.Random(spread)
    values = [math.ldexp(dice.uniform(-1, 1), dice.randint(-spread, spread)) for _ in range(count)]
    assert sums(values) == [math.fsum(values)]


@pytest.mark.parametrize(
    ("values", "total"),
    [
        ([1, 1e16, 1, -1e16, True, 0.5], 3.5),
        ([1, 2, 0.0], 3.0),
        ([2**70 + 1, 0.5, -(2**70)], 1.5),
        ([1.7e308, 1.7e308, -1.7e308, 1.0], 1.7e308),
        ([1.7e308, 1.7e308, 1.0], math.inf),
        ([1.0, -math.inf, 1.7e308, 1.7e308], -math.inf),
        ([math.inf, 1.0, -math.inf], math.nan),
        ([1, math.nan, 2.0], math.nan),
        ([-0.0, -0.0], 0.0),
        ([True], 1),
        ([np.float64(0.1)] * 10, 1.0),
        ([2, Fraction(1, 3), 1], Fraction(10, 3)),
        ([Decimal("1e30"), Decimal("0.1"), Decimal("-1e30"), 1], Decimal("1.1")),
        ([Counter(a=0.1, b=1)] * 40 + [Counter(b=-40)], Counter(a=4.0, b=0)),
    ],
)
def test_edges(values, total):
    assert repr(sums(values)) == repr([total])


def test_arrays_of_floats_are_added_in_input_order():
    arrays = list(np.random.default_rng(0).normal(size=(200, 3)))
    (total,) = sums(arrays)
    assert total.tolist() == sum(arrays).tolist()


def test_a_map_leaves_only_a_few_floats_of_a_key():
    dice = random.Random(0)
    pairs = [("k", math.ldexp(dice.random(), dice.randint(-90, 90))) for _ in range(5000)]
    assert len(list(merger(partitions(pairs, combine=sum)).reduce(None))) < 8
