"""`mr.agg`, against DuckDB, NumPy and `math.fsum`."""

import json
import math
import random
from datetime import timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import podreduce as mr
from podreduce.job import value_bag
from tests.support.inline import run_inline

COMBINED = {
    "mr.agg.count()": "count(*)",
    "mr.agg.count('n')": "count(n)",
    "mr.agg.sum('n')": "sum(n)",
    "mr.agg.mean(lambda row: row['n'])": "avg(n)",
    "mr.agg.min('s')": "min(s)",
    "mr.agg.max('n')": "max(n)",
    "mr.agg.first('s')": "first(s order by id) filter (s is not null)",
}
NOT_COMBINED = {
    "mr.agg.count_distinct('s')": "count(distinct s)",
    "mr.agg.quantile(0.25, 'n')": "quantile_cont(n, 0.25)",
}


@pytest.fixture
def rows(tmp_path):
    dice = random.Random(0)
    rows = [
        {
            "id": number,
            "k": int(dice.expovariate(0.4)),
            "n": dice.choice([None, dice.randrange(-9, 9)]),
            "s": dice.choice([None, *"abcé"]),
            "x": dice.uniform(-1, 1) * 10 ** dice.randrange(12),
        }
        for number in range(900)
    ]
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return rows


def results(tmp_path, reduce, split_size, map="lambda _, row: [(row['k'], row)]", **fields):
    job = run_inline(
        f"job = mr.Job(map={map}, reduce={reduce})",
        [{"path": str(tmp_path / "rows.jsonl")}],
        {"path": str(tmp_path / "out"), "format": "pairs"},
        splitSize=split_size,
        **fields,
    )
    return job.result(), list(mr.read_pairs(tmp_path / "out"))


@pytest.mark.parametrize("split_size", [7000, 10**6])
@pytest.mark.parametrize("wanted", [COMBINED, COMBINED | NOT_COMBINED])
def test_a_dict_gives_what_duckdb_gives(tmp_path, rows, wanted, split_size):
    reduce = ", ".join(f"{at}: {each}" for at, each in enumerate(wanted))
    result, pairs = results(tmp_path, f"{{{reduce}}}", split_size)
    query = f"select k, {', '.join(wanted.values())} from '{tmp_path}/rows.jsonl' group by k"
    assert [(key, *row.values()) for key, row in pairs] == duckdb.sql(query).order("k").fetchall()
    assert (result.counters["map.shuffled_records"] < 200) == (wanted is COMBINED)


@pytest.mark.parametrize("split_size", [7000, 10**6])
def test_floats_and_ties_do_not_follow_the_split(tmp_path, rows, split_size):
    reduce = "{'sum': mr.agg.sum('x'), 'top': mr.agg.top(3, 'n'), 'q': mr.agg.quantile(.37, 'x')}"
    for key, found in results(tmp_path, reduce, split_size)[1]:
        own = [row for row in rows if row["k"] == key]
        floats = [row["x"] for row in own]
        top = sorted((row for row in own if row["n"] is not None), key=lambda row: -row["n"])[:3]
        assert found == {"sum": math.fsum(floats), "top": top, "q": np.quantile(floats, 0.37)}


def test_arrow_sums_a_tables_floats_exactly(tmp_path, rows):
    map = "mr.tables(lambda _, t: t.select(['k', 'x']).rename_columns(['key', 'value']))"
    result, pairs = results(tmp_path, "sum", 20_000, map)
    assert pairs == [(k, math.fsum(r["x"] for r in rows if r["k"] == k)) for k, _ in pairs]
    assert result.counters["map.output_records"] == len(rows)


@pytest.mark.parametrize("order", ["", ", sort_values_by=str"])
def test_a_bad_value_costs_only_its_record(tmp_path, rows, order):
    reduce = f"mr.agg.count(lambda row: 1 / row['id']){order}"
    result, pairs = results(tmp_path, reduce, 7000, skipBadRecords=1)
    assert sum(count for _, count in pairs) == len(rows) - 1 and "line 1" in result.skipped[0]


def one(aggregate, values, **settings):
    return mr.Job(reduce=aggregate, **settings).test([("k", value) for value in values])[0][1]


def test_values_that_go_to_the_disk_give_the_same(monkeypatch):
    monkeypatch.setattr(value_bag, "_HELD_BYTES", 5000)
    values = random.Random(0).choices(range(700), k=2000)
    shares = (0, 0.1, 0.5, 0.999, 1)
    wanted = {q: mr.agg.quantile(q) for q in shares} | {"n": mr.agg.count_distinct()}
    assert one(wanted, values) == {q: np.quantile(values, q) for q in shares} | {
        "n": len({*values})
    }


