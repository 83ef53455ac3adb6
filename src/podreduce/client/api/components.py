"""`mr.components`: connected components, as a loop of ordinary steps.

A round is the large star and the small star of Kiveris and others, "Connected Components in
MapReduce and Beyond" (2014). Both keep the components as they are, and link nodes to smaller ones,
until every node is linked to the least of its component. Before each of the two, a task merges the
edges that it holds by union-find.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from podreduce.client.api.job import Job
from podreduce.job.mappers import per_task
from podreduce.job.runtime import count
from podreduce.job.step import Pair
from podreduce.shuffle import encode_key as order

_MOVED = "components.moved"
_MOST_ROUNDS = 200
_FOREST_BYTES = 48 << 20
_NODE_BYTES = 190  # besides its own length, twice


def components(edges: Job) -> Job:
    """From pairs `(node, node)`, gives `(node, least node of its component)` for every node.

    Nodes are anything that can be a key, and they compare as keys do. None is not a node, so the
    other end of such an edge stands alone.
    """
    if not isinstance(edges, Job):
        raise TypeError(f"components takes a job whose pairs are edges, not {edges!r}")
    stars = edges.repeat(_one_round, until_zero=_MOVED, at_most=_MOST_ROUNDS)
    # The rounds leave the nodes in an order that follows the split size.
    return stars.then(reduce=_once)


def _one_round(edges: Job) -> Job:
    large = edges.then(per_task(_both_ways), sort_values_by=_itself, reduce=_large_star)
    return large.then(per_task(_joined), sort_values_by=_itself, reduce=_small_star)


def _itself(node: Any) -> Any:
    return node


def _both_ways(edges: Iterable[Pair]) -> Iterator[Pair]:
    for node, least in _joined(edges):
        yield node, least
        yield least, node


def _large_star(node: Any, neighbours: Iterator[Any]) -> Iterator[Pair]:
    """Links the greater neighbours to the least node. The least node is linked to itself."""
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
        count(_MOVED)


def _small_star(node: Any, lesser: Iterator[Any]) -> Iterator[Pair]:
    """Links the node and its lesser neighbours to the least of them."""
    yield node, (least := next(lesser))
    last = order(least)
    for neighbour in lesser:
        if (rank := order(neighbour)) != last:
            last = rank
            yield neighbour, least


def _once(node: Any, least: Iterator[Any]) -> Iterator[Pair]:
    yield node, next(least)


def _joined(edges: Iterable[Pair]) -> Iterator[Pair]:
    """Union-find, on as many edges at a time as fit. Gives each node with the least of its tree."""
    parents: dict[bytes, bytes] = {}
    nodes: dict[bytes, Any] = {}
    size = 0

    def root(rank: bytes) -> bytes:
        while (parent := parents[rank]) != rank:
            parents[rank] = rank = parents[parent]
        return parent

    def flush() -> Iterator[Pair]:
        yield from ((node, nodes[root(rank)]) for rank, node in nodes.items())
        parents.clear()
        nodes.clear()

    for edge in edges:
        roots = []
        for node in edge:
            if node is None:
                continue
            if (rank := order(node)) in nodes:
                roots.append(root(rank))
            else:
                parents[rank], nodes[rank] = rank, node
                size += _NODE_BYTES + 2 * len(rank)
                roots.append(rank)
        if roots:
            parents[max(roots)] = min(roots)
        if size > _FOREST_BYTES:
            yield from flush()
            size = 0
    yield from flush()
