import doctest
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import podreduce as mr
from podreduce.job.runtime import counters


def listed(key, values):
    yield key, list(values)


def test_the_packages_example_runs():
    assert doctest.testmod(mr) == (0, 3)


def test_equal_keys_are_one_group_under_the_first_seen():
    pairs = [(1.0, "a"), (("x",), "b"), (True, "c"), (["x"], "d"), (None, "e")]
    found = mr.Job(reduce=listed).test(pairs)
    assert repr(found) == "[(None, ['e']), (1.0, ['a', 'c']), (('x',), ['b', 'd'])]"


def test_steps_named_inputs_and_params():
    job = mr.Job(
        map={"plain": None, "scaled": lambda key, n: [(key, n * int(mr.params["by"]))]},
        reduce=listed,
        sort_values_by=lambda n: -n,
    ).then(map=lambda key, values: [(values[0], key)])
    inputs = {"plain": [("k", 5)], "scaled": [("k", 2)]}
    assert job.test(inputs, params={"by": "10"}) == [(20, "k")]
    assert mr.params == {}


def test_then_leaves_the_first_job_as_it_was():
    job = mr.Job(reduce=sum)
    job.then(map=lambda key, value: None)
    assert job.test([("a", 1), ("a", 2)]) == [("a", 3)]


def test_a_users_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        mr.Job(map=lambda key, value: [(key, 1 / value)], reduce=sum).test([("a", 0)])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mr.Job(map="words"), "map must be a function"),
        (lambda: mr.Job(combine=sum), "needs a reduce"),
        (lambda: mr.Job(reducers=0), "from 1 to"),
        (lambda: mr.Job().then(read=open), "keyword argument 'read'"),
        (lambda: mr.Job().test(["a line"]), "takes pairs"),
        (lambda: mr.count("n", 0.5), "float"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_threads_lose_no_count():
    class Yielding:
        def __index__(self):
            time.sleep(0)  # lets another thread run
            return 1

    def count_in_threads(path, line):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: mr.count("n", Yielding()), range(400)))
        yield "n", counters["n"]

    assert mr.Job(count_in_threads).test([("a", "")]) == [("n", 400)]


@pytest.mark.parametrize(
    "make",
    [
        lambda: {"a": 1},
        lambda: {"a": [1]},
        lambda: {"a": [1], "b": b"not JSON"},
        lambda: {"a": bytearray(1)},
        lambda: [[1]],
    ],
)
def test_a_map_may_change_what_it_is_given(make):
    def empty(path, value):
        yield path, repr(value)
        for item in [*(value.values() if isinstance(value, dict) else value), value]:
            getattr(item, "clear", list)()

    value = make()
    assert mr.Job(map=empty).test([("f", value)] * 2) == [("f", repr(make()))] * 2
    assert value == make()


def test_a_map_that_changes_its_input_changes_only_its_own_copy():
    given = [(1, (0, [])), (2, (0, [{3}]))]
    mr.Job(map=lambda key, value: value[1].append("changed")).test(given)
    assert given == [(1, (0, [])), (2, (0, [{3}]))]
