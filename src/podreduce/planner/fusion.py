"""Fusion: running a map in the same tasks as the function that gives it its pairs.

A fused map costs no pods and no trip through the store. So every map is fused unless `_obstacle`
names a reason, such as a need for other resources or for something that only a finished stage can
tell. Fusion never changes a result. `worker/records/runner.py` runs the fused maps.
"""

from typing import NamedTuple

from podreduce.planner.graph_state import GraphState
from podreduce.planner.reducers import reducers_of
from podreduce.planner.settings import Settings
from podreduce.workdir.plan import Action
from podreduce.workdir.stages import stage_number

_FOR_THE_RIGHT_SIDE, _FOR_A_SIDE_INPUT = "it waits for the right side", "it waits for a side input"


class Fused(NamedTuple):
    """What the tasks of a stage do after their first function. These are fields of `Stage`."""

    maps: list[Action]
    stores: list[int]
    samples: list[int]


class Fusion:
    """Decides which maps are fused to a stage's first function."""

    def __init__(self, state: GraphState, settings: Settings) -> None:
        self._state = state
        self._graph = state.graph
        self._settings = settings
        self.reasons: dict[Action, str] = {}  # why a map was not fused

    @property
    def has_waiting_map(self) -> bool:
        return not {_FOR_THE_RIGHT_SIDE, _FOR_A_SIDE_INPUT}.isdisjoint(self.reasons.values())

    def fuse(self, head: Action, is_narrow: bool) -> Fused:
        """A stage is narrow if it has so few tasks that it leaves slots idle."""
        graph, fused, stores, samples = self._graph, list[Action](), set[int](), list[int]()
        given = [head.step] if graph.gives_pairs(head) else []  # it grows as maps are fused
        for step in given:
            if graph.is_kept(step):
                stores.add(step)
            for action in graph.readers_of(step):
                if self._state.is_unneeded(action.step):
                    continue
                if reason := self._obstacle([head, *fused], action, is_narrow):
                    self.reasons[action] = reason
                    stores.add(step)
                    if self._is_sampled(action.step):
                        samples.append(action.step)
                else:
                    fused.append(action)
                    if graph.gives_pairs(action):
                        given.append(action.step)
        return Fused(sorted(fused), sorted(stores), samples)

    def _is_sampled(self, step: int) -> bool:
        return self._graph.steps[step].total_order and reducers_of(self._state, step) > 1

    def _obstacle(self, chosen: list[Action], action: Action, is_narrow: bool) -> str | None:
        """Why this map cannot join the functions that are `chosen` for the tasks before it."""
        graph, settings, head = self._graph, self._settings, chosen[0]
        step, kind = graph.steps[action.step], graph.edge(action).kind
        if settings.has_cache:
            return "the cache keeps each function's result by itself"
        if graph.has_loop_edge_between(head.step, action.step):
            return "a loop begins or ends before it"
        if self._waits(head, action):
            return _FOR_THE_RIGHT_SIDE if step.join else _FOR_A_SIDE_INPUT
        if step.side and any(graph.steps[each.step].side not in ({}, step.side) for each in chosen):
            return "it has other side inputs"  # a global could keep what was built from those
        if any(edge.kind in ("needs_position", "rows") for edge in step.edges):
            return "it needs to know each pair's position"
        if len(step.edges) > 1 and not step.shuffles:
            return "it gives the pairs of several steps, one after another"
        if self._is_sampled(action.step):
            return "its total order needs a sample of all its input"
        if kind == "tables":
            return "mr.tables needs the columns of all its input"
        if kind == "absent":
            return None
        if settings.placement(graph, action) != settings.placement(graph, head):
            return "it has other resources"
        if settings.own_sizing(graph, action) != settings.own_sizing(graph, head):
            return "it has another parallelism or splitSize"
        if is_narrow and not self.keeps_parts(action):
            return "it can have more tasks of its own"
        return None

    def _waits(self, head: Action, action: Action) -> bool:
        """Whether the map needs a result besides its input that is not there for the head's tasks.

        The order of stages must change no file. So where a map's tasks show, a result does not
        count if it is there only because its stage ran before its step's turn.
        """
        makers, needs = self._state.makers, self._state.needs_besides(action)
        if not makers.keys() >= set(needs):
            return True
        turn = stage_number(head.step, head.kind)
        stages = (makers[each] for each in needs if not makers[each].finished_rounds)
        is_early = any(stage_number(each.step, each.kind) > turn for each in stages)
        return is_early and (self._settings.may_emit or self._shows_its_tasks(action))

    def keeps_parts(self, action: Action) -> bool:
        """Whether a map gets the pairs of each earlier task whole, and no others with them.

        An output's parts and `mr.per_task` show it, and a job that chose its reducers relies on it.
        """
        graph, step, entered = self._graph, self._graph.edge(action).step, set[int]()
        while step is not None and not graph.steps[step].shuffles:
            if loop := graph.loops.get(step):
                is_inside = action.step in graph.body_of(step) or step in entered
                step, entered = loop.start if is_inside else loop.end, {step, *entered}
            else:
                step = graph.steps[step].edges[0].step
        has_chosen = step is not None and graph.steps[step].has_own_reducers
        return has_chosen and self._shows_its_tasks(action)

    def _shows_its_tasks(self, action: Action) -> bool:
        kinds = (self._graph.edge(each).kind for each in self._graph.maps_from(action))
        return "per_task" in kinds or self._graph.leads_to_parts(action)
