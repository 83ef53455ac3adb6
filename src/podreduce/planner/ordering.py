"""The order in which a job's stages take their turns.

It is the order of the steps, with one exception: what only makes the left side of a join waits for
the right side. If that turns out to be small, the join is then fused to the tasks of the left side,
which is never stored.

A stage's number comes from its turn, and must mean the same after a loss or a resume. So the order
follows only the shape of the graph, which fixed code cannot change.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

from podreduce.spec.names import WORK_KINDS, WorkKind
from podreduce.workdir.plan import Graph, Join
from podreduce.workdir.stages import stage_number

_Turn = tuple[int, WorkKind]  # a step's maps, its merges or its reduces


@lru_cache(maxsize=1)
def stage_numbers(graph: Graph) -> Mapping[_Turn, int]:
    """The number of each stage that the job may have, in the first round."""
    in_order = [(step, kind) for step in range(len(graph.steps)) for kind in WORK_KINDS]
    turns, readers = list(in_order), defaultdict[int, set[int]](set)
    for step in range(len(graph.steps)):
        for each in graph.read_by(step):
            readers[each].add(step)
    for join in filter(None, (step.join for step in graph.steps)):
        left = _left_side(graph, join, readers)
        if not left.isdisjoint(turns[: turns.index((join.right, "map"))]):
            at = turns.index((graph.key_map_of(join).step, "map"))
            turns[:at] = sorted(turns[:at], key=left.__contains__)
    return {turn: stage_number(*place) for turn, place in zip(turns, in_order, strict=True)}


def _left_side(graph: Graph, join: Join, readers: Mapping[int, set[int]]) -> set[_Turn]:
    """The turns that lead to the join without a shuffle, and whose pairs no other step reads."""
    final, turns = graph.final_map_of(join), set[_Turn]()
    if graph.leads_to_parts(final):  # it would not be fused, since that would change the parts
        return turns
    later, step = {final.step, *_helpers(graph, join)}, graph.edge(final).step
    while step is not None and readers[step] <= later:
        shape = graph.steps[step]
        if graph.is_kept(step) or graph.has_loop_edge_between(step, final.step):
            break
        if shape.shuffles:  # its maps stay, since later steps take their reducers from that size
            return turns | {(step, "merge"), (step, "reduce")}
        own = {step, *(_helpers(graph, shape.join) if shape.join else ())}
        later |= own
        turns |= {(each, kind) for each in own for kind in WORK_KINDS}
        step = shape.edges[0].step if len(shape.edges) == 1 else None
    return turns


def _helpers(graph: Graph, join: Join) -> tuple[int, int]:
    return graph.key_map_of(join).step, join.replies
