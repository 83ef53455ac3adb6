import enum
import gzip
import io
from collections import Counter
from datetime import date
from decimal import Decimal
from uuid import UUID

import duckdb
import pytest

from podreduce.errors import BadPair
from podreduce.io.formats.csv.writer import with_columns_of
from podreduce.io.formats.names import part_name
from podreduce.io.outputs.reading import part_as_text
from tests.support.files import BUCKET, MemoryStore, read, write


class Colour(str, enum.Enum):  # noqa: UP042
    RED = "red"


@pytest.mark.parametrize(
    ("format", "pair", "expected"),
    [
        ("text", ("é", "a\tb"), "é\ta\tb\n"),
        ("text", ("é", -12), "é\t-12\n"),
        ("raw", (b"a", b"b"), "ab"),
        ("text", ("a\tb", None), "a\tb\n"),
        ("text", (("a\n", 1), {"é": [1.5, None, True]}), '["a\\n",1]\t{"é":[1.5,null,true]}\n'),
        ("text", (None, 10**30), f"null\t{10**30}\n"),
        ("text", (Colour.RED, True), "red\ttrue\n"),
        ("text", (date(2024, 1, 2), Decimal("0.10")), '"2024-01-02"\t0.10\n'),
        ("jsonl", ("a", 1), '{"key":"a","value":1}\n'),
        ("jsonl", (None, UUID(int=1)), '{"value":"00000000-0000-0000-0000-000000000001"}\n'),
        ("jsonl", ("a", None), '{"key":"a","value":null}\n'),
        ("jsonl", (None, Counter("aa")), '{"a":2}\n'),
        ("jsonl", (1, {"b": 2, "key": 1}), '{"key":1,"b":2}\n'),
        ("raw", (b"a\n", bytearray(b"b")), "a\nb"),
        ("raw", ("é", None), "é"),
        ("bytelines", (b"a\tb", None), "a\tb\n"),
    ],
)
def test_what_a_pair_becomes(format, pair, expected):
    data, written = write([pair] * 2, format)
    assert data.decode() == expected * 2
    assert written.records == 2


def looped():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    ("format", "value", "why"),
    [
        ("text", "a\nb", "line break.*`jsonl`"),
        ("text", "a\rb", "line break.*`jsonl`"),
        ("text", "\ud800", "surrogate"),
        ("text", b"x", "no bytes.*`raw`"),
        ("jsonl", [float("nan")], "no nan"),
        ("jsonl", Decimal("Infinity"), "no Infinity"),
        ("jsonl", {"a": {1: 2}}, "name is a str, unlike 1"),
        ("jsonl", {"key": "other"}, "its own field 'key'"),
        ("jsonl", {1, 2}, "no set"),
        ("jsonl", looped(), "contains itself"),
        ("raw", 5, "int"),
        ("pairs", object(), "object"),
        ("pairs", looped(), "contains itself"),
    ],
)
def test_an_unwritable_pair_is_shown_before_the_next_is_asked_for(format, value, why):
    pairs = iter([("k", value), ("next", None)])
    with pytest.raises(BadPair, match=rf"the pair \('k', .*\) as {format}: .*{why}"):
        write(pairs, format)
    assert list(pairs) == [("next", None)]


def test_a_tab_in_a_key_that_has_a_value():
    with pytest.raises(BadPair, match=r"tab.*`jsonl`"):
        write([("a\tb", 1)], "text")


def as_text(data, format, compression=None):
    name = part_name(0, format, compression)
    return b"".join(part_as_text(MemoryStore({name: data}), BUCKET + name)).decode()


@pytest.mark.parametrize("compression", [None, "gzip", "zstd"])
@pytest.mark.parametrize("format", ["text", "jsonl", "parquet", "pairs"])
def test_a_value_is_captured_when_yielded(format, compression):
    def pairs():
        value = [1]
        yield "k", value
        value.append(2)
        yield "k", value

    line = '{"key":"k","value":%s}\n' if format in ("jsonl", "parquet") else "k\t%s\n"
    data, _ = write(pairs(), format, compression)
    assert as_text(data, format, compression) == line % "[1]" + line % "[1,2]"
    assert write(pairs(), format, compression)[0] == data
    assert as_text(write([], format, compression)[0], format, compression) == ""


def test_gzip_holds_no_time():
    lines = [str(number) for number in range(100_000)]
    data, written = write(((line, None) for line in lines), "text", "gzip")
    assert data[4:8] == bytes(4)
    assert gzip.decompress(data).decode().split() == read("a.gz", data) == lines
    assert written.records == len(lines)


def test_pairs_that_text_cannot_hold_can_still_be_shown():
    data, _ = write([("a\nb", {1: b"x\xff", (2,): float("inf")})], "pairs")
    assert as_text(data, "pairs") == '"a\\nb"\t{"1":"x\\\\xff","[2]":Infinity}\n'


@pytest.mark.parametrize("compression", [None, "gzip", "zstd"])
@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_duckdb_reads_columns_by_name(tmp_path, format, compression):
    for index, pair in enumerate([("é", {"n": 1, "tags": ["x"]}), ("b", {"n": 2, "tags": ["y"]})]):
        data, _ = write([pair], format, compression)
        (tmp_path / part_name(index, format, compression)).write_bytes(data)
    files = tmp_path / part_name(0, format, compression).replace("00000", "*")
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as database:
        rows = database.sql(f"select tags, n, key from '{files}' order by n").fetchall()
    assert rows == [(["x"], 1, "é"), (["y"], 2, "b")]


def test_a_refusal_is_a_sentence_that_another_can_follow():
    with pytest.raises(BadPair, match=r"list or dict\.$"):
        write([("a", object())], "text")


def test_a_csv_part_keeps_its_cells_under_a_wider_header():
    rows = [(None, {"b": cell}) for cell in ("x", "", " ", 'a,"b"\r\nc', "long" * 50_000)]
    part, _ = write(rows, "csv")
    _, wider = write([(None, {"a": 1, "b": 2})], "csv")
    expected, _ = write(rows, "csv", settled=wider.types.own)
    assert b"".join(with_columns_of(wider.types.own, io.BytesIO(part))) == expected