@pytest.mark.parametrize(
    ("aggregate", "values", "result"),
    [
        (mr.agg.count(), [None, None], 2),
        (mr.agg.sum(), [None], None),
        (mr.agg.mean(), [None, None], None),
        (mr.agg.quantile(0.5), [None], None),
        (mr.agg.count_distinct(), [None], 0),
        (mr.agg.top(2), [None], []),
        (mr.agg.sum("a"), [None, {"a": True}], 1),
        (mr.agg.sum(), [Decimal("0.1")] * 3, Decimal("0.3")),
        (mr.agg.mean(), [timedelta(1), timedelta(2)], timedelta(1.5)),
        (mr.agg.sum(), [np.float32(0.5), np.int8(100), np.int8(100)], 200.5),
        (mr.agg.sum(), [np.True_] * 3, 3),
        (mr.agg.sum(), [np.uint8([200, 1])] * 70, np.array([14000, 70])),
        (mr.agg.mean(), [np.uint8([200, 1]), None, np.uint8([200, 2])], np.array([200, 1.5])),
        (mr.agg.mean(), [np.float32([0.5])], np.array([0.5])),
        (mr.agg.mean(), [Decimal("1.00"), Decimal("0.00"), 1], Decimal("0.666666666666666667")),
        (mr.agg.mean(), [Decimal("1e-20"), Decimal("3e-20")], Decimal("2e-20")),
        (mr.agg.min(), [math.nan, 2.0, 1.0], 1.0),
        (mr.agg.max(), [1.0, math.nan, 2.0], math.nan),
        (mr.agg.top(2), [1.0, math.nan, 2.0], [math.nan, 2.0]),
        (mr.agg.quantile(0), [1.0, math.nan], math.nan),
        (mr.agg.quantile(0.5), [1.0, math.inf], math.inf),
        (mr.agg.count_distinct(), [1, 1.0, "1", math.nan, math.nan, (1,), [1]], 4),
        (mr.agg.mean(), [1e308, 1e308], 1e308),
        (mr.agg.first(), [None, 0, 1], 0),
    ],
)
def test_edges(aggregate, values, result):
    assert repr(one(aggregate, values)) == repr(result)


def test_means_of_decimals_form_one_table_that_polars_reads(tmp_path):
    source = """
    from decimal import Decimal
    means = mr.Job(map=lambda _, line: [(line[0], Decimal(line[1:]))], reduce=mr.agg.mean())
    job = means.then(lambda day, mean: [(None, {"day": day, "mean": mean})])
    """
    table = {"format": "parquet", "partitionBy": ["day"], "overwritePartitions": True}
    for text in ("a19.99\na5.00\na7.51", "b1.99\nb5.00\nb7.51", "c2"):
        run_inline(source, [text], {"path": f"{tmp_path}/t", **table}).result()
    means = pl.read_parquet(f"{tmp_path}/t/*/*.parquet")["mean"]
    assert means.dtype == pl.Decimal(38, 18)
    assert means.to_list() == [Decimal("10.8" + "3" * 17), Decimal("4.8" + "3" * 17), 2]


def test_first_follows_sort_values_by():
    assert one(mr.agg.first(1), [(2, "b"), (1, "a")], sort_values_by=lambda v: v[0]) == "a"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: one(mr.agg.sum(), ["12"]), "got '12'; convert it"),
        (lambda: one(mr.agg.max("amonut"), [{"amount": 1}]), "no column 'amonut'"),
        (lambda: one(mr.agg.max(), [1, "t"]), "mixed kinds for the key 'k'"),
        (lambda: mr.Job(reduce=mr.agg.sum), r"mr.agg.sum\(...\)"),
        (lambda: mr.Job(reduce={"n": sum}), "holds aggregates"),
        (lambda: mr.Job(reduce=mr.agg.sum(), combine=sum), "give no combine"),
        (lambda: mr.Job(map=mr.agg.sum()), "goes in reduce"),
        (lambda: mr.agg.quantile(90), "from 0 to 1"),
        (lambda: mr.agg.top("amount"), "whole number"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((TypeError, ValueError, LookupError), match=message):
        mistake()


@pytest.mark.parametrize("time", [pd.Timestamp, np.datetime64])
def test_a_missing_time_is_passed_over(time):
    times = [time(text) for text in ("NaT", "2020-01-01", "NaT", "2021-01-01")]
    job = mr.Job(reduce={"min": mr.agg.min(), "max": mr.agg.max(), "top": mr.agg.top(1)})
    assert job.test([("k", each) for each in times]) == [
        ("k", {"min": times[1], "max": times[3], "top": [times[3]]})
    ]


def test_a_mean_of_whole_days_has_hours():
    pairs = [("k", np.timedelta64(days, "D")) for days in (1, 2)]
    assert mr.Job(reduce=mr.agg.mean()).test(pairs) == [("k", np.timedelta64(36, "h"))]
