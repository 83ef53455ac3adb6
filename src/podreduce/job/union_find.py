"""Union-find in bounded memory, for `mr.components`."""

from collections.abc import Iterator
from typing import Any

from podreduce.shuffle import encode_key

_NODE_BYTES = 190  # besides its own length
_KEY_COPIES = 2  # the node, and its encoding
_ONE_TASK_BYTES = 300 << 20  # about what a task with the default memory may spend


def suits_one_task(edges: int, encoded_bytes: int) -> bool:
    """Whether one `Forest` is likely to hold a graph, which seldom has more nodes than edges."""
    return _NODE_BYTES * edges + _KEY_COPIES * encoded_bytes < _ONE_TASK_BYTES


class Forest:
    """Disjoint sets of nodes, each a tree whose root is its least node by the order of keys."""

    def __init__(self, memory: int) -> None:
        self.edges = 0
        self._memory = memory
        # A node's number is its position in these lists.
        self._nodes: list[Any] = []
        self._parents: list[int] = []

    def pairs(self) -> Iterator[tuple[Any, Any]]:
        """Each node with the least of its tree."""
        nodes, parents = self._nodes, self._parents
        for number, node in enumerate(nodes):
            while (parent := parents[number]) != number:
                parents[number] = number = parents[parent]
            yield node, nodes[number]

    def refill(self, edges: Iterator[tuple[Any, Any]]) -> bool:
        """Starts afresh, and takes edges until the memory is full. Tells whether there were any."""
        self.edges, self._nodes, self._parents = 0, [], []
        nodes, parents, memory = self._nodes, self._parents, self._memory
        numbers: dict[bytes, int] = {}
        keys: list[bytes] = []
        for edge in edges:
            self.edges += 1
            other = None
            for node in edge:
                if node is None:
                    continue
                if (root := numbers.get(key := encode_key(node))) is None:
                    numbers[key] = root = len(nodes)
                    nodes.append(node)
                    parents.append(root)
                    keys.append(key)
                    memory -= _NODE_BYTES + _KEY_COPIES * len(key)
                else:
                    while (parent := parents[root]) != root:
                        parents[root] = root = parents[parent]
                if other is None:
                    other = root
                elif keys[root] < keys[other]:
                    parents[other] = root
                else:
                    parents[root] = other
            if memory < 0:
                break
        return self.edges > 0
