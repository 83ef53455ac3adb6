import gzip
import io
from datetime import UTC, date, datetime, time
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podreduce.errors import BadPair, JobError
from podreduce.io.formats.arrow.values import MapValue, NanoDatetime, to_values
from podreduce.io.formats.parquet import writer as parquet_writer
from podreduce.io.formats.parquet.writer import empty_parquet, settle_schema
from podreduce.shuffle import core
from tests.support.files import MemoryStore, batches, plan, read, values, write


def one_by_one(pairs):
    return (core.pack_pairs(iter([pair])) for pair in pairs)


@pytest.fixture(params=["one batch", "a batch for each row"])
def batching(request, monkeypatch):
    if request.param != "one batch":
        monkeypatch.setattr("podreduce.io.formats.parquet.batches.packed_blocks", one_by_one)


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
        [{1: 2}, {"a": 2}],
        [Decimal(1), 0.5],
        [time(1, tzinfo=UTC)],
        [{"a", "b"}],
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
    assert row == {"n": 1, "f": pytest.approx(0.1), "m": {1: "a"}, "s": None}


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
    return write([("k", value) for value in values], "parquet")[1].types.own


def test_empty_parts_take_the_schema_of_the_rest():
    assert settle_schema([schema_of()]) is None
    schema = settle_schema([schema_of(), schema_of(Decimal("1.5")), schema_of(Decimal("100.5"))])
    table = pq.read_table(io.BytesIO(empty_parquet(schema, "zstd")))
    assert (table.column_names, len(table)) == (["key", "value"], 0)
    assert write([], "parquet", schema=SCHEMA)[1].types.own is not None


VALUES = [
    [None, 1, 2.5],
    [None, "a"],
    [None, [], [None], [None, None], [1], [0.5]],
    [None, [[None, None]], [[]], [[1], None]],
    [None, 1, 2**63 + 5],
    [None, {}, {"a": 1}, {"b": [], "a": None}, {"b": [{"c": "x"}]}],
    [None, {}, MapValue(), MapValue(a=1), MapValue(b=None), MapValue(c=0.5)],
    [None, 7, Decimal("1.5"), Decimal("100.25")],
    [None, datetime(2024, 1, 2, tzinfo=UTC), datetime(2024, 1, 2, tzinfo=ZoneInfo("Asia/Tokyo"))],
]
CELLS = st.integers(0, len(VALUES) - 1).flatmap(
    lambda column: st.tuples(st.just(f"c{column}"), st.sampled_from(VALUES[column]))
)
PARTS = st.lists(
    st.lists(st.lists(CELLS, min_size=1, max_size=4).map(dict), max_size=4), max_size=4
)


@settings(max_examples=300)
@given(PARTS)
def test_parts_settle_on_the_schema_of_one_part_with_every_row(parts):
    def written(rows, settled=None):
        data, said = write([(None, row) for row in rows], "parquet", settled=settled)
        return data, said.types.own

    whole, schema = written([row for part in parts for row in part])
    settled = settle_schema(written(part)[1] for part in parts)
    assert settled == schema
    again = [written(part, settled) for part in parts if part]
    assert all(own == settled for _, own in again)
    rows = [row for data, _ in again for row in read("a.parquet", data)]
    assert rows == (read("a.parquet", whole) if again else [])


def test_parts_that_no_one_schema_holds_are_refused():
    with pytest.raises(JobError, match=r"both int64 and string.*`schema`"):
        settle_schema([schema_of(1), schema_of("one")])


def test_a_value_with_a_field_called_key():
    with pytest.raises(BadPair, match=r"the pair \('k', .*its own field 'key'"):
        write([("k", {"key": "other"})], "parquet")


def test_maps_arrive_as_dicts_and_are_written_back_as_maps(batching):
    kind = pa.map_(pa.string(), pa.list_(pa.map_(pa.int64(), pa.string())))
    rows = [{"m": {"x": [{1: "a"}, {}]}}, {"m": {"y": None}}, {"m": {}}, {"m": None}]
    pq.write_table(pa.Table.from_pylist(rows, pa.schema([("m", kind)])), file := io.BytesIO())
    assert (given := read("a.parquet", file.getvalue())) == rows
    assert round_trip(given) == rows


def test_dicts_whose_keys_come_from_the_data_need_a_map():
    rows = [{"counts": {f"word{n}": n}} for n in range(3000)]
    with pytest.raises(BadPair, match=r"more than 2,000 different fields.*pyarrow\.map_"):
        round_trip(rows)
    assert round_trip(rows, pa.schema([("counts", pa.map_(pa.string(), pa.int64()))])) == rows


