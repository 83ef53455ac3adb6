import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podreduce.errors import BadRecord, JobError, LimitExceeded
from podreduce.io.formats import faults
from podreduce.storage import Router
from tests.support.files import MemoryStore, batches, plan, read, read_at_every_split, values
from tests.support.shared_data import shared_data


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("p\r\nq\r\nr", ["p", "q", "r"]),
        ("p\rq\r\r\n\nr\r", ["p", "q", "", "", "r"]),
        ("é𝄞\n日本語 is longer than a split\n", ["é𝄞", "日本語 is longer than a split"]),
        ("a\x0b\x0c\x1c\x85\u2028\0b\n", ["a\x0b\x0c\x1c\x85\u2028\0b"]),
        ("\ufeff\ufeffa\n\ufeffb\n", ["\ufeffa", "\ufeffb"]),
        ("\ufeff", []),
        ("\n", [""]),
    ],
)
def test_lines_are_the_same_at_every_split(text, lines):
    assert read_at_every_split("a.txt", text.encode()) == lines
    undecoded = read_at_every_split("a.txt", text.encode(), format="bytelines")
    assert undecoded == [line.encode() for line in lines]


@settings(max_examples=200)
@given(st.text("ab\r\né", max_size=30), st.integers(1, 12), st.integers(1, 9), st.integers(0, 3))
def test_any_text_split_and_skip(text, split, chunk, skip):
    lines = re.split("\r\n|\r|\n", text)
    expected = (lines if lines[-1] else lines[:-1])[skip:]
    assert read("a", text.encode(), split, chunk=chunk, skip_rows=skip) == expected


def test_a_large_file_with_lines_longer_than_a_request():
    lines = [str(number) * (200_000 if number % 9000 == 5 else 9) for number in range(40_000)]
    for split in (70_001, 3 << 20):
        assert read("a", "\r\n".join(lines).encode(), split) == lines


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-8-sig", "gb18030"])
def test_other_encodings(encoding):
    data = "é\r\nüb\nc".encode(encoding)
    assert read_at_every_split("a", data, encoding=encoding) == ["é", "üb", "c"]


@pytest.mark.parametrize("format", ["lines", "whole"])
def test_bytes_that_do_not_decode_are_an_error_with_their_place(format):
    with pytest.raises(BadRecord, match=r"a\.txt, line 2: byte 0xe9 .*`encoding`"):
        read("a.txt", b"ok\ncaf\xe9\n", format=format)


def test_replacing_must_be_asked_for():
    assert read("a", b"caf\xe9\n", encoding_errors="replace") == ["caf\ufffd"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_wide_text_cannot_be_skipped_into_nonsense(encoding):
    with pytest.raises(JobError, match=f"set `encoding` to {encoding}"):
        read("a", "a\nb\n".encode(encoding), on_bad=lambda bad: None)


@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "shift_jis"])
def test_a_bad_line_is_reported_in_order_and_alone_skipped(encoding):
    store, seen = MemoryStore({"a": b"one\n\x81 \nthree\n"}), []
    for batch in batches(store, plan(store, alias="", encoding=encoding), seen.append):
        seen.append((batch.place.describe(), *batch.values))
    assert seen[::2] == [("a, line 1", "one"), ("a, line 3", "three")]
    assert str(seen[1]).startswith("a, line 2: byte 0x81")


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("a.txt", b"one", b"\xff"), ("a.jsonl", b"[1]", b"[1"), ("a.csv", b'"x",y', b"x")],
)
def test_a_bad_record_has_the_files_line_number_at_every_split(name, good, bad, ending):
    data = ending.join([b"a,b" if name == "a.csv" else good, good, bad, good, good, bad, b""])
    for split in range(1, len(data) + 1):
        seen = []
        read(name, data, split, chunk=split % 3 + 1, on_bad=seen.append)
        assert [str(each).split(":")[0] for each in seen] == [f"{name}, line {n}" for n in (3, 6)]


def test_the_lines_above_a_piece_are_read_only_for_a_message():
    store = MemoryStore({"a": b"line\n" * 100_000})
    assert len(values(store, plan(store, split=100_000))) == 100_000
    assert sum(store.reads) < 600_000


def test_whole_keeps_everything_but_the_bom():
    assert read_at_every_split("a", "\ufeffé\r\nb\n".encode(), format="whole") == ["é\r\nb\n"]


@pytest.mark.parametrize("format", ["lines", "whole", "jsonl", "csv"])
def test_a_record_over_the_limit_is_refused(format, monkeypatch):
    monkeypatch.setattr(faults, "MAX_RECORD_BYTES", 1 << 20)
    with pytest.raises(LimitExceeded, match="over the limit of 1 MiB"):
        read("a", b"1" * ((1 << 20) + 1) + b"\n", format=format)


def test_jsonl_passes_over_blank_lines():
    data = '\ufeff{"a":"é\u2028"}\r\n\r\n  \n[1.5,null]\n"s"'.encode()
    assert read_at_every_split("a.NDJSON", data) == [{"a": "é\u2028"}, [1.5, None], "s"]


def test_jsonl_reads_what_python_writes():
    assert read("a.jsonl", b"%d\n-%d" % (10**30 + 1, 2**63 + 1)) == [10**30 + 1, -(2**63) - 1]
    assert math.isnan(read("a.jsonl", b'{"a": NaN}')[0]["a"])


def test_bad_json_lines_are_bad_records():
    bad = []
    data = b'1\n{"a":\n\n2 3\n"\xff"\n' + b"[" * 100_000 + b"\n4\n"
    assert read("a.jsonl", data, on_bad=bad.append) == [1, 4]
    assert [str(error).split(":")[0] for error in bad] == [
        f"a.jsonl, line {number}" for number in (2, 4, 5, 6)
    ]


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("testBOM.txt", 2),
        ("recordSpanningMultipleSplits.txt", 4),
        ("concat.gz", 6),
        ("concat.bz2", 6),
    ],
)
@pytest.mark.parametrize("shards", [1, 7, 40])
def test_hadoop_files(name, count, shards):
    path, store = shared_data("hadoop") / name, Router()
    lines = values(store, plan(store, path, path.stat().st_size // shards + 1))
    assert len(lines) == count
    assert not lines[0].startswith("\ufeff")
