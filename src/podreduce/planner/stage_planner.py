"""Choosing a job's next stage, from its graph and from the sizes of the results so far.

Nothing here reads the store, so `podreduce explain` and the simulation use it as a seal does.
"""

from podreduce.io.inputs import sizing
from podreduce.planner.fusion import Fusion
from podreduce.planner.graph_state import GraphState, tasks_in
from podreduce.planner.reducers import reducers_of
from podreduce.planner.settings import Settings
from podreduce.workdir.plan import Action
from podreduce.workdir.stages import MergeShape, Stage, merged_of, pairs_of, shuffle_of

_LIKELY_EXPANSION = 4  # of a shuffle's stored bytes
_SMALL_SHARE = 32 << 20  # a task reduces this much in about the time that its pod takes to start


class StagePlanner:
    """Describes a map, merge or reduce stage: its tasks, its fused maps and its datasets."""

    def __init__(self, state: GraphState, settings: Settings) -> None:
        self.state = state
        self._graph = state.graph
        self._settings = settings
        self.fusion = Fusion(state, settings)

    def reducers(self, step: int, maps: int = 1) -> int:
        return reducers_of(self.state, step, maps)

    def merge_stage(self, uid: str, step: int, shape: MergeShape) -> Stage:
        return Stage(
            uid=uid,
            kind="merge",
            step=step,
            tasks=shape.groups * shape.bands,
            earlier_rounds=self.state.rounds_before(step),
            delay=self.state.delay_of(step, "merge"),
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
        settings = self._settings.for_step(self._graph, Action(step))
        if self._packs_partitions(step):
            tasks = max(1, min(tasks, sizing.divide_up(likely, settings.split_for(likely))))
        elif self._packs_parts(step) and likely <= settings.parallelism * _SMALL_SHARE:
            tasks = min(tasks, settings.parallelism)  # no fewer, since the function may be slow
        merged = self.state.makers.get(merged_of(step))
        return self._with_fused(
            uid, [Action(step)], tasks, likely, merged.merge if merged else None
        )

    def _packs_partitions(self, step: int) -> bool:
        shape = self._graph.steps[step]
        return not (shape.has_own_reducers or self._graph.writes_parts(step))

    def _packs_parts(self, step: int) -> bool:
        """Whether a task may write several of the step's parts, one for each of its partitions.

        The cache and later steps take one file from each task.
        """
        graph = self._graph
        is_read = graph.readers_of(step) or graph.is_kept(step)
        return not (graph.steps[step].has_own_reducers or is_read or self._settings.has_cache)

    def map_stage(self, uid: str, heads: list[Action], tasks: int, size: int) -> Stage:
        """`size` is that of all that its tasks read."""
        return self._with_fused(uid, heads, tasks, size, None)

    def _with_fused(
        self, uid: str, heads: list[Action], tasks: int, size: int, merge: MergeShape | None
    ) -> Stage:
        graph, head = self._graph, heads[0]
        settings = self._settings.for_step(graph, head)
        split = settings.split_for(size)
        is_narrow = tasks < min(settings.parallelism, sizing.divide_up(size, split))
        fused, stores, samples = self.fusion.fuse(head, is_narrow)
        shuffling = [each for each in (*heads, *fused) if not graph.gives_pairs(each)]
        reduced = [head.step] if head.kind == "reduce" else []
        reducers = {
            step: self.reducers(step, tasks)
            for step in (*reduced, *(each.step for each in shuffling), *samples)
        }
        for action in shuffling:
            sizing.check_partitions(tasks, reducers[action.step])
        reads = [dataset for each in heads for dataset in self.state.needs(each)]
        reads += [dataset for each in fused for dataset in self.state.needs_besides(each)]
        return Stage(
            uid=uid,
            kind=head.kind,
            step=head.step,
            tasks=tasks,
            earlier_rounds=self.state.rounds_before(head.step),
            delay=self.state.delay_of(head.step, head.kind),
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

    def tasks_around(self, *running: Stage) -> tuple[tuple[int, int, int], tuple[int, int, int]]:
        """The maps, merges and reduces of other stages: those done, and those known to come."""
        stages = self.state.stages
        earlier = tasks_in([each for each in stages if each.seal])
        later = tasks_in([each for each in stages if not each.seal])
        known = {s: count for each in (*stages, *running) for s, count in each.reducers.items()}
        for action in set(self.state.waiting) - {a for each in running for a in each.actions}:
            if action.kind == "reduce" and not self._packs_partitions(action.step):
                shape = self._graph.steps[action.step]
                later["reduce"] += known.get(action.step) or shape.reducers or 0
        maps, merges, reduces = earlier.values()
        return (maps, merges, reduces), (later["map"], later["merge"], later["reduce"])
