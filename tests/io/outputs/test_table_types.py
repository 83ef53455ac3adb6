"""The parts of a Parquet table agree on each column's type, and other programs can open them."""

import io
import shlex
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import count

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.errors import JobError
from podreduce.io.formats.arrow.type_names import parse_type, type_name
from podreduce.io.outputs.download import copy_outputs
from podreduce.io.outputs.retyping import retype
from podreduce.io.outputs.success import read_result
from podreduce.spec.task_spec import OutputSpec
from podreduce.storage import Router
from tests.support.dying import Death, Died
from tests.support.files import read
from tests.support.inline import InlineJob, interrupting, job_spec, names_in, run_attempt

pytestmark = pytest.mark.usefixtures("clock")

ROWS = """
import datetime, pyarrow as pa
from decimal import Decimal
job = mr.Job(map=lambda path, line: [(None, eval(line))], schema={})
"""


def job_of(folder, rows, schema=None, **fields):
    """Each row is a task."""
    output = {"path": str(folder), "format": "parquet"} | fields.pop("output", {})
    return InlineJob(job_spec(ROWS.format(schema), list(map(repr, rows)) or [""], output, **fields))


def day(folder, name, *values, **fields):
    rows = [{"day": name} | (v if isinstance(v, Row) else {"v": v}) for v in values]
    output = {"partitionBy": ["day"], "overwritePartitions": True} | fields.pop("output", {})
    return job_of(folder, rows, output=output, **fields)


class Row(dict):
    pass


def parts_of(folder):
    store = Router()
    return [pq.read_table(io.BytesIO(store.get(p))) for p in read_result(store, str(folder)).parts]


def column(folder):
    """Its one type, and its values."""
    parts = parts_of(folder)
    (kind,) = {part["v"].type for part in parts}
    return type_name(kind), [value for part in parts for value in part["v"].to_pylist()]


def advised_command(job):
    assert job.status.reason == "TypeConflict"
    return shlex.split(job.status.message.partition(": podreduce ")[2])


@pytest.mark.parametrize(
    ("kept", "new", "kind", "read"),
    [
        (2.5, 2, "double", 2.0),
        (2, 3.0, "int64", 3),
        (2**63, 1, "uint64", 1),
        ("a", None, "string", None),
        ([1], [None, None], "list_(int64)", [None, None]),
        ({"a": 1, "b": "x"}, {"a": 2}, "struct({'a': int64, 'b': string})", {"a": 2, "b": None}),
        (Decimal("1.25"), Decimal("1.5"), "decimal128(38, 2)", Decimal("1.50")),
        ({}, {}, "map_(string, null)", []),
    ],
)
def test_rows_that_fit_are_written_in_the_kept_type_at_once(tmp_path, kept, new, kind, read):
    day(tmp_path / "t", "1", kept).run()
    job = day(tmp_path / "t", "2", new).run()
    assert job.ran == ["plan", "map-0", "commit", "cleanup"]
    found, values = column(tmp_path / "t")
    assert (found, repr(values[1])) == (kind, repr(read))


@pytest.mark.parametrize(
    ("kept", "new", "kind", "values"),
    [
        (2, 2.6, "double", [2.0, 2.6]),
        (None, "a", "string", [None, "a"]),
        (1, "a", "string", ["1", "a"]),
        ("7", 8, "int64", [7, 8]),
        (1.5, Decimal("2.5"), "decimal128(38, 1)", [Decimal("1.5"), Decimal("2.5")]),
        (
            date(2020, 1, 1),
            datetime(2020, 1, 2, 5),
            "timestamp('us')",
            [datetime(2020, 1, 1), datetime(2020, 1, 2, 5)],
        ),
        (1, 2**63, "uint64", [1, 2**63]),
        (2.0, 2**60 + 1, "int64", [2, 2**60 + 1]),
        ([None, None], [0.5], "list_(double)", [[None, None], [0.5]]),
        ({}, {"a": 1}, "struct({'a': int64})", [{"a": None}, {"a": 1}]),
        (
            {"a": 1},
            {"it's b": 2},
            """struct({'a': int64, "it's b": int64})""",
            [{"a": 1, "it's b": None}, {"a": None, "it's b": 2}],
        ),
    ],
)
def test_other_rows_are_refused_and_the_advice_works(tmp_path, podreduce, kept, new, kind, values):
    day(folder := tmp_path / "my table", "1", kept).run()
    before = list(Router().list(str(folder)))
    job = day(folder, "2", new).run()
    assert list(Router().list(str(folder))) == before
    assert job.ran == ["plan", "map-0", "commit"] and "The column 'v' is " in job.status.message
    assert podreduce(*advised_command(job)).status == 0
    job.resume().result()
    assert column(folder) == (kind, values)


