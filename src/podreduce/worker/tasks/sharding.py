"""Listing the inputs that each step reads and cutting them into shards, for the plan task.

It belongs to the worker and not to the planner, since the sample for a total order calls the job's
map.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import asdict, replace

from podreduce.cache.digests import digest
from podreduce.cache.shards import SteadyShards
from podreduce.common.urls import hub_path, is_hub
from podreduce.io.formats.records import Source
from podreduce.io.inputs import sizing
from podreduce.io.inputs.shards import InputPlan
from podreduce.io.inputs.splitting import Listings, plan_inputs
from podreduce.io.outputs.folder import Contents
from podreduce.job.mappers import Tables
from podreduce.job.step import Step
from podreduce.job.streaming import Streaming
from podreduce.planner import preflight
from podreduce.planner.reducers import default_reducers
from podreduce.planner.settings import Settings
from podreduce.spec.limits import MAX_TASKS
from podreduce.spec.quantity import to_bytes
from podreduce.spec.task_spec import TaskSpec
from podreduce.storage.versions import HubVersion
from podreduce.workdir.plan import Action, Graph, StepPlan
from podreduce.workdir.shards import Shards, write_shards
from podreduce.worker.context import TaskContext
from podreduce.worker.functions.total_order import input_boundaries

_Sizing = tuple[int | None, int]  # a step's split size and parallelism
_Cut = tuple[InputPlan, SteadyShards | None]


class Sharder:
    """Lists and cuts the inputs of each step. `outputs` are what the output folders hold now."""

    def __init__(
        self,
        context: TaskContext,
        spec: TaskSpec,
        steps: Sequence[Step],
        shapes: list[StepPlan],
        outputs: Iterable[Contents],
    ) -> None:
        self._context, self._workdir = context, context.workdir
        self._spec = spec
        self._steps = steps
        self._graph = Graph(list(shapes))
        self._outputs = list(outputs)
        split_size = None if spec.split_size is None else to_bytes(spec.split_size)
        self._settings = Settings.of(self._workdir.assignment, split_size)
        self._listings: Listings = {}  # so that steps with the same inputs see the same
        self._cuts = defaultdict[str, dict[_Sizing, _Cut]](dict)  # by a digest of the sources
        self.left_out: dict[str, None] = {}
        self.notes: dict[str, None] = {}
        self.commits: dict[str, str] = {}  # of datasets on Hugging Face

    def cut_inputs(self) -> list[StepPlan]:
        """Stores the shards, and returns the steps with what is now known of their inputs."""
        graph = self._graph
        for action in graph.actions:
            if action.kind == "map" and graph.edge(action).step is None:
                graph.steps[action.step] = self._with_inputs(action)
        return graph.steps

    def listed(self, action: Action) -> InputPlan:
        """The files that a map would read. It stores no shard, and calls none of the job's code."""
        return self._plan_inputs(action)[0]

    def own_split_size(self, action: Action) -> int | None:
        return self._settings.own_sizing(self._graph, action).split_size

    def _positions(self, action: Action) -> list[int]:
        step = self._steps[action.step]
        return [
            position
            for position, given in enumerate(self._spec.inputs)
            if step.reads_input(step.origins[action.edge], given.name)
        ]

    def _with_inputs(self, action: Action) -> StepPlan:
        workdir, graph, shape = self._workdir, self._graph, self._graph.steps[action.step]
        step, positions = self._steps[action.step], self._positions(action)
        inputs, steady = self._plan_inputs(action)
        shards, reducers, lasting, boundaries = inputs.shards, 0, 0, None
        if shape.shuffles and len(shape.edges) == 1:
            reducers = shape.reducers or default_reducers(
                graph, action.step, inputs.size, len(shards)
            )
            # Later steps would see another order if the cache kept an earlier job's number.
            if steady and not shape.reducers and len(graph.steps) == 1:
                reducers = lasting = steady.reducers(reducers)
            sizing.check_partitions(len(shards), reducers)
            shape = replace(shape, reducers=reducers)
        if shape.total_order and reducers > 1:
            boundaries = input_boundaries(self._context, step, reducers, inputs)
        if steady:
            shards = steady.keyed(inputs, lasting)
        write_shards(workdir, action, Shards(shards, boundaries))
        edges = list(shape.edges)
        edges[action.edge] = replace(
            edges[action.edge],
            inputs=positions,
            sources=inputs.sources,
            size=inputs.size,
            split_size=self.own_split_size(action),
            has_near=any(self._spec.inputs[at].near for at in positions),
        )
        return replace(shape, edges=edges)

    def _plan_inputs(self, action: Action) -> _Cut:
        workdir, cache = self._workdir, self._spec.cache
        sources = [self._source(self._steps[action.step], at) for at in self._positions(action)]
        settings = self._settings.for_step(self._graph, action)

        def split_size(total: int) -> int:
            default = sizing.cached_split_size if cache else sizing.default_split_size
            return settings.split_size or default(total, settings.parallelism)

        cuts, key = self._cuts[digest(sources)], (settings.split_size, settings.parallelism)
        if key not in cuts:
            steady = SteadyShards(workdir, cache, sources, *key, len(cuts)) if cache else None
            stretches = steady.stretches if steady else None
            inputs = plan_inputs(
                workdir.store, sources, split_size, MAX_TASKS, stretches, self._listings
            )
            preflight.check_files_read(workdir, self._spec, inputs, self._outputs)
            cuts[key] = inputs, steady
            self.left_out |= dict.fromkeys(inputs.left_out)
            self.notes |= dict.fromkeys(inputs.notes)
            for piece in (p for shard in inputs.shards for p in shard.pieces if is_hub(p.url)):
                self.commits[hub_path(piece.url).root] = HubVersion.parse(piece.etag).commit
        return cuts[key]

    def _source(self, step: Step, position: int) -> Source:
        workdir, given = self._workdir, self._spec.inputs[position]
        forced_format = "bytelines" if isinstance(step.map, Streaming) else step.read and "file"
        fields: dict[str, Any] = asdict(given) | {"format": forced_format or given.format}
        del fields["near"]
        if listing := fields.pop("paths_from"):
            fields |= {"path": listing, "is_list": True}
        if (text := fields.pop("text")) is not None:
            fields["path"] = workdir.scratch.inline_input(workdir.uid, position)
            fields |= {
                "alias": given.alias or given.name or f"inputs[{position}]",
                "encoding": "utf-8",
            }
            if not workdir.store.stat(fields["path"]):  # another step's shards pin its version
                workdir.store.put(fields["path"], text.encode())
        return _for_its_mapper(step, Source(**fields))


def for_new_code(
    planned: Sequence[StepPlan], shapes: Sequence[StepPlan], steps: Sequence[Step]
) -> list[StepPlan] | None:
    """The step plans of fixed code, with the planned inputs. None if it needs other shards."""
    fixed = []
    for old, new, step in zip(planned, shapes, steps, strict=True):
        if any((s.format == "file") != bool(step.read) for edge in old.edges for s in edge.sources):
            return None
        edges = [
            replace(was, kind=now.kind, sources=[_for_its_mapper(step, s) for s in was.sources])
            for was, now in zip(old.edges, new.edges, strict=True)
        ]
        fixed.append(replace(new, edges=edges, reducers=old.reducers))
    return fixed


def _for_its_mapper(step: Step, source: Source) -> Source:
    takes_tables = not step.read and isinstance(step.mapper_for(source.name), Tables)
    return replace(source, as_tables=takes_tables)
