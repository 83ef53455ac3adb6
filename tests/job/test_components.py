"""`mr.components`, against a search of the whole graph in memory."""

import random
import tracemalloc
from collections import defaultdict
from itertools import pairwise

import pytest

import podreduce as mr
from podreduce.client.api import components
from podreduce.job import union_find
from podreduce.job.union_find import Forest
from tests.support.inline import run_inline

SOURCE = "job = mr.components(mr.Job(map=lambda path, line: [tuple(map(int, line.split()))]))"


def searched(edges):
    neighbours, least = defaultdict(list), {}
    for one, other in edges:
        neighbours[one].append(other)
        neighbours[other].append(one)
    for start in sorted(neighbours):
        waiting = [start]
        while waiting:
            if (node := waiting.pop()) not in least:
                least[node] = start
                waiting += neighbours[node]
    return sorted(least.items())


def chain(nodes, seed=0):
    dice = random.Random(seed)
    edges = list(pairwise(dice.sample(range(nodes), nodes)))
    return dice.sample(edges, len(edges))


@pytest.fixture
def tiny_forests(monkeypatch):
    monkeypatch.setattr(components, "Forest", lambda memory: Forest(1500))


@pytest.mark.usefixtures("tiny_forests")
@pytest.mark.parametrize("seed", range(20))
def test_random_graphs(seed):
    dice = random.Random(seed)
    edges = [tuple(dice.choices(range(80), k=2)) for _ in range(dice.randrange(120))]
    assert mr.components(mr.Job()).test(edges) == searched(edges)


def run(folder, edges, **fields):
    text = "".join(f"{one} {other}\n" for one, other in edges)
    job = run_inline(SOURCE, [text], {"path": str(folder), "format": "pairs"}, **fields)
    pairs = list(mr.read_pairs(job.result().output))
    assert (pairs if len(job.parts()) == 1 else sorted(pairs)) == searched(edges)
    return job


def test_a_graph_that_fits_one_task_takes_one_round_and_any_split_gives_its_bytes(tmp_path):
    edges = [*chain(150), *((1000, 1000 + leaf) for leaf in range(60)), (2000, 2000)]
    whole, split = run(tmp_path / "a", edges), run(tmp_path / "b", edges, splitSize=300)
    assert whole.result().counters["step2.rounds"] == 1 < split.result().counters["step2.rounds"]
    assert whole.parts() == split.parts()


@pytest.mark.parametrize("fields", [{}, {"reducers": 3}])
def test_a_graph_that_fits_in_memory_gets_one_task_however_many_could_run(
    tmp_path, monkeypatch, fields
):
    monkeypatch.setattr("podreduce.io.inputs.sizing._SMALLEST_SPLIT", 100)
    whole = run(tmp_path / "a", chain(300), **fields)
    counters = whole.result().counters
    assert counters["step2.rounds"] == counters["step3.map.shuffled_records"] == 1
    monkeypatch.setattr(union_find, "_ONE_TASK_BYTES", 1500)
    split = run(tmp_path / "b", chain(300), **fields)
    assert split.result().counters["step2.rounds"] > 1 and whole.parts() == split.parts()


def test_a_forest_stays_within_its_memory():
    edges, forest = ((f"{n}" * 20, f"{n}-" * 20) for n in range(10**6)), Forest(2 << 20)
    tracemalloc.start()
    try:
        assert forest.refill(edges) and forest.refill(edges)
        assert 1 << 20 < tracemalloc.get_traced_memory()[1] < 2.5 * (1 << 20)
    finally:
        tracemalloc.stop()


@pytest.mark.usefixtures("tiny_forests")
@pytest.mark.parametrize("edges", [chain(4096), list(pairwise(range(4096)))])
def test_rounds_grow_with_the_logarithm_of_a_chain(tmp_path, edges):
    assert run(tmp_path / "out", edges).result().counters["step2.rounds"] <= 13


def test_nodes_compare_as_keys_do():
    edges = [("ann", 7), (["a", 1], "ann"), (("a", 1), b"x")]
    assert [least for _, least in mr.components(mr.Job()).test(edges)] == [7] * 4


def test_none_is_no_neighbour():
    edges = [("a", "b"), ("c", None), (None, "d"), (None, None), ("b", None)]
    assert mr.components(mr.Job()).test(edges) == [("a", "a"), ("b", "a"), ("c", "c"), ("d", "d")]


def test_the_cache_does_not_take_an_earlier_graphs_answer_for_a_share_of_this_one(tmp_path):
    inputs, cache = [], {"path": str(tmp_path / "cache")}
    for name, text in (("first", "2 3\n3 4\n"), ("added", "1 4\n")):
        (tmp_path / f"{name}.txt").write_text(text)
        inputs.append({"path": str(tmp_path / f"{name}.txt")})
        job = run_inline(SOURCE, inputs, tmp_path / name, cache=cache, splitSize="1Mi")
    assert job.lines() == ["1\t1", "2\t1", "3\t1", "4\t1"]
    assert job.result().counters["step2.rounds"] > 1
