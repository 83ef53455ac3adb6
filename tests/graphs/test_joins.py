"""`join`, `numbered` and `shuffled`: the steps that know where each pair stands."""

from collections import Counter

import pytest

import podreduce as mr
from podreduce.planning.shapes import JOIN_VARIABLE
from tests.support.inline import run_inline

SIDES = """
left = mr.Job(map={"left": lambda path, line: [eval(line)]})
right = mr.Job(map={"right": lambda path, line: [eval(line)]})
"""


@pytest.fixture(params=["broadcast", "shuffle"])
def method(request, monkeypatch):
    monkeypatch.setenv(JOIN_VARIABLE, request.param)
    return request.param


def run(folder, source, left, right=((0, 0),), **fields):
    sides = {"left": left, "right": right}
    inputs = [
        {"name": name, "text": "".join(f"{pair!r}\n" for pair in pairs) or "\n"}
        for name, pairs in sides.items()
        if name == "left" or "right" in source
    ]
    output = {"path": str(folder), "format": "pairs"}
    return run_inline(f"{SIDES}\n{source}", inputs, output, **fields)


def pairs_of(job):
    return list(mr.read_pairs(job.result().output))


@pytest.mark.parametrize("split_size", [20, None])
def test_matches_come_in_order_under_keys_that_a_shuffle_finds_equal(tmp_path, method, split_size):
    left = [(2, "a"), (None, "b"), (9, "c"), ([1, "x"], "d"), (2.0, "e")]
    right = [(2, "first"), ((1, "x"), None), (7, "unused"), (2.0, [2]), (None, 0), (2, "last")]
    job = run(tmp_path, "job = left.join(right)", left, right, splitSize=split_size)
    twos = ["first", [2], "last"]
    matches = [twos, [0], [], [None], twos]
    assert pairs_of(job) == [(k, (v, found)) for (k, v), found in zip(left, matches, strict=True)]
    assert any("keys" in task for task in job.ran) == (method == "shuffle")


def test_the_left_values_enter_no_shuffle(tmp_path, method):
    source = """
import os
job = left.then(lambda key, size: [(key, os.urandom(size))]).join(right, name="j")
"""
    job = run(tmp_path, source, [(n % 3, 50_000) for n in range(20)], [(1, "verdict")])
    assert [found for _, (_, found) in pairs_of(job)] == [
        ["verdict"] * (n % 3 == 1) for n in range(20)
    ]
    counters = job.result().counters
    assert sum(n for name, n in counters.items() if name.endswith("reduce.input_bytes")) < 2000


def test_on_is_called_once_and_changes_nothing(tmp_path, method):
    source = """
def on(key, row):
    mr.count("calls")
    return row.pop("to")
def change(key, joined):
    joined[1][0].append(key)
    yield key, joined
job = left.join(right, on).then(change)
"""
    job = run(tmp_path, source, [("a", {"to": 1}), ("b", {"to": 1})], [(1, [])])
    assert pairs_of(job) == [(key, ({"to": 1}, [[key]])) for key in "ab"]
    assert job.result().counters["calls"] == 2


def test_a_record_on_which_on_fails_is_skipped(tmp_path, method):
    left = [(n, n % 3) for n in range(7)]
    source = "job = left.join(right, lambda key, value: 2 // value)"
    job = run(tmp_path, source, left, [(2, "two")], skipBadRecords=3, splitSize=20)
    assert pairs_of(job) == [(k, (v, ["two"] * (v == 1))) for k, v in left if v]


@pytest.mark.parametrize("empty", ["left", "right"])
def test_an_empty_side(tmp_path, method, empty):
    source = f"{empty} = {empty}.then(lambda *_: None)\njob = left.join(right)"
    job = run(tmp_path, source, [(0, 1)])
    assert pairs_of(job) == ([] if empty == "left" else [(0, (1, []))])
    assert not any("keys" in warning for warning in job.result().warnings)


def test_keys_that_can_never_match_get_a_warning(tmp_path, method):
    (warning,) = run(tmp_path, "job = left.join(right)", [("1", 0)], [(1, 0)]).result().warnings
    assert "different kinds" in warning and "gives str" in warning and "gives number" in warning


def test_a_job_joins_itself(tmp_path, method):
    job = run(tmp_path, "job = left.join(left)", [(1, "a"), (1, "b")])
    assert pairs_of(job) == [(1, ("a", ["a", "b"])), (1, ("b", ["a", "b"]))]


@pytest.mark.parametrize(("size", "is_shuffled"), [(10, False), (13 << 20, True)])
def test_the_right_sides_size_chooses_the_method(tmp_path, size, is_shuffled):
    source = f"job = left.join(right.then(lambda key, _: [(key, 'x' * {size})]), name='j')"
    job = run(tmp_path, source, [(0, 0)])
    assert ("j.keys-reduce-0" in job.ran) == is_shuffled and len(pairs_of(job)[0][1][1][0]) == size


def test_a_small_join_costs_no_task_if_its_right_side_is_ready(tmp_path):
    job = run(tmp_path, "job = left.then(reduce=max).join(right).then(lambda *p: [p])", [(0, 1)])
    assert [task for task in job.ran if "-0" in task] == ["map-0", "step2-map-0", "step3-reduce-0"]


@pytest.mark.parametrize("fields", [{}, {"splitSize": 3000, "reducers": 3}])
def test_numbers_and_a_shuffle_are_those_of_job_test(tmp_path, fields):
    left = [("same", 0)] * 4500
    job = run(tmp_path, "job = left.numbered().shuffled(7)", left, **fields)
    assert pairs_of(job) == mr.Job().numbered().shuffled(7).test(left) != sorted(pairs_of(job))
    assert sorted(pairs_of(job)) == list(enumerate(left))


def test_every_order_is_about_as_likely():
    pairs = [(0, "a"), (0, "a"), (0, "b"), (1, {})]
    orders = Counter(str(mr.Job().shuffled(seed).test(pairs)) for seed in range(600))
    assert len(orders) == 12 and all(25 < count < 80 for count in orders.values())
