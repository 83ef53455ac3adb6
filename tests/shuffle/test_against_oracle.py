"""Random jobs give what a sequential run gives. Comparing reprs compares types too."""

import io
import math
from decimal import Decimal
from random import Random

import pytest

from podreduce.shuffle import choose_boundaries, core, read_unsorted, write_unsorted
from tests.support.shuffle import (
    ROOMY,
    collector,
    grouped,
    groups,
    merger,
    partitions,
    random_key,
    random_value,
    rank,
    run_of,
)

MEMORIES = (1, 8000, 60_000, ROOMY)


def random_tasks(random, make_value):
    keys = [random_key(random) for _ in range(random.choice((2, 30, 300)))]
    return [
        [(random.choice(keys), make_value(random)) for _ in range(random.randrange(150))]
        for _ in range(random.randrange(1, 6))
    ]


def shuffled(random, tasks, **options):
    """Each partition's runs."""
    outputs = [partitions(task, memory=random.choice(MEMORIES), **options) for task in tasks]
    return list(zip(*outputs, strict=True))


def in_key_order(parts):
    for part in parts:
        assert [rank(key) for key, _ in part] == sorted(rank(key) for key, _ in part)
    return sorted((pair for part in parts for pair in part), key=lambda pair: rank(pair[0]))


def everything(tasks):
    return [pair for task in tasks for pair in task]


@pytest.mark.parametrize("seed", range(20))
def test_grouping(seed):
    random = Random(seed)
    tasks = random_tasks(random, random_value)
    parts = [
        groups(runs, memory=random.choice(MEMORIES))
        for runs in shuffled(random, tasks, reducers=random.choice((1, 3, 300)))
    ]
    assert repr(in_key_order(parts)) == repr(grouped(everything(tasks)))


@pytest.mark.parametrize("seed", range(15))
def test_sorted_values_in_total_order(seed):
    random = Random(seed)
    orders = [random_key(random) for _ in range(random.choice((3, 100)))]
    tasks = random_tasks(random, lambda random: (random.choice(orders), random.random()))
    boundaries = choose_boundaries([(core.encode_key(key), 1) for key, _ in tasks[0]], 3)
    options = {"boundaries": boundaries, "sort_values_by": lambda value: value[0]}
    result = [
        group
        for runs in shuffled(random, tasks, reducers=3, **options)
        for group in groups(runs, memory=random.choice(MEMORIES), sorted_values=True)
    ]
    expected = [
        (key, sorted(values, key=lambda value: rank(value[0])))
        for key, values in grouped(everything(tasks))
    ]
    assert repr(result) == repr(expected)


NUMBERS = {
    "small": [0, 1, 2, -7, 1000],
    "overflowing": [2**63 - 1, -(2**63), 2**62, 10**30, 1],
    "floats": [0.5, -2.25, 8.0, math.inf],
    "mixed": [1, 1.0, True, 0, 0.0, -0.0, False, 2.5],
    "decimals": [1, Decimal("1.0"), Decimal("2.50")],
    "nan": [math.nan, 1.0, 2.0, 0.5, 3],
}


@pytest.mark.parametrize("function", [sum, min, max])
@pytest.mark.parametrize("numbers", NUMBERS)
def test_builtins_give_what_python_gives(function, numbers):
    random = Random(numbers)
    tasks = [
        [(random.randrange(60), random.choice(NUMBERS[numbers])) for _ in range(200)]
        for _ in range(3)
    ]
    (runs,) = shuffled(random, tasks, combine=function)
    expected = [(key, function(values)) for key, values in grouped(everything(tasks))]
    assert repr(list(merger(runs).reduce(function))) == repr(expected)


@pytest.mark.parametrize("seed", range(10))
def test_a_combiner_sees_values_in_input_order(seed):
    def join(key, values):
        yield key, "".join(values)

    random = Random(seed)
    tasks = random_tasks(random, lambda random: random.choice("abcdef"))
    parts = [
        list(merger(runs).reduce(join))
        for runs in shuffled(random, tasks, reducers=2, combine=join)
    ]
    expected = [(key, "".join(values)) for key, values in grouped(everything(tasks))]
    assert repr(in_key_order(parts)) == repr(expected)


