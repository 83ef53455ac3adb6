"""The mistakes that a plan can find before any task runs."""

import posixpath
from collections.abc import Iterable, Sequence
from contextlib import suppress

from podreduce.errors import JobError
from podreduce.inputs.listing import is_hidden_input, would_read
from podreduce.inputs.shards import InputPlan
from podreduce.model.step import Step
from podreduce.outputs.folder import Contents, require_free
from podreduce.outputs.places import (
    Area,
    named_folders,
    require_apart,
    require_no_overlap,
    require_unread,
)
from podreduce.outputs.success import SUCCESS
from podreduce.outputs.tables import likely_columns
from podreduce.spec.task_spec import TaskSpec
from podreduce.store import NotFound, temporary_stamp
from podreduce.urls import shown_url
from podreduce.worker.context import Context


def check_no_overlap(context: Context, spec: TaskSpec) -> None:
    require_no_overlap((given.path for given in spec.inputs), spec.outputs.values())
    root = posixpath.dirname(context.scratch.folder)
    is_listed = not any(is_hidden_input(name, True) for name in root.split("/"))
    for given in spec.inputs:
        is_outside = given.path and not given.path.startswith(f"{root}/")  # uploads are inside
        if given.path and is_outside and is_listed and would_read(given.path, root):
            raise JobError(
                "InvalidSpec",
                f"The input {shown_url(given.path)} takes in the scratch folder {root}.",
            )
        if spec.cache and given.path and would_read(given.path, f"{spec.cache.path}/v1/results"):
            raise JobError(
                "InvalidSpec", f"The input {given.path} takes in the cache {spec.cache.path}."
            )


def check_outputs(context: Context, spec: TaskSpec) -> dict[str, Contents]:
    """The named ones come first, because the advice for the main one would apply to them too."""
    found = {}
    require_apart(named_folders(spec.outputs))
    for name in sorted(spec.outputs, reverse=True):
        output = spec.outputs[name]
        if hidden := [column for column in output.partition_by if column.startswith("_")]:
            raise JobError(
                "InvalidSpec",
                f"The output cannot be partitioned by {hidden[0]!r}: pyarrow and pandas pass over "
                "folders whose name starts with _, and would find no rows. Rename the column.",
            )
        found[name] = require_free(context.store, spec.outputs, name)
        _check_writable(context, output.path)
    # Only now do the folders exist, so that the disk can tell whether two names are one.
    folders = named_folders(spec.outputs)
    require_apart(folders | {"the working data": context.scratch.folder})
    if spec.cache:
        require_apart(folders | {"the cache": spec.cache.path})
    return found


def table_schemas(context: Context, spec: TaskSpec, found: dict[str, Contents]) -> dict[str, bytes]:
    """Tasks that start from their table's columns seldom have to run again to agree with it."""
    return {
        name: schema
        for name, output in spec.outputs.items()
        if output.overwrite_partitions and output.format == "parquet"
        if (schema := likely_columns(context.store, found[name], output.partition_by))
    }


def _check_writable(context: Context, folder: str) -> None:
    """Finds out now, and not after every map has run, whether the output can be written."""
    try:
        upload = context.store.begin_upload(f"{folder}/{SUCCESS}", temporary_stamp())
        with suppress(JobError):  # `check_scratch` says what is wrong there
            context.workdir.record_upload(upload.pending)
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
    for step in steps:
        step.check_signatures()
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


def check_files_read(
    context: Context, spec: TaskSpec, inputs: InputPlan, outputs: Iterable[Contents]
) -> None:
    """Only the files themselves show where a link, a list or a glob really leads."""
    root = posixpath.dirname(context.scratch.folder)
    files = {p.url: inputs.sources[shard.input] for shard in inputs.shards for p in shard.pieces}
    for output in outputs:
        require_unread(Area(output.folder, output.inner_folders), files)
    others = {"scratch folder": root} | ({"cache": spec.cache.path} if spec.cache else {})
    for name, folder in others.items():
        for url in filter(Area(folder).holds_file, files):
            if not (path := files[url].path).startswith(f"{root}/"):  # as uploaded inputs do
                raise JobError(
                    "InvalidSpec", f"The input {shown_url(path)} takes in the {name} {folder}."
                )
