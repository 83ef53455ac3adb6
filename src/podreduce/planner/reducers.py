"""How many reducers a step gets.

Their number decides the order of later values, so no split and no fusion may change it.
"""

from podreduce.io.inputs import sizing
from podreduce.planner.graph_state import GraphState
from podreduce.workdir.plan import Action, Graph


def default_reducers(graph: Graph, step: int, size: int, maps: int) -> int:
    if graph.has_one_step:
        return sizing.default_reducers(size, maps)
    return sizing.reducers_in_a_graph(size, maps, graph.writes_parts(step))


def reducers_of(state: GraphState, step: int, maps: int = 1) -> int:
    graph = state.graph
    chosen = (stage.reducers[step] for stage in state.stages if step in stage.reducers)
    if reducers := next(chosen, graph.steps[step].reducers):
        return reducers
    return default_reducers(graph, step, _measure(state, step), maps)


def _measure(state: GraphState, step: int) -> int:
    """The size of what goes into a step, as far as it is known even if all its maps are fused.

    That is the size of the nearest shuffle or loop before it, or of the inputs. Of several
    branches, only the earliest is sure to be known, so the inputs of all stand in for the rest.
    """
    graph, edges = state.graph, state.graph.steps[step].edges
    if any(edge.kind == "needs_position" for edge in edges):  # such a step's maps are never fused
        return sum(state.size_of(state.pairs(each)).plain for each in graph.read_by(step))
    roots = _roots(graph, step, goes_to_the_inputs=False)
    inputs = sum(graph.edge(each).size for each in _roots(graph, step, goes_to_the_inputs=True))
    if any(root.kind == "map" for root in roots):
        return inputs
    if (earliest := min(roots).step) in graph.loops:
        size = state.size_of(state.pairs(earliest)).plain
    else:
        size = state.shuffle_size(earliest).plain
    return size if len(roots) == 1 else max(size, inputs)


def _roots(graph: Graph, step: int, *, goes_to_the_inputs: bool) -> set[Action]:
    """The maps of inputs, or the reduces and loops, whose pairs reach the step."""
    roots, seen, waiting = set(), {step}, [step]
    while waiting:
        shape = graph.steps[number := waiting.pop()]
        origins = [shape.loop.start] if shape.loop else [edge.step for edge in shape.edges]
        for edge, origin in enumerate(origins):
            if origin is None:
                roots.add(Action(number, edge))
            elif (graph.steps[origin].shuffles or origin in graph.loops) and not goes_to_the_inputs:
                roots.add(Action(origin))
            elif origin not in seen:
                seen.add(origin)
                waiting.append(origin)
    return roots
