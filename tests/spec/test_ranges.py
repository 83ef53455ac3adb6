import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podreduce.spec.ranges import PATTERN, IndexSet, widened

indexes = st.lists(st.integers(0, 40))
quickly = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "tidy"),
    [("", ""), ("3,1,2", "1-3"), ("0-4,5", "0-5"), ("0-4,6", "0-4,6"), ("2,8,0-9", "0-9")],
)
def test_ranges_are_merged(text, tidy):
    assert str(IndexSet.parse(text)) == tidy


@quickly
@given(indexes, st.integers(0, 45))
def test_it_acts_as_a_set(members, total):
    ranges = IndexSet.parse(str(IndexSet(members)))
    assert re.match(PATTERN, str(ranges))
    assert list(ranges) == sorted(set(members)) == [n for n in range(45) if n in ranges]
    assert len(ranges) == len(set(members))
    assert list(ranges.complement(total)) == [n for n in range(total) if n not in members]


@quickly
@given(indexes, st.integers(6, 30))
def test_widening_loses_no_index(members, length):
    text = widened(str(IndexSet(members)), length)
    assert re.match(PATTERN, text)
    assert len(text) <= length + len("40-40")
    assert set(members) <= set(IndexSet.parse(text))


def test_a_huge_range_is_never_spelled_out():
    assert len(IndexSet.parse("0-999999998").complement(10**9)) == 1
