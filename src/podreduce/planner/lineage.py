"""Following what each stage has read and made, as Spark follows the lineage of an RDD.

A dataset is deleted as soon as no later stage needs it. If one is lost, or its code has changed,
the stages that read it are invalid too, and so are those whose deleted datasets must now be
computed again.
"""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from podreduce.planner.graph_state import GraphState
from podreduce.workdir.plan import Graph
from podreduce.workdir.stages import Dataset, Stage


def without_garbage(graph: Graph, stages: Sequence[Stage]) -> list[Stage]:
    """Marks the datasets that no stage needs any more as dropped."""
    needed = GraphState(graph, stages).needed_datasets()
    return [
        replace(stage, dropped=[dataset for dataset in stage.makes if dataset not in needed])
        if stage.seal
        else stage
        for stage in stages
    ]


def surviving(graph: Graph, stages: Sequence[Stage], invalid: Collection[int] = ()) -> list[Stage]:
    """The stages that stay valid if those with these numbers must be planned again.

    A task that runs again may give other pairs, so all that has read an unsealed or invalid stage
    is invalid too. So is a stage whose dropped datasets are needed again.
    """
    kept = [stage for stage in stages if not any(map(stage.represents, invalid))]
    while True:
        state = GraphState(graph, kept)
        needed = state.needed_datasets()
        fewer = [stage for stage in kept if _is_valid(state, stage, needed)]
        if len(fewer) == len(kept):
            return kept
        kept = fewer


def _is_valid(state: GraphState, stage: Stage, needed: set[Dataset]) -> bool:
    inputs_are_sealed = state.makers.keys() >= set(stage.reads)
    needs_deleted_data = not needed.isdisjoint(stage.dropped)
    was_reopened_after_a_deletion = not stage.seal and bool(stage.dropped)
    lacks_data = needs_deleted_data or was_reopened_after_a_deletion
    return inputs_are_sealed and not lacks_data and _keeps_its_place(state, stage)


def _keeps_its_place(state: GraphState, stage: Stage) -> bool:
    """A loop that starts again may take other rounds, so all after it gets other numbers."""
    if done := stage.finished_rounds:
        return done.rounds_before == state.rounds_before(done.loop)
    # All of a step's maps that are not fused share one stage.
    is_whole = stage.kind != "map" or state.begun >= set(state.graph.maps_of(stage.step))
    return is_whole and stage.earlier_rounds == state.rounds_before(stage.step)
