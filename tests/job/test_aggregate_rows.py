"""Aggregates that take whole columns give what they give from a state for each value."""

import math
import random
import tracemalloc
from datetime import date
from decimal import Decimal

import numpy as np
import pytest

import podreduce as mr
from podreduce.job.aggregate_rows import RowAggregate
from podreduce.job.aggregates import Several
from tests.support.inline import run_inline

NUMBERS = [
    [-3, 0, 7, 2**70],
    [0.1, 1e17, -1e17, 3e-9],
    [0.0, -0.0],
    [1.7e308, -1.7e308, 1.0],
    [1.0, math.nan, math.inf],
    [1, 1.0, True, 0.1],
    [Decimal("0.10"), Decimal("0.1"), 2],
    [np.float32(0.1), np.int8(100)],
]
OTHERS = [["", "ann", "é"], [(1, "a"), (0, "b")], [[1], [0, 2], []], [date(2020, 1, 1)]]


def combined(rows, values, dice):
    """The values' rows, of which stretches have been combined any number of times."""
    given = list(map(rows.lifter(), values))
    for _ in range(dice.randrange(4)):
        start, end = sorted(dice.choices(range(len(given) + 1), k=2))
        given[start:end] = [each for _, each in rows.combine_states("k", iter(given[start:end]))]
    return given


@pytest.mark.parametrize("seed", range(150))
def test_columns_give_what_states_give(seed):
    dice = random.Random(seed)
    cells = {"n": dice.choice(NUMBERS), "any": dice.choice(NUMBERS + OTHERS * 2)}
    cells = {name: each + [None] * dice.choice([0, 0, 9]) for name, each in cells.items()}
    of_any = [mr.agg.count, mr.agg.min, mr.agg.max, mr.agg.first]
    choices = [make(of) for make in of_any for of in ("n", "any", lambda row: row["any"])]
    choices += [mr.agg.count(), *[mr.agg.sum("n"), mr.agg.mean("n")] * 3]
    parts = dice.sample(choices, dice.randrange(1, 6))
    aggregate = Several(dict(enumerate(parts))) if len(parts) > 1 else parts[0]
    count = dice.choice([1, 2, 5, 40, 1100])
    values = [{name: dice.choice(each) for name, each in cells.items()} for _ in range(count)]
    rows = RowAggregate.of(aggregate)
    found = rows.reduce_states("k", iter(combined(rows, values, dice)))
    assert repr(list(found)) == repr(aggregate("k", values))


def test_a_column_travels_once_and_a_counted_one_not_at_all():
    parts = [mr.agg.max("n"), mr.agg.count(), mr.agg.sum("n"), mr.agg.count("text")]
    lift = RowAggregate.of(Several(dict(enumerate(parts)))).lifter()
    assert lift({"n": 2.5, "text": "long", "other": 0}) == (2.5, 1)
    with pytest.raises(TypeError, match="got '2'; convert it"):
        lift({"n": "2", "text": None})


@pytest.mark.parametrize("make", [float, lambda n: "x" * 20_000])
def test_a_hot_key_is_never_held_whole(make):
    rows = RowAggregate.of(mr.agg.max())
    tracemalloc.start()
    try:
        rows.reduce_states("k", map(make, range(100_000 if make is float else 300)))
        assert tracemalloc.get_traced_memory()[1] < 2 << 20
    finally:
        tracemalloc.stop()


def test_a_stop_iteration_from_a_column_function_loses_no_pairs():
    with pytest.raises(RuntimeError, match="StopIteration"):
        mr.Job(reduce=mr.agg.sum(lambda each: next(iter(each)))).test([("k", [1]), ("k", [])])


@pytest.mark.parametrize(
    ("pairs", "shuffled"),
    [
        ("((n // 3, {}) for n in range(3000))", 3000),
        ("((n // 10, 1) for n in range(3000))", 300),
        ("((max(0, n - 1000), 1) for n in range(3000))", 2000),
        ("((n // 3, 'x' * 200) for n in range(3000))", 1000),
    ],
)
def test_maps_combine_unless_each_key_has_only_a_few_small_values(tmp_path, pairs, shuffled):
    source = f"job = mr.Job(map=lambda *_: {pairs}, reduce=mr.agg.first())"
    counters = run_inline(source, ["line"], tmp_path / "out").result().counters
    assert counters["map.shuffled_records"] == shuffled
