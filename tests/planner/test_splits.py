"""Dividing stored pairs among tasks."""

from hypothesis import given
from hypothesis import strategies as st

from podreduce.planner.splits import PairFile, cut
from podreduce.shuffle import Segment
from podreduce.workdir.results import Maker

SEGMENTS = st.builds(Segment, st.integers(1, 50), st.integers(1, 300), st.integers(1, 20))


@given(st.lists(st.lists(SEGMENTS, max_size=4), max_size=4), st.integers(1, 500))
def test_every_pair_is_read_once_and_in_order(segments, split_size):
    files = [PairFile(str(n), Maker(1, n, ""), each) for n, each in enumerate(segments)]
    tasks = cut(files, split_size)
    read = [(r.url, r.first + n) for task in tasks for r in task for n in range(r.count)]
    assert read == [(file.url, n + 1) for file in files for n in range(file.pairs)]
    total = sum(segment.plain_size for each in segments for segment in each)
    assert all(tasks) and len(tasks) <= -(-total // split_size)


def test_a_range_names_only_the_segments_that_hold_it():
    file = PairFile(
        "f", Maker(1, 0, ""), [Segment(10, 100, 4), Segment(20, 100, 4), Segment(30, 100, 4)]
    )
    first, second = (task[0] for task in cut([file], 150))
    assert (first.start, first.segment_sizes, first.skip, first.count) == (0, [10, 20], 0, 6)
    assert (second.start, second.segment_sizes, second.skip, second.count) == (10, [20, 30], 2, 6)
