"""The settings of a job that decide how its work is divided among tasks."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple, Self

from podreduce.io.inputs import sizing
from podreduce.spec.names import function_name, owner_name
from podreduce.spec.protocol import Assignment, StepSizing
from podreduce.workdir.plan import Action, Graph


class Settings(NamedTuple):
    """What the spec says about the number, the size and the resources of tasks."""

    parallelism: int
    placements: Mapping[str, str]  # as in an `Assignment`
    split_size: int | None = None
    has_cache: bool = False
    step_sizings: Mapping[str, StepSizing] = MappingProxyType({})
    may_emit: bool = False  # the job has an output for `mr.emit`

    @classmethod
    def of(
        cls, assignment: Assignment, split_size: int | None = None, has_cache: bool = False
    ) -> Self:
        placements, sizings = assignment.placements, assignment.step_sizings
        return cls(assignment.parallelism, placements, split_size, has_cache, sizings)

    def own_sizing(self, graph: Graph, action: Action) -> StepSizing:
        return self.step_sizings.get(owner_name(graph.label(action)), StepSizing())

    def for_step(self, graph: Graph, action: Action) -> Self:
        """These settings, with those of the action's step in place of the job's."""
        own = self.own_sizing(graph, action)
        return self._replace(
            parallelism=own.parallelism or self.parallelism,
            split_size=own.split_size or self.split_size,
        )

    def split_for(self, size: int) -> int:
        default = sizing.default_split_size(size, self.parallelism)
        # With a cache, a little more input must not move every cut.
        return self.split_size or (1 << (default - 1).bit_length() if self.has_cache else default)

    def placement(self, graph: Graph, action: Action) -> str | None:
        own = function_name(action.kind, owner_name(graph.label(action)))
        return self.placements.get(own) or self.placements.get(action.kind)
