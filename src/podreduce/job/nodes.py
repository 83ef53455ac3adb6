"""A job's graph, as its methods build it."""

import itertools
import re
from collections.abc import Iterable, Mapping
from typing import get_args

from podreduce.job.joins import FinalJoinMapper
from podreduce.job.step import Step
from podreduce.spec.limits import MAX_STEP_NAME
from podreduce.spec.names import STEP_NAME, TaskKind

LEAKED = (
    "a job that builds on the argument of repeat's body has pairs only inside that loop; use what "
    "repeat returns"
)
_serials = itertools.count()


class Node:
    """One step, and the steps that it reads. Jobs that share a node compute it once.

    The keys of a dict in `step.map` are the names of inputs, or nodes.
    """

    def __init__(
        self,
        step: Step,
        name: str | None = None,
        after: "Node | None" = None,
        side: Mapping[str, "Node"] = {},
        role: str = "",
    ) -> None:
        """A node with a `role` only helps the next one, and is named after it."""
        if name is not None:
            _check_name(name)
        self.step, self.name, self.after, self.side, self.role = step, name, after, dict(side), role
        keys = step.map if isinstance(step.map, Mapping) else [after]
        joined = [step.map.right, step.map.replies] if isinstance(step.map, FinalJoinMapper) else []
        parents = [key for key in (*keys, *side.values(), *joined) if isinstance(key, Node)]
        self.parents: list[Node] = parents
        # The loops whose rounds each compute it anew.
        self.loops: set[LoopStart] = {loop for each in parents for loop in each.loops}
        if any(loop.end for loop in self.loops):
            raise ValueError(LEAKED)
        # A parent may have been made by another process, which has its own serials.
        self.serial: int = max([next(_serials), *(each.serial + 1 for each in parents)])

    @property
    def rank(self) -> tuple[int, ...]:
        """Nodes run in the order in which they were made, but a loop's run together, at its end."""
        innermost = max(self.loops, key=lambda loop: loop.serial, default=None)
        return (*(innermost.end.rank if innermost and innermost.end else ()), self.serial)


class LoopStart(Node):
    """What the body of a loop is given: the pairs of the round before."""

    def __init__(self, first: Node, name: str | None, rounds: int, until_zero: str | None) -> None:
        super().__init__(Step(), name, first)
        self.rounds, self.until_zero = rounds, until_zero
        self.end: LoopEnd | None = None
        self.loops.add(self)


class LoopEnd(Node):
    """The pairs of a loop's last round."""

    def __init__(self, start: LoopStart, last: Node) -> None:
        if last is start or start not in last.loops:
            raise ValueError("repeat's body must return a job that builds on the one it is given")
        super().__init__(Step(), after=last)
        self.start, self.last, start.end = start, last, self
        self.loops.remove(start)


def in_order(ends: Iterable[Node]) -> list[Node]:
    """These and all that they read. Each comes after all that it reads."""
    found, waiting = dict[Node, None](), list(ends)
    while waiting:
        if (node := waiting.pop()) not in found:
            found[node] = None
            waiting += node.parents
    return sorted(found, key=lambda node: (*node.rank, float("inf")))


def _check_name(name: object) -> None:
    if not (isinstance(name, str) and re.fullmatch(STEP_NAME, name)):
        raise ValueError(
            f"{name!r} cannot name a step: begin with a letter, and use at most {MAX_STEP_NAME} "
            "letters, digits, _ and -"
        )
    if name in get_args(TaskKind) or re.fullmatch("step[0-9]+", name):
        raise ValueError(f"{name!r} cannot name a step, as podreduce's own names begin with it")
