"""A map that gets only the columns that it uses does just what it does with the whole row."""

import csv
import json
import textwrap
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import podreduce as mr
from podreduce.job.used_columns import used_columns
from podreduce.storage import Router
from tests.support.inline import run_inline

ROWS = [{"a": f"{n % 3}", "b": f"b{n}", 'é"': "x", "unused": "u" * n} for n in range(1, 9)]

# The body of `f(path, row)`, and the columns that it is seen to use.
SHAPES = {
    'yield row["a"], row["b"]': ["a", "b"],
    'yield row["day"], row[\'é"\']': ["day", 'é"'],
    "yield path[-3:], 1": [],
    'x = path; yield row.get("a"), [row.get("no", x), row.get("b", 0), row.get("c", [])]': [
        "a",
        "no",
        "b",
        "c",
    ],
    'yield "b" in row, "no" not in row': ["b", "no"],
    'yield (row if path else {"a": 1})["a"], 1': None,
    'yield ({"a": 1} if not path else row)["a"], 1': ["a"],
    'yield 1, [row["b"] * n for n in range(2)]': ["b"],
    'KEPT.append(lambda: row["b"]); yield 1, [each() for each in KEPT]': ["b"],
    'yield 1 / int(row["a"]), 1': ["a"],
    'yield row["typo"], 1': ["typo"],
    'yield row["a"], row': None,
    'KEPT.append(row); yield 1, KEPT[0]["b"]': None,
    "yield helper(row), 1": None,
    'yield "{a}{unused}".format(**row), 1': None,
    'yield "%(unused)s" % row, f"{row}"': None,
    "yield len(row), list(row)": None,
    'yield 1, ["a" for _ in [0] if row]': None,
    'name = "b"; yield row[name], name in row': None,
    'yield ("b" if path else "a") in row, 1': None,
    'yield row["b" if path else "a"], 1': None,
    'yield row.get("un" + path[:0] + "used"), 1': None,
    'get = row.get; yield get("b"), 1': None,
    'yield row.get("no", row), 1': None,
    'row["c"] = 1; yield row["c"], row.get("d"); row["d"] = 2': None,
    'row["a"] += "!"; yield row["a"], 1': None,
    'yield row.pop("a"), "a" in row': None,
    'del row["a"]; yield "a" in row, 1': None,
    'other = row; yield other["b"], 1': None,
    'yield locals()["row"]["b"], 1': None,
    """yield eval("row['b']"), 1""": None,
    'yield (lambda: row)()["b"], 1': None,
    'yield (lambda r=row: r["b"])(), 1': None,
    'match row:\n    case {"b": b}: yield b, 1': None,
    'class C:\n    b = row["b"]\nyield C.b, 1': None,
}


