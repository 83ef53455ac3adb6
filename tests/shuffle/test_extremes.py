"""`min`, `max` and `top` refuse numerals whose order as text is not their order as numbers."""

import numpy as np
import pytest

import podreduce as mr
from podreduce.errors import CodeError
from tests.support.inline import run_inline
from tests.support.shuffle import merger, partitions

REDUCERS = [min, max, mr.agg.min(), mr.agg.max(), mr.agg.top(1), mr.agg.top(3)]


def one(reduce, values):
    return mr.Job(reduce=reduce).test([("k", value) for value in values])[0][1]


@pytest.mark.parametrize("reduce", REDUCERS)
@pytest.mark.parametrize(
    "values",
    [
        ["9", "100", "25"],
        ["", "9", "N/A", "100"],
        ["-5", "-3"],
        ["9.5", "10.25"],
        ["9,5", "10,25"],
        ["$999", "$1,000"],
        ["2e-05", "0.1"],
        [("9", "ann"), ("100", "bob")],
        [(1, ["9"]), (1, ["100"])],
        ["9"] + ["50"] * 300 + ["100"],
    ],
)
def test_numerals_in_another_order_are_refused(reduce, values):
    with pytest.raises(CodeError, match=r"int\(\) or float\(\).*as_text=True"):
        one(reduce, values)


@pytest.mark.parametrize(
    "values",
    [
        ["2026-01-09", "2025-12-31"],
        ["bob", "ann", "7"],
        ["09", "10", "02"],
        ["12e45678", "99999999", "0000000a"],
        ["1.0", "1", "1.00"],
        [(2, "9"), (3, "100"), (1, "25")],
    ],
)
def test_other_text_is_compared_as_text(values):
    top = sorted(values, reverse=True)
    least, most = min(values), max(values)
    assert [one(each, values) for each in REDUCERS] == [least, most, least, most, top[:1], top[:3]]


def test_text_order_can_be_asked_for():
    wanted = mr.agg.min(as_text=True), mr.agg.max(as_text=True), mr.agg.top(2, as_text=True)
    assert [one(each, ["9", "100", "25"] * 3) for each in wanted] == ["100", "9", ["9", "9"]]


@pytest.mark.parametrize("cut", range(4))
def test_the_outcome_does_not_follow_the_split(cut):
    def largest(values):
        maps = ([("k", value) for value in some] for some in (values[:cut], values[cut:]))
        return list(merger([partitions(pairs, combine=max)[0] for pairs in maps]).reduce(max))

    assert largest(["25", "100", "999"]) == [("k", "999")]
    with pytest.raises(CodeError):
        largest(["100", "25", "9"])


def test_no_key_is_skipped_for_it(tmp_path):
    source = "job = mr.Job(map=lambda path, line: [('k', line)], reduce=mr.agg.max())"
    job = run_inline(source, ["9", "100"], tmp_path / "out", skipBadRecords=5)
    assert job.status.reason == "CodeError" and "'9' is greater than '100'" in job.status.message


@pytest.mark.parametrize("missing", [np.float32("nan"), np.datetime64("NaT")])
def test_an_unordered_value_at_the_start_of_a_map_hides_nothing(missing):
    low, high = (np.array(n).astype(missing.dtype.str.replace("M8", "M8[D]"))[()] for n in (1, 2))
    maps = [[("k", low)], [("k", missing), ("k", high)]]
    runs = [partitions(pairs, combine=max)[0] for pairs in maps]
    assert list(merger(runs).reduce(max)) == [("k", high)]
