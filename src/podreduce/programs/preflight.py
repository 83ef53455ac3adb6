"""The mistakes that a plan can find before any task runs."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from itertools import product

from podreduce.errors import JobError
from podreduce.formats.parquet.reader import schema_of
from podreduce.inputs.listing import would_read
from podreduce.inputs.shards import InputPlan
from podreduce.model.step import Step
from podreduce.outputs.folder import Contents, require_free, whole_parts
from podreduce.outputs.reading import open_part
from podreduce.outputs.success import SUCCESS
from podreduce.spec.task_spec import OutputSpec, TaskSpec
from podreduce.store import NotFound
from podreduce.worker.context import Context


def check_no_overlap(spec: TaskSpec) -> None:
    for given, output in product(spec.inputs, spec.outputs.values()):
        if given.path and would_read(given.path, output.path):
            raise JobError(
                "OutputOverlapsInput",
                f"The output {output.path} overlaps the input {given.path}. Choose an "
                "output folder apart from every input.",
            )
    for given in spec.inputs:
        if spec.cache and given.path and would_read(given.path, f"{spec.cache.path}/v1/results"):
            raise JobError(
                "InvalidSpec", f"The input {given.path} takes in the cache {spec.cache.path}."
            )


def check_output(context: Context, output: OutputSpec) -> Contents:
    contents = require_free(
        context.store, output.path, bool(output.overwrite or output.overwrite_partitions)
    )
    if output.overwrite_partitions:
        whole_parts(contents, output.partition_by, output.format)
    _check_writable(context, output.path)
    return contents


def kept_schemas(context: Context, spec: TaskSpec, found: dict[str, Contents]) -> dict[str, bytes]:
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


def check_scratch(context: Context) -> None:
    try:
        context.store.put(context.scratch.probe, b"")
    except JobError as error:
        raise JobError(
            "StorageError",
            f"Cannot write working data in {posixpath.dirname(context.scratch.folder)}: {error}. "
            "Choose another place for it with --scratch (storage.scratch).",
        ) from None


def check_steps(steps: Sequence[Step], spec: TaskSpec) -> None:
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


def check_reads_no_scratch(context: Context, inputs: InputPlan) -> None:
    root = posixpath.dirname(context.scratch.folder)
    for shard in inputs.shards:
        path = inputs.sources[shard.input].path
        if not path.startswith(f"{root}/") and any(
            piece.url.startswith(f"{root}/") for piece in shard.pieces
        ):
            raise JobError("InvalidSpec", f"The input {path} takes in the scratch folder {root}.")


def check_lists(spec: TaskSpec, inputs: InputPlan) -> None:
    folders = tuple(f"{output.path}/" for output in spec.outputs.values())
    listed = (shard for shard in inputs.shards if inputs.sources[shard.input].is_list)
    for piece in (piece for shard in listed for piece in shard.pieces):
        if piece.url.startswith(folders):
            raise JobError(
                "OutputOverlapsInput", f"The input {piece.shown} is in an output folder."
            )
