"""For the plan: listing the inputs that each step reads, and cutting them into shards."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from msgspec.structs import asdict, replace

from podreduce.formats.records import Source
from podreduce.inputs import sizing
from podreduce.inputs.shards import InputPlan
from podreduce.inputs.splitting import plan_inputs
from podreduce.model.mappers import Tables
from podreduce.model.step import Step
from podreduce.outputs.folder import Contents
from podreduce.planning import preflight
from podreduce.planning.boundaries import input_boundaries
from podreduce.planning.reducers import default_reducers
from podreduce.reuse.digests import Fingerprint, digest
from podreduce.reuse.environment import environment
from podreduce.reuse.fingerprints import Fingerprints
from podreduce.reuse.planning import CachePlanner
from podreduce.spec.limits import MAX_TASKS
from podreduce.spec.quantity import to_bytes
from podreduce.spec.task_spec import CacheSpec, TaskSpec
from podreduce.workdir.plan import Action, Graph, StepPlan
from podreduce.workdir.shards import Shards, write_shards
from podreduce.worker.context import Context


class Sharder:
    """A streaming job has no `steps`. `outputs` are what the output folders hold now."""

    def __init__(
        self,
        context: Context,
        spec: TaskSpec,
        steps: Sequence[Step],
        shapes: list[StepPlan],
        outputs: Iterable[Contents],
    ) -> None:
        self._context = context
        self._spec = spec
        self._steps = steps
        self._graph = Graph(list(shapes))
        self._outputs = list(outputs)
        self._split_size = None if spec.split_size is None else to_bytes(spec.split_size)
        self._cache: CachePlanner | None = None
        self._listed: dict[str, InputPlan] = {}  # so that steps with the same inputs see the same
        self.left_out: list[str] = []
        self.reused, self.reuse = 0, ""

    def use_cache(self, cache: CacheSpec, prints: Fingerprints, words: Collection[str]) -> None:
        """It keeps the first step's maps. `words` are those of the job's code."""
        spec, graph, first = self._spec, self._graph, self._graph.steps[0]
        written = {
            name: (output.format, output.compression, output.partition_by, output.max_file_size)
            for name, output in spec.outputs.items()
            if name or (not first.shuffles and name in first.outputs)
        }
        filled = sorted(name for step in graph.steps for name in step.outputs if name)
        stores = not first.shuffles and bool(graph.readers_of(0) or graph.is_kept(0))
        own = [] if first.shuffles else first.outputs
        fingerprint: Fingerprint = {
            **prints.steps[0].map,
            "the output's shape": digest(first.shuffles, sorted(written.items()), own, filled),
            "the step's name": digest(first.label),
            # The map tasks store their pairs, find their type and sample them for later steps.
            "the next step's kind of map": digest(stores, stores and graph.is_read_as_tables(0)),
        }
        if sampled := graph.sampled_after(0):
            maps = [(step, sorted(prints.steps[step].map.items())) for step in sampled]
            fingerprint["the next step"] = digest(maps)
        words = {*words, *re.findall(r"\w+", str(spec.code.streaming or ""))}
        self._cache = CachePlanner(
            self._context,
            cache,
            fingerprint | environment(spec, words, self._context.folder),
            self._split_size,
            first.reducers if first.shuffles else 0,
            lambda size, maps: default_reducers(graph, 0, size, maps),
        )

    def cut_inputs(self) -> list[StepPlan]:
        """Stores the shards, and returns the steps with what is now known of their inputs."""
        graph = self._graph
        for action in graph.actions:
            if action.kind == "map" and graph.edge(action).step is None:
                graph.steps[action.step] = self._with_inputs(action)
        return graph.steps

    def _with_inputs(self, action: Action) -> StepPlan:
        context, graph, shape = self._context, self._graph, self._graph.steps[action.step]
        step = self._steps[action.step] if self._steps else None
        cache = self._cache if action.step == 0 else None
        positions = [
            position
            for position, given in enumerate(self._spec.inputs)
            if not step or step.reads_input(step.origins[action.edge], given.name)
        ]
        inputs = self._plan_inputs([self._source(step, each) for each in positions], cache)
        shards, reducers, boundaries = inputs.shards, 0, None
        if shape.shuffles and len(shape.edges) == 1:
            # Later steps would see another order if the cache kept an earlier job's number.
            wanted = cache.reducers if cache and len(graph.steps) == 1 else shape.reducers
            reducers = wanted or default_reducers(
                self._graph, action.step, inputs.size, len(shards)
            )
            sizing.check_partitions(len(shards), reducers)
            shape = replace(shape, reducers=reducers)
        if step and shape.total_order and reducers > 1:
            boundaries = input_boundaries(context, step, reducers, inputs)
        if cache:
            ordering = (
                boundaries,
                [
                    graph.steps[later].reducers
                    or default_reducers(graph, later, inputs.size, len(shards))
                    for later in graph.sampled_after(0)
                ],
            )
            shards, self.reused, self.reuse = cache.number(inputs, reducers, ordering)
        write_shards(context.workdir, action, Shards(shards, boundaries))
        edges = list(shape.edges)
        edges[action.edge] = replace(
            edges[action.edge], inputs=positions, sources=inputs.sources, size=inputs.size
        )
        return replace(shape, edges=edges)

    def _plan_inputs(self, sources: list[Source], cache: CachePlanner | None) -> InputPlan:
        context = self._context

        def split_size(total: int) -> int:
            default = sizing.cached_split_size if cache else sizing.default_split_size
            return self._split_size or default(total, context.assignment.parallelism)

        if (inputs := self._listed.get(key := digest(sources))) is None:
            stretches = cache.stretches if cache else None
            inputs = plan_inputs(context.store, sources, split_size, MAX_TASKS, stretches)
            preflight.check_files_read(context, self._spec, inputs, self._outputs)
            self._listed[key] = inputs
            self.left_out += [name for name in inputs.left_out if name not in self.left_out]
        return inputs

    def _source(self, step: Step | None, position: int) -> Source:
        context, given = self._context, self._spec.inputs[position]
        forced_format = ("file" if step.read else None) if step else "bytelines"
        fields: dict[str, Any] = asdict(given) | {"format": forced_format or given.format}
        if listing := fields.pop("paths_from"):
            fields |= {"path": listing, "is_list": True}
        if (text := fields.pop("text")) is not None:
            fields["path"] = context.scratch.inline_input(context.uid, position)
            fields |= {
                "alias": given.alias or given.name or f"inputs[{position}]",
                "encoding": "utf-8",
            }
            if not context.store.stat(fields["path"]):  # another step's shards pin its version
                context.store.put(fields["path"], text.encode())
        return _for_its_mapper(step, Source(**fields)) if step else Source(**fields)


def for_new_code(
    planned: Sequence[StepPlan], shapes: Sequence[StepPlan], steps: Sequence[Step]
) -> list[StepPlan] | None:
    """The shapes of mended code, with the planned inputs. None if it needs other shards."""
    if not steps:
        return list(planned)
    mended = []
    for old, new, step in zip(planned, shapes, steps, strict=True):
        if any((s.format == "file") != bool(step.read) for edge in old.edges for s in edge.sources):
            return None
        edges = [
            replace(was, kind=now.kind, sources=[_for_its_mapper(step, s) for s in was.sources])
            for was, now in zip(old.edges, new.edges, strict=True)
        ]
        mended.append(replace(new, edges=edges, reducers=old.reducers))
    return mended


def _for_its_mapper(step: Step, source: Source) -> Source:
    takes_tables = not step.read and isinstance(step.mapper_for(source.name), Tables)
    return replace(source, as_tables=takes_tables)