def test_the_refusal_names_both_types_and_works_in_every_store(root, podreduce):
    day(f"{root}/t", "1", 2).run()
    job = day(f"{root}/t", "2", 2.6).run()
    assert "'v' is int64 in day=1/part-00000.parquet, but double in this job" in job.status.message
    assert podreduce(*advised_command(job)).err == f"Rewrote 1 part of {root}/t\n"
    assert job.resume().ran == ["plan", "commit", "cleanup"]
    assert column(f"{root}/t") == ("double", [2.0, 2.6])


def test_every_kept_part_is_consulted(tmp_path):
    day(tmp_path / "t", "2", Row(a=1)).run()
    day(tmp_path / "t", "1", Row(a=1, v="x")).run()
    assert day(tmp_path / "t", "3", Row(a=1, v=5)).run().status.reason == "TypeConflict"
    day(tmp_path / "t", "0", Row(a=2)).run()
    assert parts_of(tmp_path / "t")[0].to_pylist() == [{"a": 2, "v": None}]


@pytest.mark.parametrize("new", [2, "x"])
@pytest.mark.parametrize("has_cache", [False, True])
def test_no_part_that_is_replaced_is_consulted(tmp_path, new, has_cache):
    fields = {"cache": {"path": f"{tmp_path}/cache"}} if has_cache else {}
    for _ in range(2):
        day(tmp_path / "t", "1", Row(v=0.5, old=1)).run()
        day(tmp_path / "t", "1", new, **fields).run().result()
        assert repr([part.to_pylist() for part in parts_of(tmp_path / "t")]) == repr([[{"v": new}]])


@pytest.mark.parametrize("is_cut_short", [False, True])
@pytest.mark.parametrize(("first", "second"), [(2, 2.6), (2.6, 2)])
def test_days_that_run_at_once_are_checked_at_the_commit(tmp_path, first, second, is_cut_short):
    def die():
        raise Died

    job = day(tmp_path / "t", "1", first)
    commit = job.run(until="commit")
    if is_cut_short:  # once it has stored its intent
        run_attempt(job.spec, commit, router=interrupting("put_durably", "replacing", die))
    day(tmp_path / "t", "2", second).run().result()
    if job.run().status.phase == "Succeeded":
        assert (first, column(tmp_path / "t")) == (2, ("double", [2.0, 2.6]))
    else:
        assert (job.status.reason, column(tmp_path / "t")) == ("TypeConflict", ("int64", [2]))


def test_a_given_schema_agrees_with_the_table_too(tmp_path):
    day(tmp_path / "t", "1", Row(v=0.5, more="x")).run()
    schema = "pa.schema([pa.field('v', pa.int32(), nullable=False), ('day', pa.string())])"
    day(tmp_path / "t", "2", 1, schema=schema).run().result()
    assert column(tmp_path / "t") == ("double", [0.5, 1.0])
    assert parts_of(tmp_path / "t")[1].column_names == ["v", "more"]


def test_a_table_whose_parts_already_disagree_is_refused_until_it_is_rewritten(tmp_path, podreduce):
    for name in "12":
        day(tmp_path / "t", name, 2).run()
    pq.write_table(pa.table({"v": [2.6]}), tmp_path / "t/day=2/part-00000.parquet")
    job = day(tmp_path / "t", "3", 1).run()
    assert "but double in day=2/part-00000.parquet" in job.status.message
    podreduce(*advised_command(job))
    assert column(job.resume().result().output) == ("double", [2.0, 2.6, 1.0])


def test_a_download_agrees_with_the_local_table(tmp_path):
    def download(name, value):
        source = day(tmp_path / name, name, value, output={"overwritePartitions": None}).run()
        target = OutputSpec(f"{tmp_path}/t", "parquet", None, False, ["day"], True)
        return copy_outputs(Router(), {"": source.result().output}, {"": target})

    download("1", 2.5)
    assert "added day=2; kept 1" in download("2", 2).notes[0]
    with pytest.raises(JobError, match=r"is double in day=1/.* but string"):
        download("3", "x")
    assert column(tmp_path / "t") == ("double", [2.5, 2.0])


def test_retype_changes_nothing_if_a_value_does_not_fit(tmp_path, podreduce):
    day(tmp_path / "t", "1", 2.0, 2.6).run()
    before = sorted((tmp_path / "t").rglob("*"))
    for words, error in [
        ("v int64", "part-00001.parquet cannot be rewritten"),
        ("w int64", "has the column 'w'"),
        ("v __import__('os')", "is not a type"),
        ("v", "needs a type"),
    ]:
        status, _, err = podreduce(f"retype {tmp_path}/t {words}")
        assert status == 2 and error in err
    assert sorted((tmp_path / "t").rglob("*")) == before
    assert column(tmp_path / "t") == ("double", [2.0, 2.6])


