from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podreduce import read_pairs
from podreduce.errors import JobError
from podreduce.io.formats import pairs
from podreduce.io.outputs.reading import pairs_at
from tests.support.files import BUCKET, MemoryStore, batches, plan, read, write

EVERY_TYPE = [
    (None, [True, 1, 1.0, -0.0, 2**64, -(2**63) - 1]),
    (("é", b"\xff"), {(1, ()): "\ud800", 2: {}}),
    (Decimal("1.50"), date(2024, 1, 2)),
    (datetime(2024, 1, 2, 3), datetime(2024, 1, 2, tzinfo=timezone(timedelta(hours=2)))),
]
# Users keep these files. Never change these bytes; a new version gets its own.
VERSION_1 = bytes.fromhex(
    "5052504149525301ab00000000000000000000003f340548dd00000008c096c301cb3ff0000000000000cb800000"
    "0000000000c711023130303030303030303030303030303030c711022d38303030303030303030303030303031c7"
    "070192a2c3a9c401ffdf00000002c705019201d40190c70306eda08002df00000000d603312e3530c70a04323032"
    "342d30312d3032c71305323032342d30312d30325430333a30303a3030c71905323032342d30312d30325430303a"
    "30303a30302b30323a303000000000040000000000000095c89fff"
)


def read_back(data):
    return list(pairs_at(MemoryStore({"a": data}), BUCKET + "a"))


def test_version_1_is_read_and_written():
    assert repr(read_back(VERSION_1)) == repr(EVERY_TYPE)
    assert write(EVERY_TYPE, "pairs")[0] == VERSION_1


scalars = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.decimals(allow_nan=False)
    | st.text("aé𝄞\0", max_size=3)
    | st.binary(max_size=3)
    | st.dates()
    | st.datetimes().map(lambda at: at.replace(fold=0))
)
nested = st.recursive(
    scalars,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(scalars, inner),
    max_leaves=5,
)


@settings(max_examples=100)
@given(scalars, nested)
def test_types_are_kept(key, value):
    assert repr(read_back(write([(key, value)], "pairs")[0])) == repr([(key, value)])


def test_any_truncation_addition_or_changed_byte_is_an_error():
    damaged = [VERSION_1[:size] for size in range(len(VERSION_1))] + [VERSION_1 * 2]
    for at, byte in enumerate(VERSION_1):
        damaged.append(VERSION_1[:at] + bytes([byte ^ 1]) + VERSION_1[at + 1 :])
    for data in damaged:
        with pytest.raises(JobError, match=r"truncated|damaged|not a `pairs` file|version 0"):
            read_back(data)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(pairs, "_BLOCK_BYTES", 8)
    return write([(number, -number) for number in range(1, 31)], "pairs")[0]


@pytest.mark.parametrize("split", [1, 50, 1000])
def test_a_file_is_split_between_blocks(small_blocks, split):
    store = MemoryStore({"a.pairs": small_blocks})
    planned = plan(store, split=split)
    assert (len(planned.shards) > 1) == (split < len(small_blocks))
    found = [
        (batch.place.first + index, *pair)
        for batch in batches(store, planned)
        for index, pair in enumerate(zip(batch.keys, batch.values, strict=True))
    ]
    assert found == [(number, number, -number) for number in range(1, 31)]


def test_a_missing_block_is_an_error(small_blocks):
    start, size = 8, 16 + 5 + 8
    with pytest.raises(JobError, match="damaged"):
        read("a.pairs", small_blocks[: start + size] + small_blocks[start + 2 * size :])


def test_read_pairs_takes_a_relative_folder(tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/_SUCCESS").write_text("{}")
    (tmp_path / "out/part-00000.pairs").write_bytes(write([(1, 2)], "pairs")[0])
    (tmp_path / "out/part-00001.pairs.zst").write_bytes(write([(3, 4)], "pairs", "zstd")[0])
    monkeypatch.chdir(tmp_path)
    assert list(read_pairs("out")) == [(1, 2), (3, 4)]
