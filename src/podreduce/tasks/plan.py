"""The plan task: find every mistake that can be found now, and cut the input into shards."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from podreduce.errors import JobError
from podreduce.formats.parquet.reader import schema_of
from podreduce.formats.records import Source
from podreduce.inputs import sizing
from podreduce.inputs.listing import would_read
from podreduce.inputs.shards import InputPlan
from podreduce.inputs.splitting import plan_inputs
from podreduce.model.context import task_scope
from podreduce.model.mappers import Tables
from podreduce.model.step import Step
from podreduce.outputs.folder import Contents, require_free, whole_parts
from podreduce.outputs.reading import open_part
from podreduce.outputs.success import SUCCESS
from podreduce.programs import code
from podreduce.programs.boundaries import input_boundaries
from podreduce.programs.choice import load_python_steps
from podreduce.shuffle import COMPILED
from podreduce.spec.entry_point import EntryPoint
from podreduce.spec.limits import MAX_TASKS
from podreduce.spec.protocol import WORKER_VERSION, Report
from podreduce.spec.quantity import to_bytes
from podreduce.spec.task_spec import InputSpec, OutputSpec, TaskSpec
from podreduce.store import NotFound
from podreduce.workdir.manifest import Plan, StepPlan, as_entry, write_manifest
from podreduce.workdir.tally import Tally
from podreduce.worker.context import Context

_NOT_COMPILED = (
    "The shuffle runs in pure Python, which is several times slower. Install podreduce where "
    "there is a C compiler to get the compiled one."
)

_Planned = tuple[InputPlan, list[StepPlan], list[bytes] | None]  # the last: boundaries


def run(context: Context) -> Report:
    spec = msgspec.json.decode(context.spec_json, type=TaskSpec)
    _check_no_overlap(spec)
    found = {name: _check_output(context, output) for name, output in spec.outputs.items()}
    _check_scratch(context)
    entry = code.assemble(context, spec.code)
    code.freeze(context)
    code.activate(context)
    with task_scope(spec.params):
        inputs, shapes, boundaries = (
            _plan_python(context, spec, entry) if entry else _plan_streaming(context, spec)
        )

    plan = Plan(
        uid=context.uid,
        entry=entry,
        streaming=spec.code.streaming,
        params=spec.params,
        sources=inputs.sources,
        steps=shapes,
        output=spec.output if entry else replace(spec.output, format="bytelines"),
        replaces=found[""].uid,
        named_outputs=spec.named_outputs,
        named_replace={name: found[name].uid for name in spec.named_outputs},
        schemas=_kept_schemas(context, spec, found),
    )
    tally = Tally(warnings=[] if COMPILED else [_NOT_COMPILED])
    write_manifest(
        context.workdir, plan, tally, map(as_entry, inputs.shards), boundaries=boundaries
    )
    shards = Counter(shard.input for shard in inputs.shards)
    return Report(
        warning=tally.latest_warning,
        worker_version=WORKER_VERSION,
        steps=[(shape.maps, shape.reducers) for shape in shapes],
        input_shards=[shards[position] for position in range(len(inputs.sources))],
    )


def _plan_python(context: Context, spec: TaskSpec, entry: EntryPoint) -> _Planned:
    steps = load_python_steps(context, entry)
    _check_steps(steps, spec)
    inputs = _plan_inputs(context, spec, "file" if steps[0].read else None, steps[0])
    shapes, maps = [], len(inputs.shards)
    for step in steps:
        wanted = (step.reducers or spec.reducers) if step.shuffles else 0
        shapes.append(_shape(maps, wanted, inputs.size, step.total_order))
        maps = shapes[-1].reducers or maps
    return inputs, shapes, input_boundaries(context, steps[0], shapes[0], inputs)


def _plan_streaming(context: Context, spec: TaskSpec) -> _Planned:
    from podreduce.programs.streaming.checks import checked_reducers

    wanted = checked_reducers(spec, context.code_folder)
    inputs = _plan_inputs(context, spec, "bytelines")
    return inputs, [_shape(len(inputs.shards), wanted, inputs.size)], None


def _shape(maps: int, wanted: int | None, size: int, total_order: bool = False) -> StepPlan:
    reducers = sizing.default_reducers(size, maps) if wanted is None else wanted
    sizing.check_partitions(maps, reducers)
    return StepPlan(maps, reducers, total_order and reducers > 1)


def _check_no_overlap(spec: TaskSpec) -> None:
    for given, output in product(spec.inputs, spec.outputs.values()):
        if given.path and would_read(given.path, output.path):
            raise JobError(
                "OutputOverlapsInput",
                f"The output {output.path} overlaps the input {given.path}. Choose an "
                "output folder apart from every input.",
            )


def _check_output(context: Context, output: OutputSpec) -> Contents:
    contents = require_free(
        context.store, output.path, bool(output.overwrite or output.overwrite_partitions)
    )
    if output.overwrite_partitions:
        whole_parts(contents, output.partition_by, output.format)
    _check_writable(context, output.path)
    return contents


def _kept_schemas(context: Context, spec: TaskSpec, found: dict[str, Contents]) -> dict[str, bytes]:
    """New partitions start from the schema of those that are kept, so that readers find one."""
    schemas = {}
    for name, output in spec.outputs.items():
        if output.overwrite_partitions and output.format == "parquet":
            for part in whole_parts(found[name], output.partition_by, output.format)[-1:]:
                with suppress(JobError):  # another job may be replacing it just now
                    schemas[name] = schema_of(open_part(context.store, f"{output.path}/{part}"))
    return schemas


def _check_writable(context: Context, folder: str) -> None:
    """Finds out now, and not after every map has run, whether the output can be written."""
    try:
        upload = context.store.begin_upload(f"{folder}/{SUCCESS}", context.uid)
        context.store.abort(upload.finish())
    except (JobError, NotFound) as error:
        raise JobError("StorageError", f"Cannot write to the output {folder}: {error}") from None


def _check_scratch(context: Context) -> None:
    try:
        context.store.put(context.scratch.probe, b"")
    except JobError as error:
        raise JobError(
            "StorageError",
            f"Cannot write working data in {posixpath.dirname(context.scratch.folder)}: {error}. "
            "Choose another place for it with --scratch (storage.scratch).",
        ) from None


def _check_steps(steps: Sequence[Step], spec: TaskSpec) -> None:
    steps[0].check_inputs(given.name for given in spec.inputs)
    if steps[0].read and any(given.format for given in spec.inputs):
        raise JobError("InvalidSpec", "The job reads its files itself (read=), so give no format.")
    if steps[-1].schema is not None and spec.output.format != "parquet":
        raise JobError(
            "InvalidSpec",
            f"The job has a schema, but its output format is {spec.output.format}. Add "
            "--output-format parquet (output.format).",
        )
    if spec.reducers == 0 and any(step.shuffles and not step.reducers for step in steps):
        raise JobError("InvalidSpec", "reducers is 0, but the job is not map-only.")


def _plan_inputs(
    context: Context, spec: TaskSpec, forced_format: str | None, step: Step | None = None
) -> InputPlan:
    def split_size(total: int) -> int:
        if spec.split_size is not None:
            return to_bytes(spec.split_size)
        return sizing.default_split_size(total, context.assignment.parallelism)

    sources = [
        _source(context, position, given, forced_format)
        for position, given in enumerate(spec.inputs)
    ]
    if step and not step.read:
        sources = [
            replace(s, as_tables=isinstance(step.mapper_for(s.name), Tables)) for s in sources
        ]
    inputs = plan_inputs(context.store, sources, split_size, MAX_TASKS)
    _check_reads_no_scratch(context, inputs)
    _check_lists(spec, inputs)
    return inputs


def _source(context: Context, position: int, given: InputSpec, forced_format: str | None) -> Source:
    fields: dict[str, Any] = asdict(given) | {"format": forced_format or given.format}
    if listing := fields.pop("paths_from"):
        fields |= {"path": listing, "is_list": True}
    if (text := fields.pop("text")) is not None:
        fields["path"] = context.scratch.inline_input(context.uid, position)
        fields |= {"alias": given.alias or given.name or f"inputs[{position}]", "encoding": "utf-8"}
        context.store.put(fields["path"], text.encode())
    return Source(**fields)


def _check_reads_no_scratch(context: Context, inputs: InputPlan) -> None:
    root = posixpath.dirname(context.scratch.folder)
    for shard in inputs.shards:
        path = inputs.sources[shard.input].path
        if not path.startswith(f"{root}/") and any(
            piece.url.startswith(f"{root}/") for piece in shard.pieces
        ):
            raise JobError("InvalidSpec", f"The input {path} takes in the scratch folder {root}.")


def _check_lists(spec: TaskSpec, inputs: InputPlan) -> None:
    folders = tuple(f"{output.path}/" for output in spec.outputs.values())
    listed = (shard for shard in inputs.shards if inputs.sources[shard.input].is_list)
    for piece in (piece for shard in listed for piece in shard.pieces):
        if piece.url.startswith(folders):
            raise JobError(
                "OutputOverlapsInput", f"The input {piece.shown} is in an output folder."
            )
