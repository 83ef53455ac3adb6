import os
import threading
from itertools import islice

import pytest

from podreduce.common.progress import Progress
from podreduce.shuffle import Run
from tests.support.shuffle import ROOMY, groups, merger, partitions, unread_groups


@pytest.mark.parametrize("read", [0, 1, 3000])
def test_values_may_be_left_unread(read):
    runs = partitions([(key, f"{key}{n:0100}") for key in "ab" for n in range(2000)]) * 2
    each = merger(runs)
    result = list(each.reduce(lambda key, values: [(key, {v[0] for v in islice(values, read)})]))
    assert result == [(key, {key} if read else set()) for key in "ab"]
    assert (each.keys, each.pairs_in) == (2, 8000)


def test_values_kept_past_their_key_raise():
    (_, first), (_, last) = unread_groups(merger(partitions([("a", 1), ("b", 2)])))
    for values in (first, last):
        with pytest.raises(RuntimeError, match=r"list\(values\)"):
            next(values)


def test_spent_values_stay_spent():
    def twice(key, values):
        yield list(values), next(values, None)

    runs = partitions([("a", 1), ("b", 2)])
    assert list(merger(runs).reduce(twice)) == [([1], None), ([2], None)]


def test_output_is_lazy_and_tells_its_place():
    progress = Progress()
    each = merger(partitions([("a", 1), ("b", 2), ("c", 3)]), progress=progress)
    pairs = each.reduce(lambda key, values: [(each.key, progress.records)])
    assert list(islice(pairs, 2)) == [("a", 1), ("b", 2)]
    assert each.keys == 2


def test_a_stray_stop_iteration_does_not_end_the_output():
    pairs = merger(partitions([("a", 1)])).reduce(lambda _, values: [(next(values), next(values))])
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(pairs)


def test_a_hot_key_shows_life():
    progress = Progress()
    runs = partitions([("hot", b"x" * 10_000)] * 100)
    _, values = next(unread_groups(merger(runs, progress=progress)))
    assert len({progress.pulse() for _ in values}) > 5


def test_runs_are_fetched_together_and_closed_before_user_code():
    (data,) = partitions([("a", 1)])
    together = threading.Barrier(2, timeout=60)
    open_now, most = set(), []

    def request():
        open_now.add(threading.get_ident())
        most.append(len(open_now))
        if len(most) <= 2:
            together.wait()
        yield data
        open_now.remove(threading.get_ident())

    runs = [Run(len(data), request)] * 50 + [Run(0, None)]
    result = list(merger(runs).reduce(lambda key, values: [(len(open_now), sum(values))]))
    assert result == [(0, 50)]
    assert len(most) == 50
    assert 2 <= max(most) <= 8


@pytest.mark.parametrize("memory", [100_000, ROOMY])
def test_five_thousand_runs_need_few_files(memory):
    distinct = [partitions([("a", n), (n, n)])[0] for n in range(50)]
    files = len(os.listdir("/dev/fd"))
    each = merger(distinct * 100, memory=memory)
    for key, values in unread_groups(each):
        assert len(os.listdir("/dev/fd")) <= files + 3
        assert list(values) == (list(range(50)) if key == "a" else [key]) * 100
    assert each.keys == 51
    assert bool(each.spills) == (memory < ROOMY)


def test_any_chunking_will_do():
    (data,) = partitions([("a", 1), ("b", 2)])
    run = Run(len(data), lambda: iter([b"", *(bytes([byte]) for byte in data), b""]))
    assert groups([run], memory=1) == groups([run]) == [("a", [1]), ("b", [2])]


@pytest.mark.parametrize("function", [sum, lambda key, values: []])
@pytest.mark.parametrize("heavy", ["a", "b", ("c",)])
def test_it_knows_its_heaviest_key_and_tells_how_many_values_it_has_read(heavy, function):
    progress, pairs = Progress(), [(key, 1) for key in ("a", "b", ("c",), heavy, heavy)]
    each = merger(partitions(pairs) * 2, progress=progress)
    list(each.reduce(function))
    assert (each.heaviest, progress.values) == ((heavy, 6), 10)
