"""Choosing a job's next stage, from its graph and from the sizes of the results so far.

Nothing here reads the store, so `podreduce explain` and the simulation use it as a seal does.
"""

from collections.abc import Mapping
from typing import NamedTuple

from podreduce.io.inputs import sizing
from podreduce.planner.graph_state import GraphState, tasks_in
from podreduce.planner.reducers import reducers_of
from podreduce.spec.names import function_name, owner_name
from podreduce.workdir.plan import Action, Graph
from podreduce.workdir.stages import (
    MergeShape,
    Stage,
    merged_of,
    pairs_of,
    shuffle_of,
)

_LIKELY_EXPANSION = 4  # of a shuffle's stored bytes


class Settings(NamedTuple):
    parallelism: int
    placements: Mapping[str, str]  # as in an `Assignment`
    split_size: int | None = None
    has_cache: bool = False

    def split_for(self, size: int) -> int:
        default = sizing.default_split_size(size, self.parallelism)
        # With a cache, a little more input must not move every cut.
        return self.split_size or (1 << (default - 1).bit_length() if self.has_cache else default)

    def placement(self, graph: Graph, action: Action) -> str | None:
        own = function_name(action.kind, owner_name(graph.label(action)))
        return self.placements.get(own) or self.placements.get(action.kind)


class StagePlanner:
    def __init__(self, state: GraphState, settings: Settings) -> None:
        self.state = state
        self._graph = state.graph
        self._settings = settings
        self.reasons: dict[Action, str] = {}  # why a map was not fused

    def reducers(self, step: int, maps: int = 1) -> int:
        return reducers_of(self.state, step, maps)

    def merge_stage(self, uid: str, step: int, shape: MergeShape) -> Stage:
        return Stage(
            uid=uid,
            kind="merge",
            step=step,
            tasks=shape.groups * shape.bands,
            earlier_rounds=self.state.rounds_before(step),
            round=self.state.round_of(step),
            reducers={step: self.reducers(step)},
            merge=shape,
            reads=self.state.shuffled(step),
            makes=[merged_of(step)],
        )

    def reduce_stage(self, uid: str, step: int) -> Stage:
        size, tasks = self.state.shuffle_size(step), self.reducers(step)
        # A combiner has made the pairs fewer than they were counted.
        likely = _LIKELY_EXPANSION * size.stored if self._graph.steps[step].combines else size.plain
        if self._packs_partitions(step):
            tasks = max(1, min(tasks, sizing.divide_up(likely, self._settings.split_for(likely))))
        merged = self.state.makers.get(merged_of(step))
        return self._with_fused(
            uid, [Action(step)], tasks, likely, merged.merge if merged else None
        )

    def _packs_partitions(self, step: int) -> bool:
        shape = self._graph.steps[step]
        return not (shape.has_own_reducers or self._graph.writes_parts(step))

    def map_stage(self, uid: str, heads: list[Action], tasks: int, size: int) -> Stage:
        """`size` is that of all that its tasks read."""
        return self._with_fused(uid, heads, tasks, size, None)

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
        graph, waiting, seen = self._graph, [action], {action.step}
        while waiting:
            if graph.edge(each := waiting.pop()).kind == "per_task":
                return True
            if graph.gives_pairs(each) and (each == action or each.step not in seen):
                if graph.writes_parts(each.step):
                    return True
                seen.add(each.step)
                waiting += graph.readers_of(each.step)
        return False

    def _with_fused(
        self, uid: str, heads: list[Action], tasks: int, size: int, merge: MergeShape | None
    ) -> Stage:
        graph, head = self._graph, heads[0]
        split = self._settings.split_for(size)
        is_narrow = tasks < min(self._settings.parallelism, sizing.divide_up(size, split))
        fused, stores, samples = self._fuse(head, is_narrow)
        shuffling = [each for each in (*heads, *fused) if not graph.gives_pairs(each)]
        reduced = [head.step] if head.kind == "reduce" else []
        reducers = {
            step: self.reducers(step, tasks)
            for step in (*reduced, *(each.step for each in shuffling), *samples)
        }
        for action in shuffling:
            sizing.check_partitions(tasks, reducers[action.step])
        reads = [result for each in heads for result in self.state.needs(each)]
        reads += [result for each in fused for result in self.state.needs_besides(each)]
        return Stage(
            uid=uid,
            kind=head.kind,
            step=head.step,
            tasks=tasks,
            earlier_rounds=self.state.rounds_before(head.step),
            round=self.state.round_of(head.step),
            heads=heads,
            fused=fused,
            stores=stores,
            samples=samples,
            reducers=reducers,
            merge=merge,
            reads=list(dict.fromkeys(reads)),
            makes=[*map(shuffle_of, shuffling), *map(pairs_of, stores)],
        )

    def _fuse(self, head: Action, is_narrow: bool) -> tuple[list[Action], list[int], list[int]]:
        """A stage's `fused`, `stores` and `samples`. A narrow one leaves slots idle."""
        graph, fused, stores, samples = self._graph, list[Action](), set[int](), list[int]()
        given = [head.step] if graph.gives_pairs(head) else []  # it grows as maps are fused
        for step in given:
            if graph.is_kept(step):
                stores.add(step)
            for action in graph.readers_of(step):
                if self.state.is_unneeded(action.step):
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
        return sorted(fused), sorted(stores), samples

    def _is_sampled(self, step: int) -> bool:
        return self._graph.steps[step].total_order and self.reducers(step) > 1

    def _obstacle(self, chosen: list[Action], action: Action, is_narrow: bool) -> str | None:
        """Why this map cannot join the functions that are `chosen` for the tasks before it."""
        graph, settings, head = self._graph, self._settings, chosen[0]
        step, kind = graph.steps[action.step], graph.edge(action).kind
        if settings.has_cache:
            return "the cache keeps each function's result by itself"
        if graph.has_loop_edge_between(head.step, action.step):
            return "a loop begins or ends before it"
        if not self.state.makers.keys() >= set(self.state.needs_besides(action)):
            return "it waits for the right side" if step.join else "it waits for a side input"
        if step.side and any(graph.steps[each.step].side not in ({}, step.side) for each in chosen):
            return "it has other side inputs"  # a global could keep what was built from those
        if any(edge.kind in ("numbered", "rows") for edge in step.edges):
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
        if is_narrow and not self.keeps_parts(action):
            return "it can have more tasks of its own"
        return None

    def tasks_around(self, stage: Stage) -> tuple[tuple[int, int, int], tuple[int, int, int]]:
        """The maps, merges and reduces of other stages: those done, and those known to come."""
        stages = self.state.stages
        earlier = tasks_in([each for each in stages if each.seal])
        later = tasks_in([each for each in stages if not each.seal])
        known = {s: count for each in (*stages, stage) for s, count in each.reducers.items()}
        for action in set(self.state.waiting) - set(stage.actions):
            if action.kind == "reduce" and not self._packs_partitions(action.step):
                shape = self._graph.steps[action.step]
                later["reduce"] += known.get(action.step) or shape.reducers or 0
        maps, merges, reduces = earlier.values()
        return (maps, merges, reduces), (later["map"], later["merge"], later["reduce"])
