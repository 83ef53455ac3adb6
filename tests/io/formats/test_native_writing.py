"""The writers' C code gives what Python alone would give."""

import io
from datetime import date
from unittest import mock

import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from podreduce.errors import BadPair
from podreduce.io.formats import fast_paths
from podreduce.io.formats import pairs as pairs_format
from podreduce.shuffle import core
from tests.io.formats import reference
from tests.support.files import write

texts = st.text("aé\t\n\r\0\ud55c", max_size=3) | st.just("\ud83d")
ints = st.sampled_from([0, 7, 239, 240, -1, 2**63 - 1, -(2**63), 2**63])
kinds = [texts, ints, st.floats(), st.booleans(), st.binary(max_size=2), st.lists(ints, max_size=2)]
anything = st.one_of(*kinds, st.none(), st.just(date(2026, 1, 1)), st.just({1: (2,)}))
cells = st.sampled_from([*kinds, anything]).map(lambda kind: kind | st.none())


@st.composite
def pairs(draw):
    fields = {name: draw(cells) for name in draw(st.sets(st.sampled_from(["a", "é", "key"])))}
    values = draw(st.sampled_from([st.fixed_dictionaries({}, optional=fields), draw(cells)]))
    keys = draw(st.sampled_from([st.none(), texts, draw(cells)]))
    return draw(st.lists(st.tuples(keys, values), max_size=12))


def written(pairs, format):
    try:
        data, _ = write(pairs, format)
    except BadPair as error:
        return error.message
    if format != "parquet":
        return data
    table = pq.read_table(io.BytesIO(data))
    return repr((table.schema, table.to_pylist()))


@pytest.mark.parametrize("format", ["text", "raw", "jsonl", "pairs", "parquet"])
@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(pairs=pairs())
def test_c_and_python_write_the_same(format, pairs):
    with (
        mock.patch.object(fast_paths, "encode_pairs", reference.encode_pairs),
        mock.patch.object(fast_paths, "is_plain", reference.is_plain),
        mock.patch.object(fast_paths, "columns_of", return_value=None),
    ):
        expected = written(pairs, format)
    assert written(pairs, format) == expected


def test_plain_rows_become_buffers():
    _, block = core.pack_pairs(iter([(None, {"n": 1, "s": "é"}), ("k", {"s": [2]})]))
    found = [(name, kind) for name, kind, _ in fast_paths.columns_of(block)]
    assert found == [("n", "int64"), ("s", None), ("key", "string")]


edges = [
    base + step
    for bits in (0, 5, 7, 8, 15, 16, 31, 32, 63)
    for base in (2**bits, -(2**bits))
    for step in (-1, 0)
]
sized = st.sampled_from([0, 1, 2, 3, 7, 14, 15, 16, 31, 32, 254, 255, 256, 65535, 65536]).flatmap(
    lambda size: st.sampled_from(
        ["x" * size, bytes(size), [0] * size, dict.fromkeys(map(str, range(size % 300)))]
    )
)
nested = st.recursive(
    anything | st.sampled_from(edges) | sized,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(texts | ints, inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(max_examples=400, suppress_health_check=list(HealthCheck))
@given(nested, nested)
def test_the_format_pairs_has_the_same_bytes(key, value):
    arguments = "pairs", pairs_format._packed_pair, 1
    assert fast_paths.encode_pairs(iter([(key, value)]), *arguments)[1] == arguments[1](key, value)


@pytest.mark.parametrize("format", ["text", "pairs"])
def test_a_writer_takes_lists_as_pairs_and_refuses_anything_else(format):
    assert written([["a", 1]], format) == written([("a", 1)], format)
    assert "not a (key, value) pair" in written([("a", 1, 2)], format)
    with pytest.raises(TypeError, match="tuples of two"):
        fast_paths.encode_pairs(iter([["a", 1]]), format, lambda *_: b"", 1)