@pytest.mark.parametrize("seed", range(5))
def test_a_combiner_sees_sorted_values_in_order(seed):
    def first_three(key, values):
        return [(key, value) for value in list(values)[:3]]

    random = Random(seed)
    tasks = random_tasks(random, lambda random: random.randrange(100))
    (runs,) = shuffled(random, tasks, combine=first_three, sort_values_by=lambda n: n % 10)
    expected = [
        (key, value)
        for key, values in grouped(everything(tasks))
        for value in sorted(values, key=lambda n: n % 10)[:3]
    ]
    assert repr(list(merger(runs, sorted_values=True).reduce(first_three))) == repr(expected)


@pytest.mark.parametrize("sort_values_by", [None, len])
@pytest.mark.parametrize("memory", [1 << 20, ROOMY])
def test_keys_and_values_that_span_blocks(memory, sort_values_by):
    random = Random(0)
    keys = ["hot"] * 20 + ["k" * 50_000 + end for end in "ba"] + list(range(20))
    sizes = [0, 1, 40, 127, 128, 200] * 100 + [9000, 17_000, 140_000]
    pairs = [
        (random.choice(keys[:20] + keys[22:]), "v" * random.choice(sizes)) for _ in range(6000)
    ]
    pairs += [(key, "") for key in keys]
    runs = partitions(pairs, memory=memory, sort_values_by=sort_values_by) * 2
    expected = grouped(pairs * 2)
    if sort_values_by:
        expected = [(key, sorted(values, key=len)) for key, values in expected]
    assert groups(runs, memory=memory, sorted_values=bool(sort_values_by)) == expected


@pytest.mark.parametrize("seed", range(10))
def test_the_core_and_its_reference_write_and_read_the_same_bytes(on_both_cores, seed):
    pairs = everything(random_tasks(Random(seed), random_value))

    def written_and_read():
        out = io.BytesIO()
        sizes = [segment.size for segment in write_unsorted(pairs, out)]
        runs, ordered = partitions(pairs, reducers=3), partitions(pairs, sort_values_by=repr)
        read = (
            list(read_unsorted(run_of(out.getvalue()), sizes)),
            groups(runs * 2, memory=1),
            groups(ordered * 3, memory=1, sorted_values=True),
        )
        return out.getvalue(), runs, ordered, repr(read)

    with_c, with_reference = on_both_cores(written_and_read)
    assert with_c == with_reference


def test_unsorted_pairs_come_back_in_order():
    random = Random(0)
    pairs = [(random_value(random), random_value(random)) for _ in range(4000)]
    out = io.BytesIO()
    segments = write_unsorted(pairs, out)
    assert sum(segment.pairs for segment in segments) == len(pairs) and len(segments) > 1
    blocks = list(read_unsorted(run_of(out.getvalue(), chunk=999), [s.size for s in segments]))
    assert repr([pair for block in blocks for pair in zip(*block, strict=True)]) == repr(pairs)


def test_no_pairs_take_no_bytes():
    out = io.BytesIO()
    assert write_unsorted([], out) == [] and out.getvalue() == b""
    assert partitions([], reducers=2, combine=sum) == [b"", b""]
    assert groups([b"", b""]) == []


@pytest.mark.parametrize("options", [{}, {"sort_values_by": repr}, {"combine": max}])
def test_no_core_and_no_split_changes_the_size_of_what_came_in(on_both_cores, options):
    random = Random(0)
    pairs = [(f"k{random.randrange(50)}", random.randrange(10**12)) for _ in range(500)]

    def size(some):
        each = collector(**options)
        each.extend(some)
        each.finish(io.BytesIO())
        return each.bytes_in

    sizes = set.union(*on_both_cores(lambda: {size(pairs), size(pairs[:77]) + size(pairs[77:])}))
    assert len(sizes) == 1 and min(sizes) > 5000
