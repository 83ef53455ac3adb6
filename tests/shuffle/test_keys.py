import decimal
import math
from datetime import datetime
from decimal import Decimal
from itertools import pairwise
from random import Random

import pytest

from podreduce.errors import BadPair
from podreduce.shuffle import choose_boundaries, core
from tests.shuffle import reference
from tests.support.shuffle import EDGE_KEYS, groups, partitions, random_key, rank


def many_keys():
    random = Random(1)
    return EDGE_KEYS + [random_key(random) for _ in range(5000)]


def test_bytes_sort_and_equal_as_keys_do():
    for low, high in pairwise(sorted(many_keys(), key=rank)):
        if rank(low) == rank(high):
            assert core.encode_key(low) == core.encode_key(high), (low, high)
        else:
            assert core.encode_key(low) < core.encode_key(high), (low, high)


def test_c_and_python_give_the_same_bytes():
    for key in many_keys():
        assert core.encode_key(key) == reference.encode_key(key), key


def test_the_users_decimal_context_changes_nothing():
    expected = [core.encode_key(key) for key in EDGE_KEYS]
    with decimal.localcontext(prec=2, traps=[decimal.FloatOperation, decimal.Inexact]):
        assert [core.encode_key(key) for key in EDGE_KEYS] == expected


def test_times_finer_than_a_microsecond_stay_apart():
    class Timestamp(datetime):
        nanosecond = 7

    times = [datetime(2024, 1, 1), Timestamp(2024, 1, 1), datetime(2024, 1, 1, microsecond=1)]
    first, second, third = map(core.encode_key, times)
    assert first < second < third


@pytest.mark.parametrize(
    "key", [math.nan, Decimal("sNaN"), ("a", math.nan), {"a": 1}, (1, {2}), bytearray(b"x"), 1j]
)
def test_an_unfit_key_is_shown(key):
    with pytest.raises(BadPair) as caught:
        core.encode_key(key)
    assert f"{key!r} cannot be a key" in str(caught.value)


def test_a_key_that_holds_itself_is_refused():
    key = []
    key.append(key)
    with pytest.raises(BadPair, match="nested"):
        core.encode_key(key)


def test_a_keys_partition_never_changes():
    parts = partitions([(key, 0) for key in ("a", "b", 1, (1, "é"), None)], reducers=1000)
    assert [index for index, part in enumerate(parts) if part] == [17, 111, 424, 469, 509]


@pytest.mark.parametrize("make_key", [int, "user{}".format, lambda n: (n * 64, "x")])
def test_hashing_spreads_patterned_keys(make_key):
    parts = partitions([(make_key(n), 0) for n in range(4000)], reducers=8)
    assert all(400 < len(groups([part])) < 600 for part in parts)


def loads(weights, reducers):
    boundaries = choose_boundaries(
        [(core.encode_key(key), weight) for key, weight in enumerate(weights)], reducers
    )
    parts = partitions(enumerate(weights), reducers=reducers, boundaries=boundaries)
    return [sum(values[0] for _, values in groups([part])) for part in parts]


def test_boundaries_balance_weight():
    assert loads([1] * 100, 4) == [25] * 4
    assert loads([1] * 30 + [3] * 10, 2) == [30, 30]


def test_a_hot_key_gets_its_own_partition_and_the_rest_are_even():
    assert loads([1000] + [1] * 90, 4) == [1000, 30, 30, 30]
    assert loads([1] * 90 + [1000], 4) == [30, 30, 30, 1000]
    assert loads([1] * 30 + [1000] + [1] * 60, 4) == [30, 1000, 30, 30]


def test_few_samples_give_few_boundaries():
    assert choose_boundaries([], 4) == []
    assert choose_boundaries([(b"a", 1), (b"a", 1)], 4) == []
    assert choose_boundaries([(b"b", 1), (b"a", 9)], 4) == [b"b"]
    assert choose_boundaries([(b"b", 1), (b"a", 9)], 1) == []
