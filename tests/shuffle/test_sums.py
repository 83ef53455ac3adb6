"""`reduce=sum` gives one result, however the maps have grouped the values."""

import math
import random
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.support.shuffle import merger, partitions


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
        ([np.True_, np.False_, np.True_, np.True_], 3),
        ([np.int32(10**9)] * 3, 3 * 10**9),
        ([np.uint8(200), np.uint8(200), np.uint64(2**64 - 1), np.int8(-1)], 2**64 + 398),
        ([np.float32(2**24), np.float32(1), np.float32(1)], 2.0**24 + 2),
        (
            [Decimal("12345678901234.123456789012345678"), 1],
            Decimal("12345678901235.123456789012345678"),
        ),
        ([np.array([True, False])] * 3, np.array([3, 0])),
        ([np.array([200, 1], np.uint8)] * 2 + [1], np.array([401, 3])),
        ([np.array([2**62])] * 2 + [np.array([-(2**62)])], np.array([2**62])),
        ([np.array([2**63], np.uint64)] * 2, np.array([2**64], object)),
        ([np.array([2**53 + 1, 1]), np.array([1.0, 0.5])], np.array([2.0**53 + 2, 1.5])),
        (
            [np.array([np.inf, np.nan, 1e16]), np.ones(3), np.ones(3)],
            np.array([np.inf, np.nan, 1e16 + 2]),
        ),
        ([Counter(a=np.uint8(200))] * 2, Counter(a=400)),
        ([pd.Series([True, False])] * 3, pd.Series([3, 0])),
        (
            [pd.Series([np.int8(100), np.True_], dtype=object)] * 3,
            pd.Series([300, 3], dtype=object),
        ),
        ([pd.Series([2**62])] * 3, pd.Series([3 * 2**62], dtype=object)),
        ([pd.Series([100, None], dtype="Int8")] * 3, pd.Series([300, None], dtype="Int64")),
        (
            [pd.DataFrame({"a": np.uint8([200]), "b": [0.5]})] * 2,
            pd.DataFrame({"a": [400], "b": [1.0]}),
        ),
        ([Counter(a=0.1, b=1)] * 40 + [Counter(b=-40)], Counter(a=4.0, b=0)),
    ],
)
def test_edges(values, total):
    assert repr(sums(values)) == repr([total])


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("spread", [0, 30])
def test_arrays_of_floats_give_what_fsum_gives_for_each_element(kind, spread):
    dice = np.random.default_rng(0)
    arrays = dice.normal(size=(600, 5)) * 10.0 ** dice.integers(-spread, spread + 1, (600, 5))
    (total,) = sums(list(arrays := arrays.astype(kind)))
    assert total.tolist() == list(map(math.fsum, arrays.T.tolist()))


def test_an_array_that_cannot_be_widened_is_refused():
    with pytest.raises(TypeError, match="Series of UInt8, whose sum would wrap"):
        sums([pl.Series([200], dtype=pl.UInt8)] * 2)


def test_a_map_leaves_only_a_few_floats_of_a_key():
    dice = random.Random(0)
    pairs = [("k", math.ldexp(dice.random(), dice.randint(-90, 90))) for _ in range(5000)]
    assert len(list(merger(partitions(pairs, combine=sum)).reduce(None))) < 8
