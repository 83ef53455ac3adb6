"""Choosing a job's next stage, from its graph and from the sizes of the results so far.

Nothing here reads the store, so `podreduce explain` and the simulation use it as a seal does.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from podreduce.inputs import sizing
from podreduce.spec.names import WORK_KINDS, function_name, step_name
from podreduce.workdir.ledger import (
    MergeShape,
    Size,
    Stage,
    merged_of,
    pairs_of,
    shuffle_of,
    stage_number,
)
from podreduce.workdir.plan import Action, Graph

_LIKELY_EXPANSION = 4  # of a shuffle's stored bytes


class Settings(NamedTuple):
    parallelism: int
    placements: Mapping[str, str]  # as in an `Assignment`
    split_size: int | None = None
    caches_first_stage: bool = False

    def split_for(self, size: int) -> int:
        return self.split_size or sizing.default_split_size(size, self.parallelism)

    def placement(self, graph: Graph, action: Action) -> str | None:
        own = function_name(action.kind, step_name(graph.label(action)))
        return self.placements.get(own) or self.placements.get(action.kind)


def default_reducers(graph: Graph, step: int, size: int, maps: int) -> int:
    if len(graph.steps) == 1:
        return sizing.default_reducers(size, maps)
    return sizing.reducers_in_a_graph(size, maps, bool(graph.steps[step].outputs))


class StagePlanner:
    """`stages` are those that have begun and still count."""

    def __init__(self, graph: Graph, stages: Sequence[Stage], settings: Settings) -> None:
        self._graph = graph
        self._stages = stages
        self._settings = settings
        self.makers = {result: stage for stage in stages if stage.seal for result in stage.makes}
        begun = {action for stage in stages for action in stage.actions}
        self.waiting = [action for action in graph.actions if action not in begun]
        self.reasons: dict[Action, str] = {}  # why a map was not fused

    def due_again(self) -> Stage | None:
        """An unsealed stage goes on once all that comes before it is done."""
        unsealed = (stage for stage in self._stages if not stage.seal)
        first = min(unsealed, key=lambda stage: stage.number, default=None)
        if first and self.waiting:
            action = self.waiting[0]
            return first if first.number <= stage_number(action.step, action.kind) else None
        return first

    def next_heads(self) -> list[Action]:
        """A step's reduce, or all of its maps that no other stage has run."""
        first = self.waiting[0]
        return [each for each in self.waiting if (each.step, each.kind) == (first.step, first.kind)]

    def size_of(self, result: str) -> Size:
        return self.makers[result].sizes.get(result, Size())

    def shuffled(self, step: int) -> list[str]:
        """The results that the step's reducers read, in the order of their values."""
        if any(merged_of(step) in stage.makes for stage in self._stages):
            return [merged_of(step)]
        return list(map(shuffle_of, self._graph.maps_of(step)))

    def needs(self, action: Action) -> list[str]:
        """What a stage must read to run this as its head."""
        if action.kind == "reduce":
            return self.shuffled(action.step) + self._sides(action)
        origin = self._graph.edge(action).step
        return ([] if origin is None else [pairs_of(origin)]) + self._sides(action)

    def _sides(self, action: Action) -> list[str]:
        return list(map(pairs_of, self._graph.steps[action.step].side.values()))

    def reducers(self, step: int, maps: int = 1) -> int:
        """Their number decides the order of later values, so no split or fusion may change it."""
        shape = self._graph.steps[step]
        chosen = (stage.reducers[step] for stage in self._stages if step in stage.reducers)
        if reducers := next(chosen, shape.reducers):
            return reducers
        return default_reducers(self._graph, step, self._measure(step), maps)

    def _measure(self, step: int) -> int:
        """The size of what goes into a step, as far as it is known even if all its maps are fused.

        That is the size of the nearest shuffle before it, or of the inputs. Of several branches,
        only the earliest is sure to be known, so the inputs of all stand in for the rest.
        """
        graph, roots = self._graph, self._roots(step, through_shuffles=False)
        inputs = sum(graph.edge(each).size for each in self._roots(step, through_shuffles=True))
        if any(root.kind == "map" for root in roots):
            return inputs
        size = self._shuffle_size(min(roots).step).plain
        return size if len(roots) == 1 else max(size, inputs)

    def _roots(self, step: int, *, through_shuffles: bool) -> set[Action]:
        """The maps of inputs, or the reduces, whose pairs reach the step."""
        roots, seen, waiting = set(), {step}, [step]
        while waiting:
            for action in self._graph.maps_of(waiting.pop()):
                origin = self._graph.edge(action).step
                if origin is None:
                    roots.add(action)
                elif self._graph.steps[origin].shuffles and not through_shuffles:
                    roots.add(Action(origin))
                elif origin not in seen:
                    seen.add(origin)
                    waiting.append(origin)
        return roots

    def _shuffle_size(self, step: int) -> Size:
        return Size.total(self.size_of(shuffle_of(each)) for each in self._graph.maps_of(step))

    def merge_stage(self, uid: str, step: int, shape: MergeShape) -> Stage:
        return Stage(
            uid=uid,
            kind="merge",
            step=step,
            tasks=shape.groups * shape.bands,
            reducers={step: self.reducers(step)},
            merge=shape,
            reads=self.shuffled(step),
            makes=[merged_of(step)],
        )

    def reduce_stage(self, uid: str, step: int) -> Stage:
        size, tasks = self._shuffle_size(step), self.reducers(step)
        # A combiner has made the pairs fewer than they were counted.
        likely = _LIKELY_EXPANSION * size.stored if self._graph.steps[step].combines else size.plain
        if self._packs_partitions(step):
            tasks = max(1, min(tasks, sizing.divide_up(likely, self._settings.split_for(likely))))
        merged = self.makers.get(merged_of(step))
        return self._with_fused(
            uid, [Action(step)], tasks, likely, merged.merge if merged else None
        )

    def _packs_partitions(self, step: int) -> bool:
        shape = self._graph.steps[step]
        return not (shape.has_own_reducers or shape.outputs)

    def map_stage(self, uid: str, heads: list[Action], tasks: int, size: int) -> Stage:
        """`size` is that of all that its tasks read."""
        return self._with_fused(uid, heads, tasks, size, None)

    def keeps_parts(self, action: Action) -> bool:
        """Whether a map gets the pairs of each earlier task whole, and no others with them.

        An output's parts and `mr.per_task` show it, and a job that chose its reducers relies on it.
        """
        graph, edge = self._graph, self._graph.edge(action)
        while edge.step is not None and not graph.steps[edge.step].shuffles:
            edge = graph.steps[edge.step].edges[0]
        has_chosen = edge.step is not None and graph.steps[edge.step].has_own_reducers
        return has_chosen and self._shows_its_tasks(action)

    def _shows_its_tasks(self, action: Action) -> bool:
        graph, waiting, seen = self._graph, [action], {action.step}
        while waiting:
            if graph.edge(each := waiting.pop()).kind == "per_task":
                return True
            if graph.gives_pairs(each) and (each == action or each.step not in seen):
                if graph.steps[each.step].outputs:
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
        reads = [result for each in heads for result in self.needs(each)]
        reads += [result for each in fused for result in self._sides(each)]
        return Stage(
            uid=uid,
            kind=head.kind,
            step=head.step,
            tasks=tasks,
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
            if any(graph.as_side_input(step)):
                stores.add(step)
            for action in graph.readers_of(step):
                if reason := self._obstacle(head, action, is_narrow):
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

    def _obstacle(self, head: Action, action: Action, is_narrow: bool) -> str | None:
        """Why this map cannot run in the tasks that make its input."""
        graph, settings = self._graph, self._settings
        step, kind = graph.steps[action.step], graph.edge(action).kind
        if settings.caches_first_stage and head == Action(0, 0):
            return "the cache keeps the first map's result by itself"
        if any(result not in self.makers for result in self._sides(action)):
            return "it waits for a side input"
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
        earlier, later = dict.fromkeys(WORK_KINDS, 0), dict.fromkeys(WORK_KINDS, 0)
        for other in self._stages:
            (earlier if other.seal else later)[other.kind] += other.tasks
        known = {s: count for each in (*self._stages, stage) for s, count in each.reducers.items()}
        for action in set(self.waiting) - set(stage.actions):
            if action.kind == "reduce" and not self._packs_partitions(action.step):
                shape = self._graph.steps[action.step]
                later["reduce"] += known.get(action.step) or shape.reducers or 0
        maps, merges, reduces = earlier.values()
        return (maps, merges, reduces), (later["map"], later["merge"], later["reduce"])

    def is_last(self, stage: Stage) -> bool:
        is_alone = all(other.seal for other in self._stages)
        return is_alone and set(self.waiting) <= set(stage.actions)
