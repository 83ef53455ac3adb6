"""Which stages still count after a loss or new code, and which results are no longer needed."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from podreduce.planner.graph_state import GraphState
from podreduce.workdir.plan import Graph
from podreduce.workdir.stages import Stage


def without_garbage(graph: Graph, stages: Sequence[Stage]) -> list[Stage]:
    """Marks the results that nothing needs as dropped."""
    needed = GraphState(graph, stages).needed_results()
    return [
        replace(stage, dropped=[result for result in stage.makes if result not in needed])
        if stage.seal
        else stage
        for stage in stages
    ]


def surviving(graph: Graph, stages: Sequence[Stage], void: Collection[int] = ()) -> list[Stage]:
    """The stages that still count if those with these numbers must be planned anew.

    A task that runs again may give other pairs, so all that has read an unsealed or void stage is
    void too. So is a stage whose dropped results are needed again.
    """
    kept = [stage for stage in stages if not any(map(stage.stands_for, void))]
    while True:
        state = GraphState(graph, kept)
        needed = state.needed_results()
        fewer = [
            stage
            for stage in kept
            if state.makers.keys() >= set(stage.reads)
            and not (needed.intersection(stage.dropped) if stage.seal else stage.dropped)
            and _keeps_its_place(state, stage)
        ]
        if len(fewer) == len(kept):
            return kept
        kept = fewer


def _keeps_its_place(state: GraphState, stage: Stage) -> bool:
    """A loop that starts again may take other rounds, so all after it gets other numbers."""
    if finished_rounds := stage.finished_rounds:
        return finished_rounds.rounds_before == state.rounds_before(finished_rounds.loop)
    # All of a step's maps that are not fused share one stage.
    is_whole = stage.kind != "map" or state.begun >= set(state.graph.maps_of(stage.step))
    return is_whole and stage.earlier_rounds == state.rounds_before(stage.step)
