"""The readers' C code gives what Python alone would give."""

import csv
import io

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from podreduce.io.formats import fast_paths
from tests.io.formats import reference

often = settings(max_examples=500, suppress_health_check=list(HealthCheck))
signs = st.sampled_from([*'",\n\r aé\0\u2003', '"a"', '""', ",", "a longer word"])
cells = st.lists(signs, max_size=3).map("".join)
quoted = cells.map(lambda cell: '"{}"'.format(cell.replace('"', '""')))
lines = st.lists(cells | quoted | st.just("x"), min_size=2, max_size=2).map(",".join)
blocks = st.tuples(st.lists(lines, max_size=3), st.sampled_from(["\n", "\r\n"]), st.booleans()).map(
    lambda drawn: drawn[1].join(drawn[0]) + drawn[1] * drawn[2]
)


@often
@given(blocks)
def test_c_and_python_judge_quotes_alike(text):
    block = text.encode()
    assert fast_paths.has_only_quoted_cells(block, b",") == reference.has_only_quoted_cells(
        block, b","
    )


@often
@given(blocks, st.booleans())
def test_a_block_that_is_split_has_the_csv_modules_rows(text, is_quoting):
    columns = [], []
    if count := fast_paths.split_csv(text.encode(), b",", is_quoting, columns):
        quoting = csv.QUOTE_MINIMAL if is_quoting else csv.QUOTE_NONE
        own_lines = io.StringIO(text, newline="").readlines()
        rows = list(csv.reader(own_lines, quoting=quoting, strict=True))
        assert list(map(list, zip(*columns, strict=True))) == rows
        assert count == len(own_lines) and all("".join(row).strip() for row in rows)


def test_usual_rows_are_split():
    columns = [], None, []
    assert fast_paths.split_csv('"a ""b""",,"c"\r\n日本,"x,y",'.encode(), b",", True, columns) == 2
    assert columns == (['a "b"', "日本"], None, ["c", ""])


def test_a_row_that_is_kept_is_not_filled_again():
    columns = ("a", "b"), ([1, 2], [3, 4]), 2
    assert list(fast_paths.refilled_rows(*columns)) == [{"a": 1, "b": 3}, {"a": 2, "b": 4}]
    assert list(map(dict, fast_paths.refilled_rows(*columns))) == [
        {"a": 1, "b": 3},
        {"a": 2, "b": 4},
    ]


@often
@given(st.lists(st.sampled_from([b"{}", b"{}\n", b"{", b"}", b"\n", b"\r\n", b"\r"]), max_size=5))
def test_c_and_python_count_lines_of_json_alike(pieces):
    block = b"".join(pieces)
    assert fast_paths.count_object_lines(block) == reference.count_object_lines(block)
