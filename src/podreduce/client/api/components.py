"""`mr.components`: connected components, as a loop of ordinary steps.

A round is the large star and the small star of Kiveris and others, "Connected Components in
MapReduce and Beyond" (2014). Both keep the components as they are, and link nodes to smaller ones,
until every node is linked to the least of its component. Before each of the two, a task merges the
edges that it holds by union-find.

A graph that fits in memory goes to one task, whose union-find is then the whole answer. That answer
passes through the round's two shuffles in packed blocks, under the key None, which is no node.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from podreduce.client.api.job import Job
from podreduce.job.loops import COMPONENTS_COUNTER
from podreduce.job.mappers import PerGraphTask
from podreduce.job.runtime import count
from podreduce.job.step import Pair
from podreduce.job.union_find import Forest
from podreduce.shuffle import encode_key as order
from podreduce.shuffle import packed_blocks, unpack_pairs

_MOST_ROUNDS = 200
_LEAST_FOREST_BYTES = 48 << 20


def components(edges: Job) -> Job:
    """From pairs `(node, node)`, gives `(node, least node of its component)` for every node.

    Nodes are anything that can be a key, and they compare as keys do. None is not a node, so the
    other end of such an edge stands alone.
    """
    if not isinstance(edges, Job):
        raise TypeError(f"components takes a job whose pairs are edges, not {edges!r}")
    stars = edges.repeat(_one_round, until_zero=COMPONENTS_COUNTER, at_most=_MOST_ROUNDS)
    # The rounds leave the nodes in an order that follows the split size.
    return stars.then(reduce=_once)


def _one_round(edges: Job) -> Job:
    large = edges.then(PerGraphTask(_both_ways), sort_values_by=_itself, reduce=_large_star)
    return large.then(PerGraphTask(_joined), sort_values_by=_itself, reduce=_small_star)


def _itself(node: Any) -> Any:
    return node


def _both_ways(edges: Iterator[Pair], total: int = 0, memory: int = 0) -> Iterator[Pair]:
    for forest in _forests(edges, memory):
        if forest.edges == total:
            yield from ((None, block) for _, block in packed_blocks(forest.pairs()))
            continue
        for node, least in forest.pairs():
            yield node, least
            yield least, node


def _large_star(node: Any, neighbours: Iterator[Any]) -> Iterator[Pair]:
    """Links the greater neighbours to the least node. The least node is linked to itself."""
    if node is None:
        yield from ((None, block) for block in neighbours)
        return
    own, least = order(node), next(neighbours)
    if is_least := (last := order(least)) >= own:
        yield from [(node, node), (least, node)] if last > own else [(node, node)]
        least = node
    has_others = False
    for neighbour in neighbours:
        if (rank := order(neighbour)) not in (last, own):
            last, has_others = rank, True
            if rank > own:
                yield neighbour, least
    if has_others and not is_least:  # so it is neither a star's centre nor its leaf
        count(COMPONENTS_COUNTER)


def _small_star(node: Any, lesser: Iterator[Any]) -> Iterator[Pair]:
    """Links the node and its lesser neighbours to the least of them."""
    if node is None:
        for block in lesser:
            yield from zip(*unpack_pairs(block), strict=True)
        return
    yield node, (least := next(lesser))
    last = order(least)
    for neighbour in lesser:
        if (rank := order(neighbour)) != last:
            last = rank
            yield neighbour, least


def _once(node: Any, least: Iterator[Any]) -> Iterator[Pair]:
    yield node, next(least)


def _joined(edges: Iterator[Pair], total: int = 0, memory: int = 0) -> Iterator[Pair]:
    """Gives each node with the least of its tree. The blocks of a whole answer stay as they are."""
    if (first := next(edges, None)) is None:
        return
    edges = chain([first], edges)
    if first[0] is None:
        yield from edges
        return
    for forest in _forests(edges, memory):
        yield from forest.pairs()


def _forests(edges: Iterator[Pair], memory: int) -> Iterator[Forest]:
    """Union-find, on as many edges at a time as fit. A forest is cleared for the next one."""
    forest = Forest(max(memory, _LEAST_FOREST_BYTES))
    while forest.refill(edges):
        yield forest
