"""`mr.components`, against a search of the whole graph in memory."""

import random
from collections import defaultdict
from itertools import pairwise

import pytest

import podreduce as mr
from podreduce.client.api import components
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
    monkeypatch.setattr(components, "_FOREST_BYTES", 1500)


@pytest.mark.usefixtures("tiny_forests")
@pytest.mark.parametrize("seed", range(20))
def test_random_graphs(seed):
    dice = random.Random(seed)
    edges = [tuple(dice.choices(range(80), k=2)) for _ in range(dice.randrange(120))]
    assert mr.components(mr.Job()).test(edges) == searched(edges)


def run(folder, edges, **fields):
    text = "".join(f"{one} {other}\n" for one, other in edges)
    job = run_inline(SOURCE, [text], {"path": str(folder), "format": "pairs"}, **fields)
    assert list(mr.read_pairs(job.result().output)) == searched(edges)
    return job


def test_a_graph_that_fits_one_task_takes_one_round_and_any_split_gives_its_bytes(tmp_path):
    edges = [*chain(150), *((1000, 1000 + leaf) for leaf in range(60)), (2000, 2000)]
    whole, split = run(tmp_path / "a", edges), run(tmp_path / "b", edges, splitSize=300)
    assert whole.result().counters["step2.rounds"] == 1 < split.result().counters["step2.rounds"]
    assert whole.parts() == split.parts()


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
