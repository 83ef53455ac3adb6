"""The settings of a job that decide how its work is divided among tasks."""

from collections.abc import Mapping
from typing import NamedTuple

from podreduce.io.inputs import sizing
from podreduce.spec.names import function_name, owner_name
from podreduce.workdir.plan import Action, Graph


class Settings(NamedTuple):
    """What the spec says about the number, the size and the resources of tasks."""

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
