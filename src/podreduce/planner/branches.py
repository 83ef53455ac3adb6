"""Choosing the branches of a job that run at the same time as its next map stage.

Each of them is planned just as it would be in its own turn, so it gets the same tasks and gives the
same files. `workdir/branches.py` says how they become one stage for the master.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

from podreduce.planner.fusion import Fusion
from podreduce.planner.graph_state import GraphState
from podreduce.planner.settings import Settings
from podreduce.workdir.plan import Action, Graph
from podreduce.workdir.stages import Stage

# A seal sends back the tasks of one branch at a time, and the master gives up after ten rewinds.
_MOST_BRANCHES = 7


class Branches:
    """Finds the maps that can run beside the stage `first`. `others` are the job's other stages."""

    def __init__(
        self, graph: Graph, settings: Settings, others: Sequence[Stage], first: Stage
    ) -> None:
        self._graph, self._settings, self._first = graph, settings, first
        self._others = others
        self._state = GraphState(graph, [*others, first])

    def to_resume(self) -> list[Stage]:
        """The stages that have begun, and that a loss or a resume has left unfinished."""
        unsealed = (each for each in self._others if not each.seal and each.kind == "map")
        return [each for each in unsealed if self._can_overlap(each.heads)][:_MOST_BRANCHES]

    def to_begin(self) -> list[list[Action]]:
        """The heads of each new stage."""
        return list(islice(self._ready(), _MOST_BRANCHES - len(self.to_resume())))

    def _ready(self) -> Iterator[list[Action]]:
        state = self._state
        # After a loss, a size that decides some step's reducers may not be known again yet.
        later = (each for each in self._others if each.number > self._first.number)
        if any(each.kind != "map" or each.finished_rounds for each in later):
            return
        for step in dict.fromkeys(each.step for each in state.waiting if each.kind == "map"):
            heads = [each for each in state.waiting if (each.step, each.kind) == (step, "map")]
            is_ready = all(state.makers.keys() >= set(state.needs(each)) for each in heads)
            if is_ready and self._can_overlap(heads) and not self._would_lose_fusion(heads[0]):
                yield heads

    def _can_overlap(self, heads: list[Action]) -> bool:
        graph, settings, first = self._graph, self._settings, self._first
        if first.kind != "map" or settings.has_cache:  # the master takes one range of reused tasks
            return False
        own, other = heads[0], first.heads[0]
        return (
            settings.placement(graph, own) == settings.placement(graph, other)
            and settings.own_sizing(graph, own) == settings.own_sizing(graph, other)
            and not graph.has_loop_edge_between(*sorted((own.step, other.step)))
            # The master knows only which inputs the first branch reads.
            and not any(graph.edge(each).has_near for each in heads)
        )

    def _would_lose_fusion(self, head: Action) -> bool:
        """Whether a map after it waits for something that may be there in its own turn."""
        fusion = Fusion(self._state, self._settings)
        fusion.fuse(head, is_narrow=False)
        return fusion.has_waiting_map
