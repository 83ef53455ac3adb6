"""Which stages still count after a loss or new code, and which results are no longer needed."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from podreduce.planning.stages import Settings, StagePlanner
from podreduce.workdir.ledger import Stage
from podreduce.workdir.plan import Graph

_ANY_SETTINGS = Settings(1, {})


def needed_results(graph: Graph, stages: Sequence[Stage]) -> set[str]:
    """All that the stages which are unfinished, or still to come, may read."""
    planner = StagePlanner(graph, stages, _ANY_SETTINGS)
    needed = {result for action in planner.waiting for result in planner.needs(action)}
    return needed.union(*(stage.reads for stage in stages if not stage.seal))


def without_garbage(graph: Graph, stages: Sequence[Stage], kept: Collection[int]) -> list[Stage]:
    """Marks the results that nothing needs as dropped, except in the stages with these numbers."""
    needed = needed_results(graph, stages)
    return [
        replace(stage, dropped=[result for result in stage.makes if result not in needed])
        if stage.seal and stage.number not in kept
        else stage
        for stage in stages
    ]


def surviving(graph: Graph, stages: Sequence[Stage], void: Collection[int] = ()) -> list[Stage]:
    """The stages that still count if those with these numbers must be planned anew.

    A task that runs again may give other pairs, so all that has read an unsealed or void stage is
    void too. So is a stage whose dropped results are needed again.
    """
    kept = [stage for stage in stages if stage.number not in void]
    while True:
        made = {result for stage in kept if stage.seal for result in stage.makes}
        needed = needed_results(graph, kept)
        begun = {action for stage in kept for action in stage.actions}
        fewer = [
            stage
            for stage in kept
            if made.issuperset(stage.reads)
            and not (needed.intersection(stage.dropped) if stage.seal else stage.dropped)
            # All of a step's maps that are not fused share one stage.
            and (stage.kind != "map" or begun.issuperset(graph.maps_of(stage.step)))
        ]
        if len(fewer) == len(kept):
            return kept
        kept = fewer
