"""The plan task: find every mistake that can be found now, and cut the input into shards."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from podreduce.calling.choice import load_python_steps
from podreduce.errors import JobError
from podreduce.formats.records import Source
from podreduce.inputs import sizing
from podreduce.inputs.shards import InputPlan
from podreduce.inputs.splitting import plan_inputs, weight
from podreduce.messages import listed
from podreduce.model.context import task_scope
from podreduce.model.mappers import Tables
from podreduce.model.step import Step
from podreduce.planning import preflight
from podreduce.planning.boundaries import input_boundaries
from podreduce.programs import code
from podreduce.reuse.digests import Fingerprint, digest
from podreduce.reuse.environment import environment
from podreduce.reuse.fingerprints import ShippedCode
from podreduce.reuse.planning import CachePlanner, Numbered
from podreduce.reuse.revising import Verdict, judge
from podreduce.shuffle import COMPILED
from podreduce.spec.limits import MAX_TASKS
from podreduce.spec.protocol import WORKER_VERSION, Report
from podreduce.spec.quantity import to_bytes
from podreduce.spec.task_spec import InputSpec, TaskSpec
from podreduce.store.documents import save
from podreduce.workdir.manifest import (
    Plan,
    RevisedCode,
    StepPlan,
    as_entry,
    read_manifest,
    write_manifest,
)
from podreduce.workdir.tally import Tally
from podreduce.worker.context import Context

_NOT_COMPILED = (
    "The shuffle runs in pure Python, which is several times slower. Install podreduce where "
    "there is a C compiler to get the compiled one."
)


def run(context: Context) -> Report:
    spec = msgspec.json.decode(context.spec_json, type=TaskSpec)
    revising = context.assignment.revising
    with task_scope(spec.params):
        planner = _Planner(context, spec)
        if not (revising and revising.stages):
            return planner.plan_afresh()
        verdict = judge(context, revising, read_manifest(context.workdir).plan, planner.prints)
        if verdict.kept_stages:
            return planner.revise(verdict)
        report = planner.plan_afresh()
        return replace(report, reuse=f"{verdict.account} {report.reuse}".strip())


class _Planner:
    def __init__(self, context: Context, spec: TaskSpec) -> None:
        """Checks the job, freezes its code and loads it."""
        self._context, self._spec = context, spec
        preflight.check_no_overlap(context, spec)
        self._found = preflight.check_outputs(context, spec)
        preflight.check_scratch(context)
        self._entry, side_files = code.assemble(context, spec.code)
        code.freeze(context)
        self._shipped = ShippedCode(context, side_files)
        code.activate(context)
        self._steps: Sequence[Step] = ()
        self._wanted_reducers: list[int | None]  # for each step; None leaves it to us
        if streaming := spec.code.streaming:
            from podreduce.calling.streaming.checks import checked_reducers

            self._wanted_reducers = [checked_reducers(spec, context.code_folder)]
            self.prints = self._shipped.of_streaming(streaming)
        else:
            assert self._entry
            self._steps = steps = load_python_steps(context, self._entry)
            preflight.check_steps(steps, spec)
            self._wanted_reducers = [
                (s.reducers or spec.reducers) if s.shuffles else 0 for s in steps
            ]
            self.prints = self._shipped.of_python(self._entry, steps)
        save(context.store, context.scratch.fingerprints(context.uid), self.prints)

    def plan_afresh(self) -> Report:
        context, spec = self._context, self._spec
        cache = self._cache_planner()
        inputs = self._plan_inputs(cache)
        shapes = self._shapes(inputs, cache)
        boundaries = (
            input_boundaries(context, self._steps[0], shapes[0], inputs) if self._steps else None
        )
        tasks = (
            cache.number(inputs, shapes[0], boundaries) if cache else Numbered(inputs.shards, 0, "")
        )
        plan = Plan(
            uid=context.uid,
            entry=self._entry,
            streaming=spec.code.streaming,
            params=spec.params,
            sources=inputs.sources,
            steps=shapes,
            output=spec.output if self._entry else replace(spec.output, format="bytelines"),
            replaces=self._found[""].uid,
            named_outputs=spec.named_outputs,
            named_replace={name: self._found[name].uid for name in spec.named_outputs},
            schemas=preflight.table_schemas(context, spec, self._found),
            cache=spec.cache,
            notes=[*_left_out_note(inputs), *([tasks.account] if cache else [])],
            schemas_since=context.assignment.epoch,
        )
        tally = Tally(warnings=[] if COMPILED else [_NOT_COMPILED])
        if inputs.left_out:
            tally.built_in["plan.files_left_out"] = len(inputs.left_out)
        write_manifest(
            context.workdir, plan, tally, map(as_entry, tasks.shards), boundaries=boundaries
        )
        to_map = Counter(shard.input for shard in tasks.shards[tasks.reused :])
        return Report(
            warning=tally.latest_warning,
            worker_version=WORKER_VERSION,
            steps=[(shape.maps, shape.reducers) for shape in shapes],
            input_shards=[to_map[position] for position in range(len(inputs.sources))],
            largest_input=max(
                sum(weight(inputs.sources[s.input], p) for p in s.pieces) for s in inputs.shards
            ),
            reused=tasks.reused,
            reuse=tasks.account,
        )

    def revise(self, verdict: Verdict) -> Report:
        """The shards and the manifests stay. Tasks take only the code from this plan."""
        context, plan = self._context, verdict.plan
        if self._steps and bool(self._steps[0].read) != (plan.sources[0].format == "file"):
            raise JobError(
                "CodeError",
                "Adding or removing `read` changes the shards. Leave out --keep-finished.",
            )
        plan = replace(
            plan,
            uid=context.uid,
            entry=self._entry,
            streaming=self._spec.code.streaming,
            sources=list(map(self._for_its_mapper, plan.sources)),
            steps=[
                replace(shape, sorts_values=self._sorts_values(n))
                for n, shape in enumerate(plan.steps)
            ],
        )
        save(context.store, context.scratch.revision(context.uid), RevisedCode(plan=plan))
        return Report(
            worker_version=WORKER_VERSION,
            steps=[(shape.maps, shape.reducers) for shape in plan.steps],
            reuse=verdict.account,
            kept_stages=verdict.kept_stages,
        )

    def _cache_planner(self) -> CachePlanner | None:
        context, spec = self._context, self._spec
        if not spec.cache:
            return None
        first, *later = self.prints.steps
        is_map_only = self._wanted_reducers[0] == 0
        written = spec.outputs if is_map_only and not later else spec.named_outputs
        shapes = {
            n: (o.format, o.compression, o.partition_by, o.max_file_size)
            for n, o in written.items()
        }
        fingerprint: Fingerprint = {
            **first.map,
            "the output's shape": digest(is_map_only, sorted(shapes.items())),
        }
        if is_map_only and later and self._steps[1].total_order:  # the map tasks sample it
            fingerprint["the next step"] = digest(
                sorted(later[0].map.items()), self._wanted_reducers[1]
            )
        if is_map_only and later:  # the map tasks then find their pairs' type
            fingerprint["the next step's kind of map"] = digest(self._steps[1].takes_tables)
        words = self._shipped.words() | set(re.findall(r"\w+", str(spec.code.streaming or "")))
        fingerprint |= environment(spec, words, context.folder)
        split_size = None if spec.split_size is None else to_bytes(spec.split_size)
        return CachePlanner(context, spec.cache, fingerprint, split_size, self._wanted_reducers[0])

    def _plan_inputs(self, cache: CachePlanner | None) -> InputPlan:
        context, spec = self._context, self._spec

        def split_size(total: int) -> int:
            if spec.split_size is not None:
                return to_bytes(spec.split_size)
            default = sizing.cached_split_size if cache else sizing.default_split_size
            return default(total, context.assignment.parallelism)

        sources = [self._for_its_mapper(self._source(*each)) for each in enumerate(spec.inputs)]
        inputs = plan_inputs(
            context.store, sources, split_size, MAX_TASKS, cache.stretches if cache else None
        )
        preflight.check_files_read(context, spec, inputs, self._found.values())
        return inputs

    def _source(self, position: int, given: InputSpec) -> Source:
        context = self._context
        forced_format = ("file" if self._steps[0].read else None) if self._steps else "bytelines"
        fields: dict[str, Any] = asdict(given) | {"format": forced_format or given.format}
        if listing := fields.pop("paths_from"):
            fields |= {"path": listing, "is_list": True}
        if (text := fields.pop("text")) is not None:
            fields["path"] = context.scratch.inline_input(context.uid, position)
            fields |= {
                "alias": given.alias or given.name or f"inputs[{position}]",
                "encoding": "utf-8",
            }
            context.store.put(fields["path"], text.encode())
        return Source(**fields)

    def _for_its_mapper(self, source: Source) -> Source:
        if not self._steps or self._steps[0].read:
            return source
        return replace(source, as_tables=isinstance(self._steps[0].mapper_for(source.name), Tables))

    def _shapes(self, inputs: InputPlan, cache: CachePlanner | None) -> list[StepPlan]:
        shapes, maps = [], len(inputs.shards)
        for number, wanted in enumerate(self._wanted_reducers):
            wanted = cache.reducers if cache and not number else wanted
            reducers = sizing.default_reducers(inputs.size, maps) if wanted is None else wanted
            sizing.check_partitions(maps, reducers)
            total_order = bool(self._steps) and self._steps[number].total_order and reducers > 1
            shapes.append(StepPlan(maps, reducers, total_order, self._sorts_values(number)))
            maps = reducers or maps
        return shapes

    def _sorts_values(self, step: int) -> bool:
        return bool(self._steps and self._steps[step].sort_values_by)


def _left_out_note(inputs: InputPlan) -> list[str]:
    return [f"Left out as no data: {listed(inputs.left_out)}"] if inputs.left_out else []
