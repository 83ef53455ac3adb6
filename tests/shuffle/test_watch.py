"""What the cores notice about users' functions."""

from itertools import islice

import pytest

from podreduce.progress import Progress
from podreduce.shuffle import checked_pairs, report_progress_to, take_empty_passes
from tests.support.shuffle import collector, merger, partitions

pytestmark = pytest.mark.usefixtures("core")

PAIRS = [("a", 1), ("b", 1), ("b", 2), ("b", 3)]


def twice(key, values):
    total = sum(values)
    yield key, (total, len(list(values)))


def twice_on_one_line(key, values):
    yield key, [sum(values) for _ in range(2)]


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


@pytest.mark.parametrize(
    ("reducer", "line"),
    [
        (twice, 2),
        (twice_on_one_line, 1),
        (in_stretches, 0),
        (first_then_rest, 0),
        (until_then_rest, 0),
    ],
)
def test_only_a_second_pass_that_never_finds_a_value_is_noted(reducer, line):
    take_empty_passes()
    list(merger(partitions(PAIRS)).reduce(reducer))
    noted = [(__file__, reducer.__code__.co_firstlineno + line)] if line else []
    assert take_empty_passes() == noted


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