@pytest.mark.parametrize(
    ("text", "kind"),
    [("02134", "int64"), ("0x10", "int64"), ("1.10", "double"), ("9007199254740993", "double")],
)
def test_retype_turns_no_string_into_a_number_that_reads_otherwise(tmp_path, podreduce, text, kind):
    day(tmp_path / "t", "1", text).run()
    status, _, err = podreduce(f"retype {tmp_path}/t v {kind}")
    assert status == 2 and f"'{text}' would change to" in err
    assert column(tmp_path / "t") == ("string", [text])


def test_no_command_is_advised_that_could_never_work(tmp_path):
    day(tmp_path / "t", "1", ["a"]).run()
    message = day(tmp_path / "t", "2", "a").run().status.message
    assert message.endswith("resume it with --code.") and "retype" not in message


@pytest.mark.parametrize(
    ("kind", "value"), [("date64()", date(2020, 1, 1)), ("time32('s')", time(1, 2, 3))]
)
def test_a_type_that_parquet_stores_as_another_agrees_with_itself(tmp_path, kind, value):
    schema = f"pa.schema([('v', pa.{kind}), ('day', pa.string())])"
    for name in "12":
        day(tmp_path / "t", name, value, schema=schema).run().result()
    assert column(tmp_path / "t")[1] == [value, value]


def test_retype_can_be_killed_anywhere_and_run_again(tmp_path):
    for call in count(1):
        day(folder := f"{tmp_path}/{call}", "1", 1, 2).run()
        death = Death(call, after_effect=True)
        with suppress(Died):
            retype(death.router(), folder, {"v": pa.float64()})
        if "_SUCCESS" in names_in(folder):
            assert column(folder)[1] == [1, 2]
        retype(Router(), folder, {"v": pa.float64()})
        assert column(folder) == ("double", [1.0, 2.0]) and len(names_in(folder)) == 3
        if not death.struck:
            break
    assert call > 20


@pytest.mark.parametrize(
    "kind",
    [
        pa.timestamp("ns", "+01:00"),
        pa.duration("us"),
        pa.date32(),
        pa.binary(16),
        pa.list_(pa.float32(), 3),
        pa.large_list(pa.map_(pa.int64(), pa.decimal128(38, 2))),
        pa.dictionary(pa.int32(), pa.string()),
        pa.struct({"a: <b>": pa.bool_()}),
    ],
    ids=str,
)
def test_a_types_name_can_be_read_back(kind):
    assert parse_type(type_name(kind)) == kind


def as_others_read(folder):
    by_duckdb = duckdb.sql(f"select * from '{folder}/**/*.parquet'").to_arrow_table()
    return by_duckdb.to_pylist(), pq.read_table(folder).to_pylist()


@pytest.mark.parametrize("output", [{}, {"partitionBy": ["day"]}])
def test_an_output_with_no_rows_opens(tmp_path, output):
    named = {"side": {"path": f"{tmp_path}/side"}}
    job_of(tmp_path / "out", [], output=output, namedOutputs=named).run().result()
    assert as_others_read(tmp_path / "out") == as_others_read(tmp_path / "side") == ([], [])


def test_the_part_of_an_empty_table_goes_with_the_first_rows(tmp_path):
    for values in ([], [], [1], []):
        day(tmp_path / "t", "a", *values).run().result()
        assert len(names_in(tmp_path / "t")) == 2
    assert as_others_read(tmp_path / "t") == ([{"v": 1, "day": "a"}],) * 2


@pytest.mark.parametrize(
    "values",
    [
        [[None, None], [1]],
        [[None, None]],
        [[[None, None]], [[0.5], None]],
        [{"a": [None, None], "t": datetime(2024, 1, 2, tzinfo=UTC)}],
        [1, 2**64 - 1, None],
        [[2**63], [0]],
    ],
    ids=repr,
)
def test_lists_of_nulls_and_unsigned_numbers_open(tmp_path, values):
    rows = [{"v": value} for value in values]
    job_of(tmp_path / "out", rows).run().result()
    assert as_others_read(tmp_path / "out") == (rows, rows)
    assert read("a.parquet", (tmp_path / "out/part-00000.parquet").read_bytes()) == rows[:1]


def test_ints_that_no_64_bits_hold_are_refused(tmp_path):
    assert job_of(tmp_path / "out", [{"v": -1}, {"v": 2**63}]).run().status.reason == "BadPair"
