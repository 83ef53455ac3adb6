import io
import threading
from datetime import date
from itertools import repeat

import pytest

from podreduce.common.progress import Progress
from podreduce.errors import BadPair
from podreduce.shuffle import core, write_unsorted
from podreduce.shuffle.spill import spare_cells
from tests.support.shuffle import Point, collector, finish, groups, merger, partitions


def through_checked_pairs(result):
    return list(core.checked_pairs(result, "map"))


def through_map(result):
    each = collector()
    each.collect(lambda key, value: result, [0], [0])
    return list(merger(finish(each)).reduce(None))


def through_reduce(result):
    return list(merger(partitions([(0, 0)])).reduce(lambda key, values: result))


every_way = pytest.mark.parametrize("through", [through_checked_pairs, through_map, through_reduce])


@every_way
def test_what_counts_as_pairs(through):
    assert through(None) == through(()) == []
    assert through([["a", 1], Point("b", 2)]) == [("a", 1), ("b", 2)]
    assert through({"a": 1}.items()) == through((("a", 1),)) == [("a", 1)]
    assert through(zip("a", [1], strict=True)) == [("a", 1)]


@every_way
@pytest.mark.parametrize(
    ("result", "shown"),
    [
        (["ab"], "'ab'"),
        ([b"ab"], "b'ab'"),
        ([(1, 2, 3)], "(1, 2, 3)"),
        ([{1: 2, 3: 4}], "{1: 2, 3: 4}"),
        (7, "7"),
        ("", "''"),
        (("ab", "cd"), "('ab', 'cd')"),
        (((1, 2), (3, 4)), "((1, 2), (3, 4))"),
        (Point((1, 2), (3, 4)), "Point"),
        ({(1, 2): 3}, "{(1, 2): 3}"),
    ],
)
def test_anything_else_is_shown_with_what_to_write(through, result, shown):
    with pytest.raises(BadPair, match="yield key, value") as caught:
        through(result)
    assert shown in str(caught.value)


def test_keys_and_values_are_captured_when_yielded():
    def growing():
        items = [1]
        yield items, items
        items.append(2)
        yield items, items
        items.clear()

    assert groups(partitions(growing())) == [([1], [[1]]), ([1, 2], [[1, 2]])]
    out = io.BytesIO()
    write_unsorted(growing(), out)
    expected = io.BytesIO()
    write_unsorted([([1], [1]), ([1, 2], [1, 2])], expected)
    assert out.getvalue() == expected.getvalue()


def test_values_keep_shared_and_circular_parts():
    row, ring = [0], []
    ring.append(ring)
    ((_, (rows, ring)),) = groups(partitions([(0, [row, row]), (0, ring)]))
    assert rows[0] is rows[1]
    assert ring[0] is ring


@pytest.mark.parametrize("bad", [("k", threading.Lock()), ("k", lambda: 0), ({}, 1)])
def test_a_bad_pair_stops_at_its_own_record(bad):
    progress = Progress()
    each = collector(progress=progress)
    with pytest.raises(BadPair):
        each.collect(lambda _, pair: [pair], repeat("path"), [("k", 1), bad, ("k", 3)])
    assert (progress.records, each.pairs_in) == (2, 1)


@pytest.mark.parametrize("option", ["partition_by", "partition_of", "sort_values_by"])
def test_a_users_error_stops_at_its_own_record(option):
    progress = Progress()
    each = collector(progress=progress, **{option: lambda number: 0 // number})
    with pytest.raises(ZeroDivisionError):
        each.collect(None, [1, 0, 2], [1, 0, 2])
    assert progress.records == 2


@pytest.mark.parametrize("error", [KeyError("mine"), StopIteration()])
def test_a_users_exception_passes_unchanged(error):
    def fail(key, value):
        raise error

    with pytest.raises(type(error)) as caught:
        collector().collect(fail, [1], [1])
    assert caught.value is error


def test_one_record_spills_while_it_is_yielding():
    def many(key, value):
        yield from ((n, n) for n in range(2000))
        assert each.spills > 1

    progress = Progress()
    each = collector(memory=40_000, progress=progress)
    each.collect(many, [0], [0])
    assert groups(finish(each)) == [(n, [n]) for n in range(2000)]
    assert (progress.records, each.pairs_in, each.pairs_out) == (1, 2000, 2000)
    assert progress.pulse() > each.spills


def add_up(key, values):
    yield key, sum(values)


@pytest.mark.parametrize("combine", [sum, add_up])
def test_a_combiner_that_frees_memory_spares_the_disk(combine):
    each = collector(memory=40_000, combine=combine)
    each.collect(None, "ab" * 10_000, repeat(1000))
    assert groups(finish(each)) == [("a", [10**7]), ("b", [10**7])]
    assert (each.pairs_in, each.pairs_out, each.spills) == (20_000, 2, 0)


def test_a_combiner_may_not_change_the_key():
    with pytest.raises(BadPair, match="key 'a' but gave the key 'A'"):
        partitions([("a", 1)], combine=lambda key, values: [(key.upper(), 1)])
    runs = partitions([(1.0, 1)], combine=lambda key, values: [(1, 1)])
    assert repr(groups(runs)) == "[(1.0, [1])]"


def test_partition_by_keeps_keys_together():
    pairs = [((user, time), 0) for user in range(20) for time in range(5)]
    by_user = partitions(pairs, reducers=4, partition_by=lambda key: key[0])
    users = partitions([(user, 0) for user in range(20)], reducers=4)
    for part, expected in zip(by_user, users, strict=True):
        assert {key[0] for key, _ in groups([part])} == {key for key, _ in groups([expected])}


def test_partition_of_decides_within_range():
    parts = partitions([(2, 0), (0, 0)], reducers=3, partition_of=int)
    assert [groups([part]) for part in parts] == [[(0, [0])], [], [(2, [0])]]
    with pytest.raises(BadPair, match="partition 3 of 3"):
        partitions([(3, 0)], reducers=3, partition_of=int)


def test_key_kinds():
    each = collector()
    each.collect(None, ["42", 42, -0.5, 10**30, ("a", 1), ["b", 2.0], (date.min,), None], repeat(0))
    assert each.key_kinds == {"str", "number", "(str, number)", "(date)", "None"}


def test_a_stop_iteration_in_map_does_not_end_the_records():
    cells = spare_cells()
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(core.mapped_pairs(lambda key, value: [next(iter(value))], "ab", [[(1, 2)], []], cells))
    assert cells[0] == 2


def test_names_that_share_a_place_in_the_cache_stay_apart():
    names = [f"a{middle}bbc" for middle in "xyé"] + ["", "n" * 200]
    values = [{name: 1} for name in names * 2]
    assert core.unpack_pairs(core.pack_pairs(zip(values, values, strict=True))[1])[1] == values
