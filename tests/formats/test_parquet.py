import gzip
import io
from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.errors import BadPair, JobError
from podreduce.formats.parquet import writer as parquet_writer
from podreduce.formats.parquet.writer import empty_part, settle_schema
from tests.support.files import MemoryStore, batches, plan, read, values, write


@pytest.fixture(params=["one batch", "a batch for each row"])
def batching(request, monkeypatch):
    if request.param != "one batch":
        monkeypatch.setattr(parquet_writer, "_BATCH_BYTES", 1)


def parquet(rows, **options):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO(), **options)
    return file.getvalue()


def round_trip(rows, schema=None):
    return read("a.parquet", write([(None, row) for row in rows], "parquet", schema=schema)[0])


ROWS = [{"n": number, "text": f"row {number}"} for number in range(1, 1001)]


@pytest.mark.parametrize(("split", "shards"), [(100, 10), (1 << 30, 1)])
def test_a_file_is_split_by_row_group(split, shards):
    store = MemoryStore({"a.parquet": parquet(ROWS, row_group_size=100)})
    planned = plan(store, split=split)
    assert len(planned.shards) == shards
    assert values(store, planned) == ROWS
    assert all(batch.place.first == batch.values[0]["n"] for batch in batches(store, planned))


def test_a_compressed_file():
    assert read("a.parquet.gz", gzip.compress(parquet(ROWS)), 100) == ROWS


def test_damage_is_an_error():
    data = write([(None, row) for row in ROWS], "parquet")[0]
    for damaged in (data[:-1], b"text", data[:500] + b"????" + data[504:]):
        with pytest.raises(JobError, match=r"a\.parquet cannot be read as Parquet"):
            read("a.parquet", damaged)


def test_types_are_kept(batching):
    row = {
        "text": "é",
        "bytes": b"\xff",
        "flag": True,
        "price": Decimal("1.50"),
        "day": date(2024, 1, 2),
        "at": datetime(2024, 1, 2, 3, tzinfo=UTC),
        "nested": {"list": [1, None]},
        "nothing": None,
    }
    assert round_trip([row, row]) == [row, row]
    assert repr(round_trip([{"x": float("nan")}])) == "[{'x': nan}]"


def test_late_rows_add_and_widen_columns(batching):
    rows = [
        {"a": 1, "b": None, "s": {"x": []}},
        {"a": 2.5, "b": "b", "c": 3, "s": {"x": [1], "y": 2}},
    ]
    assert round_trip(rows) == [{**rows[0], "c": None, "s": {"x": [], "y": None}}, rows[1]]


@pytest.mark.parametrize(
    "column",
    [
        [1, "one"],
        ["text", b"bytes"],
        [1.5, True],
        [2**53 + 1, 0.5],
        [2**64],
        [date(2024, 1, 2), datetime(2024, 1, 2, 3)],
        [datetime(2024, 1, 2), datetime(2024, 1, 2, tzinfo=UTC)],
        [["a"], "abc"],
        [{1: 2}],
        [{"a", "b"}],
        [{}],
        [object()],
    ],
    ids=lambda column: "-".join(type(value).__name__ for value in column),
)
def test_a_value_that_its_column_would_change_is_refused(batching, column):
    with pytest.raises(BadPair, match=r"(?i)parquet"):
        round_trip([{"x": value} for value in column])


SCHEMA = pa.schema(
    [
        pa.field("n", pa.int8(), nullable=False),
        ("f", pa.float32()),
        ("m", pa.map_(pa.int32(), pa.string())),
        ("s", pa.struct([("a", pa.string())])),
    ]
)


def test_a_time_in_the_hour_that_clocks_repeat():
    at = datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris"))
    rows = round_trip([{"at": at}], pa.schema([("at", pa.timestamp("us", "UTC"))]))
    assert rows == [{"at": datetime(2024, 10, 27, 1, 30, tzinfo=UTC)}]


def test_a_given_schema():
    [row] = round_trip([{"n": 1, "f": 0.1, "m": {1: "a"}}], SCHEMA)
    assert row == {"n": 1, "f": pytest.approx(0.1), "m": [(1, "a")], "s": None}


@pytest.mark.parametrize(
    ("row", "why"),
    [
        ({"n": 1, "extra": 2}, "'extra' is not in the schema"),
        ({"n": 1, "s": {"b": "x"}}, "'b' is not in the schema"),
        ({"f": 1.0}, "'n' is missing|non-nullable"),
        ({"n": 1.5}, "1.5"),
        ({"n": 300}, "300"),
        ({"n": 1, "f": 1e300}, "would change"),
    ],
)
def test_a_row_that_does_not_fit_the_given_schema(row, why):
    with pytest.raises(BadPair, match=why):
        round_trip([{"n": 0}, row, {"n": 2}], SCHEMA)


def schema_of(*values):
    return write([("k", value) for value in values], "parquet")[1].schema


def test_empty_parts_take_the_schema_of_the_rest():
    assert settle_schema([schema_of()]) is None
    schema = settle_schema([schema_of(), schema_of(Decimal("1.5")), schema_of(Decimal("100.5"))])
    table = pq.read_table(io.BytesIO(empty_part(schema, "zstd")))
    assert (table.column_names, len(table)) == (["key", "value"], 0)
    assert write([], "parquet", schema=SCHEMA)[1].schema is not None


def test_parts_that_differ_ask_for_a_schema():
    with pytest.raises(JobError, match=r"value: int64.*value: double.*schema=") as caught:
        settle_schema([schema_of(1), schema_of(1.5)])
    assert caught.value.reason == "SchemaMismatch"


def test_a_large_part_has_several_row_groups(monkeypatch):
    monkeypatch.setattr(parquet_writer, "_BATCH_BYTES", 1000)
    monkeypatch.setattr(parquet_writer, "_ROW_GROUP_BYTES", 5000)
    data, written = write([(None, row) for row in ROWS], "parquet")
    assert written.records == len(ROWS)
    assert pq.ParquetFile(io.BytesIO(data)).num_row_groups > 2
    assert read("a.parquet", data) == ROWS
