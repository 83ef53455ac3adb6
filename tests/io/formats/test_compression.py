import bz2
import gzip
import lzma
import zlib

import lz4.frame
import pytest
import zstandard

from podreduce.errors import JobError
from podreduce.io.outputs.reading import part_as_text
from tests.support.files import BUCKET, MemoryStore, read

COMPRESS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "lz4": lz4.frame.compress,
    "deflate": zlib.compress,
    "zst": zstandard.ZstdCompressor(write_checksum=True).compress,
}
pytestmark = pytest.mark.parametrize("extension", COMPRESS)


@pytest.mark.parametrize("chunk", [1, 1000])
def test_every_member_is_read(extension, chunk):
    data = b"".join(map(COMPRESS[extension], [b"a\nb", b"", b"c\nd\n"])) + bytes(8)
    assert read(f"a.{extension.upper()}", data, 1, chunk=chunk) == ["a", "bc", "d"]


def test_a_file_of_no_bytes_has_no_records(extension):
    assert read(f"a.{extension}", b"") == []


def test_a_truncated_file_is_an_error_that_cannot_be_skipped(extension):
    data = COMPRESS[extension](b"some\nlines\n")
    for size in range(1, len(data)):
        with pytest.raises(JobError, match="truncated"):
            read(f"a.{extension}", data[:size], on_bad=lambda bad: None)


def test_a_damaged_later_member_is_not_taken_for_the_end(extension):
    member = COMPRESS[extension](b"line\n")
    with pytest.raises(JobError, match="damaged"):
        read(f"a.{extension}", member + b"?" + member[1:])


def test_a_file_of_zeros_is_not_taken_for_an_empty_one(extension):
    with pytest.raises(JobError, match=r"damaged|truncated"):
        read(f"a.{extension}", bytes(100))


def test_a_bomb_comes_out_in_small_chunks(extension):
    store = MemoryStore({f"a.{extension}": COMPRESS[extension](bytes(24 << 20))})
    sizes = [len(chunk) for chunk in part_as_text(store, f"{BUCKET}a.{extension}")]
    assert sum(sizes) == 24 << 20
    assert max(sizes) <= 16 << 20
