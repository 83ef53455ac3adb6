"""Choosing a job's input: braces, lists of paths, a limit, and columns."""

import gzip
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import podreduce as mr
from podreduce.errors import JobError, LimitExceeded
from podreduce.io.inputs import paths_from
from podreduce.io.inputs.braces import expanded
from podreduce.storage import Router
from tests.support.files import BUCKET, MemoryStore, plan, read, values
from tests.support.inline import run_inline

WORDS = """
import podreduce as mr
def words(path, line):
    mr.count("lines")
    yield line, path
job = mr.Job(map=words)
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("job.py").write_text(WORDS)


@pytest.mark.parametrize(
    ("path", "paths"),
    [
        ("a{1,2}/{x,y}", ["a1/x", "a1/y", "a2/x", "a2/y"]),
        ("{08..10}", ["08", "09", "10"]),
        ("a{,b{c,d}}", ["a", "abc", "abd"]),
        ("{a}", ["{a}"]),
    ],
)
def test_braces(path, paths):
    assert sorted(expanded(path)) == paths


def test_too_many_choices_are_refused_before_they_are_made():
    with pytest.raises(LimitExceeded, match="10,000"):
        expanded("{1..999999999}")


def test_each_choice_must_match(root):
    for day in "123":
        Router().put(f"{root}/day={day}/log", day.encode())
    store = Router()
    assert values(store, plan(store, root + "/day={3,1}")) == ["1", "3"]
    with pytest.raises(JobError, match="day=4"):
        plan(store, root + "/day={1,4}")


def test_a_list_is_read_in_its_own_order(podreduce):
    Path("data").mkdir()
    for name in "abc":
        Path("data", name).write_text(name)
    Path("data/list.gz").write_bytes(gzip.compress("\ufeffc\r\n\r\n./a\r\nc\r\n".encode()))
    assert podreduce("run job.py --inputs-from data/list.gz -o out").status == 0
    assert podreduce("cat out").out == "c\tc\na\t./a\nc\tc\n"


def test_a_listed_file_that_is_missing_is_named(podreduce):
    Path("list").write_text("gone.txt\n")
    ran = podreduce("run job.py --inputs-from list -o out")
    assert ran.status == 1 and "no input file" in ran.err and "gone.txt" in ran.err


def test_a_long_list_costs_one_listing_and_a_longer_one_is_refused(monkeypatch):
    names = [f"d/{number}" for number in range(500)]
    store = MemoryStore(dict.fromkeys(names, b"x") | {"list": "\n".join(names).encode()})
    assert len(values(store, plan(store, BUCKET + "list", is_list=True))) == 500
    assert store.lookups == 2
    monkeypatch.setattr(paths_from, "MOST_PATHS", 499)
    with pytest.raises(JobError, match="499 paths"):
        plan(store, BUCKET + "list", is_list=True)


def test_a_named_input_may_be_given_twice(podreduce):
    Path("job.py").write_text(WORDS.replace("map=words", "map={'x': words}"))
    for name in "ab":
        Path(name).write_text(name)
    podreduce("run job.py --named-input x b --named-input x a -o out")
    assert podreduce("cat out").out == "b\tb\na\ta\n"


def test_a_limit_prints_the_result_and_leaves_nothing(podreduce):
    Path("a").write_text("1\n")
    Path("b").write_text("2\n3\n4\n")
    ran = podreduce("run job.py -i ? -i b --limit 2")
    assert ran.out == "1\ta\n2\tb\n2\tb\n3\tb\n"
    assert sorted(path.name for path in Path().iterdir()) == ["a", "b", "job.py"]


def test_a_limit_reads_little_of_a_huge_input(s3):
    store = Router()
    for number in range(40):
        store.put(f"{s3}/in/{number:02}.csv", b"a,b\n" + b"x,y\n" * 100_000)
    given = {"path": f"{s3}/in", "limit": 5}
    job = run_inline("job = mr.Job(map=lambda path, row: [(row['a'], 1)])", [given], f"{s3}/out")
    assert job.lines() == ["x\t1"] * 5
    assert job.result().counters["map.store_requests"] < 25


def test_preview_gives_pairs_with_their_types():
    def parse(path, line):
        mr.count("lines")
        mr.emit("raw", None, line)
        yield (int(line), None), 1

    Path("in").write_text("1\n1\n2\n")
    found = mr.Job(map=parse, reduce=sum).preview("in", limit=2, named_outputs={"raw": "raw"})
    assert found == [((1, None), 2)] and found.counters["lines"] == 2
    assert found.outputs == {"raw": [(None, "1"), (None, "1")]} and not Path("raw").exists()


def table_file(name, rows):
    if name.endswith(".parquet"):
        out = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(rows), out, compression=None)
        return out.getvalue().to_pybytes()
    if name.endswith(".csv"):
        return "".join(",".join(row) + "\n" for row in [rows[0], *map(dict.values, rows)]).encode()
    return (
        json.dumps(rows) if name.endswith(".json") else "\n".join(map(json.dumps, rows))
    ).encode()


@pytest.mark.parametrize("count", [2, 20_000])
@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.json", "t.parquet"])
def test_only_the_chosen_columns_are_read(name, count):
    rows = [{"a": f"a{n}", "b": "bb", "c": "cc"} for n in range(count)]
    data, name = table_file(name, rows), f"day=1/{name}"
    expected = [{"c": "cc", "a": row["a"], "day": "1"} for row in rows]
    assert read(name, data, columns=["c", "a", "day"]) == expected
    assert read(name, data, columns=["c"])[0] == {"c": "cc"}
    with pytest.raises(JobError, match=r"names 'x', but .* are: a, b, c, day"):
        read(name, data, columns=["a", "x"])


def test_other_columns_of_parquet_are_not_fetched():
    rows = [{"a": "a", "big": f"{n:01000}"} for n in range(10_000)]
    store = MemoryStore({"t.parquet": table_file("t.parquet", rows)})
    assert len(values(store, plan(store, columns=["a"]))) == 10_000
    assert sum(store.reads) < 1_000_000
