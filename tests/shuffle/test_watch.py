"""What the shuffle notices about users' functions."""

import heapq
import statistics
from collections import Counter
from itertools import islice

import pytest

from podreduce.common.progress import Progress
from podreduce.errors import CodeError
from podreduce.shuffle import checked_pairs, report_progress_to
from tests.support.shuffle import collector, merger, partitions

PAIRS = [("a", 1), ("b", 1), ("b", 2), ("b", 3)]


def twice(key, values):
    total = sum(values)
    yield key, (total, len(list(values)))


def twice_on_one_line(key, values):
    yield key, [sum(values) for _ in range(2)]


def two_loops(key, values):
    first = next(values)
    for name, value in zip("ab", [first, first], strict=True):
        if value:
            yield name, value
            break
    for value in values:
        if not value:
            continue
        yield key, value
    for value in values:
        yield key, value


def two_generators(key, values):
    yield key, (sum(v for v in values), {-v for v in values})


def in_libraries(key, values):
    yield key, (Counter(values), statistics.mean(values))


def search_then_all(key, values):
    if any(value > 0 for value in values):
        yield key, sum(values)


def in_stretches(key, values):
    while stretch := list(islice(values, 100)):
        yield key, stretch


def first_then_rest(key, values):
    yield key, (next(values), next(values, None), list(values))


def until_then_rest(key, values):
    for value in values:
        if value == 2:
            break
    yield key, list(values)


def numbered_until_then_rest(key, values):
    for _, value in enumerate(values):
        if value == 2:
            break
    yield key, list(values)


def found_then_rest(key, values):
    found = next(
        (value for value in values if value == 2),
        None,
    )
    yield key, (found, list(values))


def up_to_two(values):
    for value in values:
        if value == 2:
            return value
    return None


def by_a_helper(key, values):
    yield key, (up_to_two(values), list(values))


def once_in_a_library(key, values):
    yield key, heapq.nlargest(2, values) if key == "a" else statistics.mean(values)


def one_search(key, values):
    yield key, all(value > 0 for value in values)


@pytest.mark.parametrize(
    "reducer",
    [twice, twice_on_one_line, two_loops, two_generators, in_libraries, search_then_all],
)
def test_a_second_pass_is_refused(reducer):
    with pytest.raises(CodeError, match=r"list\(values\)"):
        list(merger(partitions(PAIRS)).reduce(reducer))


@pytest.mark.parametrize(
    ("reducer", "results"),
    [
        (in_stretches, [[1], [1, 2, 3]]),
        (first_then_rest, [(1, None, []), (1, 2, [3])]),
        (until_then_rest, [[], [3]]),
        (numbered_until_then_rest, [[], [3]]),
        (found_then_rest, [(None, []), (2, [3])]),
        (by_a_helper, [(None, []), (2, [3])]),
        (once_in_a_library, [[1], 2]),
        (one_search, [True, True]),
    ],
)
def test_values_may_be_read_a_stretch_at_a_time(reducer, results):
    assert [value for _, value in merger(partitions(PAIRS)).reduce(reducer)] == results


def test_each_value_taken_and_each_pair_given_shows_life():
    report_progress_to(progress := Progress())
    seen = []

    def take(key, values):
        seen.extend(progress.pulse() for _ in values)

    def give(key, value):
        for pair in PAIRS:
            seen.append(progress.pulse())
            yield pair

    list(merger(partitions(PAIRS[1:])).reduce(take))
    collector().collect(give, [None], [None])
    list(checked_pairs(give(None, None), "map"))
    for pulses in (seen[:3], seen[3:7], seen[7:]):
        assert len(set(pulses)) == len(pulses) >= 3