def source_of(body):
    start = "KEPT = []\ndef helper(r): return r['b']\ndef f(path, row):\n"
    return f"{start}{textwrap.indent(body, '    ')}\njob = mr.Job(map=f)"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows") / "day=1"
    folder.mkdir()
    with (folder / "t.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([ROWS[0], *(row.values() for row in ROWS)])
    (folder / "t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    pq.write_table(pa.Table.from_pylist(ROWS), folder / "t.parquet", row_group_size=3)
    return [{"path": str(path)} for path in sorted(folder.iterdir())]


def outcomes(tmp_path, source, inputs, **fields):
    """As it is, and with whole rows."""

    def outcome(name):
        output = {"path": str(tmp_path / name), "format": "jsonl"}
        job = run_inline(source, inputs, output, maxAttempts=1, **fields)
        if job.status.phase == "Failed":
            return job.status.message
        return job.lines(), job.result().skipped

    narrow = outcome("narrow")
    with mock.patch("podreduce.worker.records.inputs.used_columns", return_value=None):
        return narrow, outcome("whole")


@pytest.mark.parametrize(("body", "columns"), SHAPES.items())
def test_which_columns_are_seen(body, columns):
    exec(source_of(body).removesuffix("job = mr.Job(map=f)"), names := {})
    assert used_columns(names["f"]) == columns


@pytest.mark.parametrize("body", [body for body, columns in SHAPES.items() if columns is not None])
@pytest.mark.parametrize("skips", [0, 100])
def test_results_errors_and_skips_are_as_with_the_whole_row(tmp_path, inputs, body, skips):
    narrow, whole = outcomes(tmp_path, source_of(body), inputs, skipBadRecords=skips)
    assert narrow == whole


@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize("options", [{}, {"columns": ["unused", "a"]}, {"limit": 5}])
def test_a_message_shows_the_whole_record_at_any_split(tmp_path, inputs, position, options):
    source = source_of('yield 1 / int(row["a"]), row.get("b")')
    given = [inputs[position] | options]
    narrow, whole = outcomes(tmp_path, source, given, skipBadRecords=9, splitSize=60)
    assert narrow == whole and "'unused': 'uuu'" in narrow[1][0]


@pytest.mark.parametrize(
    ("body", "aggregate", "columns"),
    [
        ('yield row["a"], row', "{'n': mr.agg.count(), 'b': mr.agg.max('b')}", ["a", "b"]),
        ("return [(1, row)]", "mr.agg.count_distinct('b')", ["b"]),
        ("yield 1, row", "mr.agg.count()", []),
        ("yield 1, row", "mr.agg.max('typo')", ["typo"]),
        ("yield 1, {'b': 1}; yield 1, row", "mr.agg.max('a')", ["a"]),
        ("yield 1, row", "mr.agg.first()", None),
        ("yield 1, row", "mr.agg.top(1, 'b')", None),
        ("yield 1, row", "{'n': mr.agg.count(), 'most': mr.agg.max(len)}", None),
        ("yield 1, row", "mr.agg.first('b'), sort_values_by=str", None),
        ("yield 1, (1, row)", "mr.agg.count()", None),
        ("pair = 1, row; yield len(pair[1]), 1", "mr.agg.count()", None),
        ("def g(): yield 1, row\nyield len(next(g())[1]), 1", "mr.agg.count()", None),
    ],
)
def test_an_aggregate_needs_only_its_columns_of_a_row(tmp_path, inputs, body, aggregate, columns):
    source = source_of(body).replace("map=f", f"map=f, reduce={aggregate}")
    exec(source, names := {"mr": mr})
    assert used_columns(names["f"], names["job"].steps[0].value_columns) == columns
    for skips in (0, 100) if columns is not None else ():
        narrow, whole = outcomes(tmp_path / f"{skips}", source, inputs, skipBadRecords=skips)
        assert narrow == whole


def test_what_is_not_a_plain_function_gets_whole_rows():
    class Mapper:
        def __call__(self, path, row):
            yield row["a"], path["b"]

    assert used_columns(Mapper().__call__) == ["a"]
    for other in (Mapper(), lambda *record: record[1]["a"], None, print):
        assert used_columns(other) is None


@pytest.mark.parametrize("rest", ['row["a"])], reduce=sum', 'row)], reduce=mr.agg.sum("a")'])
def test_the_other_columns_of_parquet_are_never_fetched(tmp_path, monkeypatch, rest):
    table = pa.table({"a": range(2000), "text": [f"{n}" * 300 for n in range(2000)]})
    pq.write_table(table, path := tmp_path / "t.parquet", compression="none")
    stream, sizes = Router.stream, []

    def counted(self, url, start=0, end=None, etag=None):
        sizes.extend([end - start] if url == str(path) else [])
        return stream(self, url, start, end, etag)

    monkeypatch.setattr(Router, "stream", counted)
    source = f'job = mr.Job(map=lambda path, row: [("sum", {rest})'
    job = run_inline(source, [{"path": str(path)}], tmp_path / "out", splitSize="1Gi")
    assert job.lines() == ["sum\t1999000"] and sum(sizes) < path.stat().st_size / 10
