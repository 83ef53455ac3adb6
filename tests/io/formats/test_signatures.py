"""A file is read as what it is, whatever its name, or is refused by name."""

import bz2
import gzip
import io
import lzma
import tarfile
import zlib

import lz4.frame
import pytest
import zstandard

from podreduce.errors import JobError
from tests.support.files import read

LINES = [f"line {number}" for number in range(300)]
TEXT = "\n".join(LINES).encode()


@pytest.mark.parametrize(
    "compress",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        zstandard.compress,
        lz4.frame.compress,
        zlib.compress,
    ],
    ids=lambda compress: compress.__module__,
)
@pytest.mark.parametrize("name", ["events-2024", "a.txt", "a.gz"])
@pytest.mark.parametrize("split", [50, 1 << 30])
def test_compressed_data_under_any_name(compress, name, split):
    assert read(name, compress(TEXT), split) == LINES
    assert read(name, compress(TEXT), split, format="bytelines") == TEXT.splitlines()


@pytest.mark.parametrize("split", [5, 1 << 30])
def test_a_table_that_is_compressed_under_a_plain_name(split):
    assert read("a.csv", gzip.compress(b"a,b\n1,2\n"), split) == [{"a": "1", "b": "2"}]
    assert read("a.json", gzip.compress(b'[{"a": 1}]'), split) == [{"a": 1}]


def test_zstd_with_a_long_window():
    settings = zstandard.ZstdCompressionParameters(window_log=31, enable_ldm=True)
    packer = zstandard.ZstdCompressor(compression_params=settings).compressobj()
    assert read("a.zst", packer.compress(TEXT) + packer.flush()) == LINES


def tar():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a"))
    return file.getvalue()


REFUSED = {
    "Avro": b"Obj\x01\x04\x16avro.schema",
    "ORC": b"ORC\x11\x00\x00\n\x06",
    "SequenceFile": b"SEQ\x06\x19org.apache.hadoop.io.Text",
    "zip archive": b"PK\x03\x04\x14\x00",
    "tar archive": tar(),
    "an image": b"\x89PNG\r\n\x1a\n\x00",
    "binary data": bytes(range(250, -1, -1)),
    "compressed twice": gzip.compress(gzip.compress(TEXT)),
    "`encoding` to utf-16$": "zoë\n".encode("utf-16"),
    "`encoding` to utf-16-le": "zoë 中文\n".encode("utf-16-le"),
    "`encoding` to utf-16-be": "a,b".encode("utf-16-be"),
    "`encoding` to utf-32-le": "ab\n".encode("utf-32-le"),
    "Parquet, not text": b"PAR1\x15\x04\x15",
}


@pytest.mark.parametrize("kind", REFUSED)
@pytest.mark.parametrize("format", ["lines", "bytelines", "csv", "json", "jsonl", "whole"])
def test_what_is_not_text_is_refused_by_name_and_never_skipped(kind, format):
    for data, split in [
        (REFUSED[kind], 1 << 30),
        (REFUSED[kind], 3000),
        (gzip.compress(REFUSED[kind]), 9),
    ]:
        with pytest.raises(JobError, match=kind) as caught:
            read("part-0", data, split, format=format, on_bad=lambda bad: None)
        assert caught.value.reason == "BadInput"


@pytest.mark.parametrize(
    "line",
    ["ORCID,é", "PAR1 is a gene", "x^2 + y", "xڈ" * 60, "BZh9", "SEQ 1", "\0\0\0log", "a\0b"],
)
def test_text_that_begins_like_a_signature(line):
    assert read("a", f"{line}\n".encode()) == [line]


def test_records_are_the_users_own_bytes():
    data = gzip.compress(b"x")
    assert read("a", data, format="records", record_size=len(data)) == [data]