def test_numpy_values(batching):
    row = {"n": np.int32(1), "f": np.float32(0.5), "s": np.str_("a"), "b": np.True_}
    data = write([(None, row | {"v": np.ones(2, "float32")})] * 2, "parquet")[0]
    assert read("a.parquet", data) == [{"n": 1, "f": 0.5, "s": "a", "b": True, "v": [1, 1]}] * 2
    assert pq.read_schema(io.BytesIO(data)).field("v").type.value_type == pa.float32()


def test_sparks_int96_dates_do_not_wrap_around():
    rows = [{"at": datetime(9999, 12, 31)}, {"at": datetime(1, 1, 1)}]
    data = parquet(rows, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read("a.parquet", data) == rows


@pytest.mark.parametrize("zone", [None, "Europe/Paris", "+02:00"])
def test_nanoseconds_are_kept_with_no_help_from_pandas(zone):
    ticks = pa.array([[1_000_001_001, 1_000_001_000, None]], pa.list_(pa.timestamp("ns", zone)))
    pq.write_table(pa.table({"ticks": ticks}), file := io.BytesIO())
    rows = read("a.parquet", file.getvalue())
    fine, plain, _ = rows[0]["ticks"]
    assert (type(fine), type(plain)) == (NanoDatetime, datetime)
    assert ":01.000001001" in fine.isoformat()
    assert (
        pq.read_table(io.BytesIO(write([(None, rows[0])], "parquet")[0]))["ticks"].chunk(0) == ticks
    )


@pytest.mark.parametrize("nested", [False, True])
def test_long_strings_in_a_dictionary_are_read_a_few_at_a_time(nested):
    text = "x" * 500_000
    rows = [{"t": "short"}] * 50 + [{"t": text}] * 200
    store = MemoryStore({"a.parquet": parquet([{"s": [r]} for r in rows] if nested else rows)})
    sizes = [len(batch.values) for batch in batches(store, plan(store))]
    assert sum(sizes) == 250 and max(sizes) * len(text) <= 16 << 20


@pytest.mark.parametrize("split", [100, 1 << 30])
@pytest.mark.parametrize("name", ["000000_0", "a.csv"])
def test_parquet_is_read_whatever_its_name(name, split):
    assert read(name, parquet(ROWS, row_group_size=100), split) == ROWS


def test_a_large_part_has_several_row_groups(monkeypatch):
    monkeypatch.setattr("podreduce.io.formats.parquet.batches.packed_blocks", one_by_one)
    monkeypatch.setattr(parquet_writer, "_ROW_GROUP_BYTES", 5000)
    data, written = write([(None, row) for row in ROWS], "parquet")
    assert written.records == len(ROWS)
    assert pq.ParquetFile(io.BytesIO(data)).num_row_groups > 2
    assert read("a.parquet", data) == ROWS


def test_nanoseconds_in_the_hour_that_clocks_repeat():
    counts = [1730611800_000000001, 1730615400_000000001]
    table = pa.table({"t": pa.array(counts, pa.timestamp("ns", "America/New_York"))})
    pq.write_table(table, file := io.BytesIO())
    offsets = [row["t"].isoformat()[-6:] for row in read("a.parquet", file.getvalue())]
    assert offsets == ["-04:00", "-05:00"]


def test_a_missing_vector_does_not_change_the_type_of_the_others(batching):
    data, _ = write([("a", np.ones(2, "f4")), ("b", None)], "parquet")
    assert pq.read_schema(io.BytesIO(data)).field("value").type.value_type == pa.float32()


@pytest.mark.parametrize(
    "kind",
    [
        *(pa.decimal32(9, 2), pa.decimal64(18, 0), pa.decimal128(5, -3)),
        *(pa.decimal128(38, 38), pa.decimal256(76, 10)),
    ],
    ids=str,
)
def test_decimals_have_the_digits_and_exponents_that_pyarrow_gives(kind):
    digits = [0, 1, -10, 1234, 10**kind.precision - 1, 1 - 10**kind.precision]
    array = pa.array([None, *(Decimal(f"{each}E{-kind.scale}") for each in digits)], kind)
    for given_as in (array, array[2:], pa.chunked_array([array, array])):
        assert repr(to_values(given_as)) == repr(given_as.to_pylist())
