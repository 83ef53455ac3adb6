"""The CSV writer, which works on batches, beside a reference that works on cells."""

import enum
import io
import random
import tracemalloc
from collections import OrderedDict
from contextlib import nullcontext
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pytest

from podreduce.errors import BadPair
from podreduce.io.formats.csv.writer import CsvRows
from podreduce.io.formats.writing import FileShape, write_files
from tests.io.formats.csv_reference import lines_of
from tests.support.files import write


class Colour(str, enum.Enum):  # noqa: UP042
    RED = "-red"


SIGNS = [*"aé😀 ,;|\t\n\r\"'\\\0\ufeff\u2003=+-@.1e", "null", "\r\n"]
RARE = [
    *(date(2026, 1, 2), datetime(2026, 1, 2, 3, tzinfo=UTC), UUID(int=7), Colour.RED, -(10**30)),
    *(Decimal("-0.10"), Decimal("1E+3"), np.float32(0.5), np.arange(2), (1, "a"), [date.min]),
]
KINDS = [
    lambda draw: draw.randrange(-(2**63), 2**63) >> draw.randrange(64),
    lambda draw: draw.choice([-0.0, 1.0, 1e16, 1e-7, draw.uniform(-9, 9) ** 41]),
    lambda draw: draw.choice([True, False, None]),
    lambda draw: draw.choice([1, 1.0, True, None]),
    lambda draw: draw.choice(["plain", "null", "two words"]),
    lambda draw: draw.choice(["", " ", "\t", "\u2003", None]),
    lambda draw: "".join(draw.choices(SIGNS, k=draw.randrange(4))),
    lambda draw: draw.choice([[], [None, "\ud83d"], {"a": {"b": 1.5}}]),
    lambda draw: draw.choice(RARE),
    lambda draw: draw.choice(KINDS)(draw),
]


def random_pairs(seed):
    draw = random.Random(seed)
    width, count = draw.choice([(1, 40), (2, 40), (3, 200), (6, 200), (300, 9)])
    names = [draw.choice(["c", "é,", "=f"]) + str(number) for number in range(width)]
    kinds = {name: draw.choice(KINDS) for name in names}
    key_kind, is_sparse = draw.choice([None, draw.choice(KINDS)]), draw.random() < 0.3
    for _ in range(count):
        key = key_kind and key_kind(draw)
        some = draw.sample(names, draw.randint(1, width)) if is_sparse else names
        row = {name: kinds[name](draw) for name in some}
        others = [OrderedDict(row), row | {"key": key}, row[some[0]]] if seed % 4 == 0 else []
        yield key, draw.choice([row, *others])


@pytest.mark.parametrize("formulas", ["escape", "keep"])
def test_random_rows_give_the_bytes_of_the_reference(formulas):
    for seed in range(120):
        pairs = list(random_pairs(seed))
        data, written = write(pairs, "csv", formulas=formulas)
        assert data == "".join(lines_of(pairs, formulas)).encode(), seed
        assert written.records == len(pairs)


def test_a_late_column_widens_the_batches_before_it():
    pairs = [(None, {"a": cell}) for cell in ["", " ", "x" * 900] * 600] + [(None, {"b": 1})]
    assert write(pairs, "csv")[0].decode() == "".join(lines_of(pairs, "keep"))


def test_a_row_is_captured_before_the_next_is_asked_for():
    def reusing():
        row = {"seen": []}
        for number in range(2):
            row["seen"].append(number)
            yield None, row

    assert write(reusing(), "csv")[0] == b'seen\n[0]\n"[0,1]"\n'


@pytest.mark.parametrize(
    ("value", "formulas", "why"),
    [
        ({"n": "=1+1"}, None, "as a formula"),
        ({"n": "\ud83d"}, "keep", "surrogates"),
        ({"n": float("nan")}, None, "JSON has no nan"),
        ({"n": lambda: 0}, None, "JSON has no function"),
        ({" n": 1}, None, "printable text"),
        ({7: 1}, None, "printable text"),
        ({"key": 1}, None, "its own field 'key'"),
        ({"=n": 1, "'=n": 2}, "escape", "one name"),
    ],
)
def test_the_bad_pair_of_a_batch_is_named(value, formulas, why):
    good = [(f"good{number}", {"n": "text"}) for number in range(50)]
    with pytest.raises(BadPair, match=rf"the pair \('bad', .*{why}"):
        write([*good, ("bad", value), *good], "csv", formulas=formulas)


def test_a_row_without_fields_is_refused():
    with pytest.raises(BadPair, match="no field at all"):
        write([(None, {"a": 1}), (None, {})], "csv")


def test_a_file_ends_after_the_row_that_fills_it(tmp_path):
    files, pairs = [], [(None, {"a": "é" * 9})] * 100

    def open_file(folder):
        files.append(io.BytesIO())
        return nullcontext(files[-1])

    write_files([("", pairs)], open_file, FileShape("csv", most_bytes=800), str(tmp_path))
    assert [file.getvalue().count(b"\n") - 1 for file in files] == [50, 50]


def test_rows_with_no_column_in_common_take_little_memory():
    rows = CsvRows(None, None)
    pairs = [(None, {f"c{number}": 1}) for number in range(2000)]
    tracemalloc.start()
    try:
        assert sum(len(lines.rows) for lines in rows.lines(pairs)) == 2000
        assert tracemalloc.get_traced_memory()[1] < 25 << 20
    finally:
        tracemalloc.stop()
