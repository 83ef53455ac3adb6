"""`join`, `numbered` and `shuffled`: the steps that know where each pair stands."""

from collections import Counter
from unittest import mock

import pytest

import podreduce as mr
from podreduce.common import pickling
from podreduce.errors import JobError
from podreduce.planner.joins import JOIN_VARIABLE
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
    warned = [warning for warning in job.result().warnings if "join" in warning]
    assert [("right side" in each and "is empty" in each) for each in warned] == [True] * (
        empty == "right"
    )


def by_job_test(source, left, right):
    scope = {"mr": mr}
    exec(f"{SIDES}\n{source}", scope)
    sides = {"left": left, "right": right}
    return scope["job"].test(
        {name: [("", repr(p)) for p in pairs] for name, pairs in sides.items()}
    )


@pytest.mark.parametrize(("one", "other"), [("1", 1), (("a", "1"), ("a", 1))])
def test_keys_that_can_never_match_fail_the_job(tmp_path, method, one, other):
    source, shared = "job = left.join(right)", [(None, 0), (("a", None), 0)] * 4
    job = run(
        tmp_path, source, left := [*shared, (one, 0)], right := [*shared, (other, 0)], splitSize=30
    )
    assert job.status.reason == "BadJoin" and "str" in job.status.message
    with pytest.raises(JobError, match="different kinds") as refusal:
        by_job_test(source, left, right)
    assert job.status.message.endswith(str(refusal.value))


def test_one_kind_in_common_is_enough_in_whichever_task(tmp_path, method):
    left = [*((str(n), 0) for n in range(20)), (2, 0)]
    job = run(tmp_path, "job = left.join(right, how='semi')", left, [(2.0, 0)], splitSize=30)
    assert pairs_of(job) == [(2, 0)] and not job.result().warnings


@pytest.mark.parametrize(
    ("how", "pairs"),
    [
        (
            "inner",
            [("a", (1, "x")), ("a", (1, None)), ("c", (3, "z")), ("d", (1, "x")), ("d", (1, None))],
        ),
        ("semi", [("a", 1), ("c", 3), ("d", 1)]),
        ("anti", [("b", 2)]),
    ],
)
@pytest.mark.parametrize("split_size", [20, None])
def test_inner_semi_and_anti(tmp_path, method, how, pairs, split_size):
    source = f"job = left.join(right, lambda key, value: value, how={how!r})"
    left, right = [("a", 1), ("b", 2), ("c", 3), ("d", 1)], [(1, "x"), (3, "z"), (1, None), (9, 0)]
    assert pairs_of(run(tmp_path, source, left, right, splitSize=split_size)) == pairs
    assert by_job_test(source, left, right) == pairs


def test_a_skipped_record_is_in_no_anti_join(tmp_path, method):
    source = "job = left.join(right, lambda key, value: 1 // value, how='anti')"
    assert pairs_of(run(tmp_path, source, [(1, 0), (2, 1)], skipBadRecords=1)) == [(2, 1)]


def test_another_how_is_refused():
    with pytest.raises(ValueError, match="'inner', 'semi' or 'anti', not 'left'"):
        mr.Job().join(mr.Job(), how="left")


@pytest.mark.parametrize("settings", ["", ", reducers=3"])
def test_a_keys_matches_are_stored_once_for_each_left_task(tmp_path, monkeypatch, settings):
    monkeypatch.setenv(JOIN_VARIABLE, "shuffle")
    source = f"""
import random
heavy = right.then(lambda key, n: [(key, random.Random(n).randbytes(100_000))])
joined = left.then(lambda key, n: [(n, key)]{settings}).join(heavy, lambda n, key: key, name="j")
job = joined.then(lambda n, both: [(n, [match[:1] for match in both[1]])])
"""
    left, right = [(n % 2, n) for n in range(300)], [(0, 1), (1, 2), (0, 3)]
    job = run(tmp_path, source, left, right, splitSize=250)
    assert sorted(pairs_of(job)) == sorted(by_job_test(source, left, right))
    tasks = sum(task.startswith("j-map") for task in job.ran)
    assert 1 < tasks < 9 and job.result().counters["j.back.map.input_bytes"] < tasks * 310_000


def test_small_matches_are_repeated_between_large_ones_that_are_shared(tmp_path, monkeypatch):
    monkeypatch.setenv(JOIN_VARIABLE, "shuffle")
    stored = mock.Mock(wraps=pickling.dumps)
    monkeypatch.setattr("podreduce.worker.functions.joins.pickling", mock.Mock(dumps=stored))
    left, right = (
        [(n % 4, n) for n in range(40)],
        [(0, "s"), (1, "l" * 300), (2, 5), (2, "m" * 300)],
    )
    source = "job = left.join(right)"
    assert pairs_of(run(tmp_path, source, left, right)) == by_job_test(source, left, right)
    assert stored.call_count == 2


@pytest.mark.parametrize("other", [(2, 2), (2,), (2, "b", 2), ((2,), "b")])
def test_a_kind_of_tuple_counts_wherever_it_comes(tmp_path, method, other):
    job = run(
        tmp_path, "job = left.join(right, how='semi')", [((1, "a"), 0), (other, 0)], [(other, 0)]
    )
    assert pairs_of(job) == [(other, 0)]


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
    assert [task for task in job.ran if "-0" in task] == ["map-0", "step3-reduce-0"]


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
