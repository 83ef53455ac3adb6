"""`mr.tables`."""

import json
import math

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import podreduce as mr
from podreduce.io.formats import json_blocks, text
from podreduce.io.formats.arrow import tables
from tests.support.inline import run_inline

TOTALS = """
import pyarrow as pa
def amounts(path, table):
    assert type(table) is pa.Table and table.column_names == ["n", "shop"]
    return pa.table({"key": table["shop"], "value": table["n"].cast(pa.int64())})
job = mr.Job(map=mr.tables(amounts), reduce=sum)
"""


def write_sales(path, count):
    rows = [{"shop": f"s{n % 3}", "note": "x" * 9, "n": n} for n in range(count)]
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=3000)
    elif path.suffix == ".csv":
        path.write_text("shop,note,n\n" + "".join("{shop},{note},{n}\n".format(**r) for r in rows))
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return {"path": str(path), "columns": ["n", "shop"]}


@pytest.mark.parametrize("count", [10, 20_000])
@pytest.mark.parametrize("name", ["in.csv", "in.jsonl", "in.parquet"])
def test_each_format_arrives_as_tables(tmp_path, name, count):
    job = run_inline(TOTALS, [write_sales(tmp_path / name, count)], tmp_path / "out")
    assert job.lines() == [f"s{shop}\t{sum(range(shop, count, 3))}" for shop in range(3)]
    counters = job.result().counters
    assert counters["map.input_records"] == counters["map.output_records"] == count


def test_a_table_reaches_parquet_or_a_sum_with_no_object_for_each_row(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "keys_and_values", None)
    sales = write_sales(tmp_path / "in.parquet", 5000)
    assert len(run_inline(TOTALS, [sales], tmp_path / "sums").lines()) == 3
    output = {"path": f"{tmp_path}/out", "format": "parquet"}
    job = run_inline("job = mr.Job(map=mr.tables(lambda path, table: table))", [sales], output)
    assert pq.read_table(job.result().parts) == pq.read_table(sales["path"]).select(["n", "shop"])


def test_a_row_is_the_pair_that_would_be_written_as_it():
    def given(path, table):
        yield table
        yield "pair", path
        yield pa.table({"value": [1], "key": ["k"]})
        yield pa.record_batch({"key": ["k"], "value": [1], "more": [2]})

    assert mr.Job(map=mr.tables(given)).test([("f", {"a": 1}), ("f", {"a": 2})]) == [
        (None, {"a": 1}),
        (None, {"a": 2}),
        ("pair", "f"),
        ("k", 1),
        ("k", {"value": 1, "more": 2}),
    ]


@pytest.mark.parametrize("fold", [sum, min, max])
@pytest.mark.parametrize(
    "values", [[1, 5, -2], [2**62, 2**62, 2**62], [0.5, math.nan, 1.0], [True, True, False]]
)
def test_arrow_folds_as_python_does(tmp_path, fold, values):
    pq.write_table(pa.table({"key": ["k"] * 3, "value": values}), tmp_path / "in.parquet")
    source = f"job = mr.Job(map=mr.tables(lambda path, table: table), reduce={fold.__name__})"
    output = {"path": f"{tmp_path}/out", "format": "pairs"}
    run_inline(source, [{"path": f"{tmp_path}/in.parquet"}], output).result()
    assert repr(list(mr.read_pairs(tmp_path / "out"))) == repr([("k", fold(values))])


def test_a_bad_row_is_found_by_halving(tmp_path):
    sales = write_sales(tmp_path / "in.csv", 20_000)
    path = tmp_path / "in.csv"
    path.write_text(path.read_text().replace(",12000\n", ",many\n"))
    failed = run_inline(TOTALS, [sales], tmp_path / "out", maxAttempts=1)
    assert "the batch from" in failed.status.message and "'many'" in failed.status.message
    job = run_inline(TOTALS, [sales], tmp_path / "out", skipBadRecords=1)
    assert job.lines()[0] == f"s0\t{sum(range(0, 20_000, 3)) - 12_000}"
    assert "in.csv, line 12002" in job.result().skipped[0]


def test_a_later_step_gets_pairs_as_rows(tmp_path):
    source = """
    job = mr.Job(map=lambda path, line: [(line, 1)], reduce=sum)
    job = job.then(map=mr.tables(lambda path, table: [(None, table.to_pydict())]))
    """
    job = run_inline(source, ["a\nb\na"], tmp_path / "out")
    assert job.lines() == ['null\t{"key":["a","b"],"value":[2,1]}']


AS_GIVEN = "job = mr.Job(map=mr.tables(lambda path, table: table))"


def output_at(split, tmp_path, source, given, **fields):
    output = {"path": f"{tmp_path}/out-{split}", "format": "jsonl"}
    return run_inline(source, [given], output, splitSize=split, **fields)


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("bad", ["", "not json\n"])
def test_values_of_json_do_not_depend_on_the_split_size(tmp_path, monkeypatch, start, bad):
    monkeypatch.setattr(text, "WINDOW_BYTES", 100)
    monkeypatch.setattr(json_blocks, "_LEAST_TABLE_BYTES", 0)
    odd = {7: {"n": 0.5}, 31: {"n": 31, "more": {"a": 1}}, 32: {"n": 32, "day": "own"}}
    lines = [json.dumps(odd.get(n, {"n": n})) + "\n" + bad * (n % 9 == 0) for n in range(60)]
    (path := tmp_path / "day=1/in.jsonl").parent.mkdir()
    path.write_text(start + "".join(lines))
    whole, *cut = (
        output_at(split, tmp_path, AS_GIVEN, {"path": str(path)}, skipBadRecords=9)
        for split in (10_000, 330, 97)
    )
    assert len(cut[0].parts()) > 1 and whole.lines() == cut[0].lines() == cut[1].lines()
    assert [json.loads(line)["day"] for line in whole.lines()] == ["1"] * 32 + ["own"] + ["1"] * 27


def test_values_after_a_map_only_step_do_not_depend_on_the_split_size(tmp_path):
    source = """
    import json
    job = mr.Job(map=lambda path, line: [(None, json.loads(line))])
    job = job.then(map=mr.tables(lambda path, table: table))
    """
    rows = '{"n": 1}\n{"n": 0.5}\n{"n": 2, "more": "x"}\n'
    expected = ['{"n":1.0,"more":null}', '{"n":0.5,"more":null}', '{"n":2.0,"more":"x"}']
    for split in (1000, 9):
        cache = {"path": f"{tmp_path}/cache"}
        assert output_at(split, tmp_path / "a", source, rows, cache=cache).lines() == expected
        assert output_at(split, tmp_path / "b", source, rows, cache=cache).lines() == expected
    failed = output_at(9, tmp_path, source, rows + '{"n": "text"}')
    assert "mr.tables cannot take these pairs" in failed.status.message


def test_a_json_list_keeps_its_leading_null(tmp_path, monkeypatch):
    """pyarrow up to 26 drops it, and shifts the later values between rows."""
    monkeypatch.setattr(json_blocks, "_LEAST_TABLE_BYTES", 0)
    (path := tmp_path / "in.jsonl").write_text('{"a": [null, 1]}\n{"a": [2, 3]}\n')
    source = "job = mr.Job(map=mr.tables(lambda p, t: [(a, None) for a in t['a'].to_pylist()]))"
    assert run_inline(source, [{"path": str(path)}], tmp_path / "out").lines() == [
        "[null,1]",
        "[2,3]",
    ]
