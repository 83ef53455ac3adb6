"""The mistakes that a plan can find before any task runs."""

import posixpath
from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from podreduce.common.urls import shown_url
from podreduce.errors import JobError
from podreduce.io.inputs.listing import is_hidden_input, would_read
from podreduce.io.inputs.shards import InputPlan
from podreduce.io.outputs.folder import Contents, contents_of, require_free
from podreduce.io.outputs.path_checks import (
    Area,
    named_folders,
    require_apart,
    require_no_overlap,
    require_unread,
)
from podreduce.io.outputs.tables import likely_columns
from podreduce.job.graph import check_functions, check_inputs, read_inputs
from podreduce.job.step import Step
from podreduce.job.streaming import Streaming
from podreduce.spec.names import SUCCESS
from podreduce.spec.task_spec import OutputSpec, TaskSpec
from podreduce.storage import NotFound, temporary_stamp
from podreduce.workdir.access import Workdir
from podreduce.workdir.commits import stored_intents


def check_no_overlap(workdir: Workdir, spec: TaskSpec) -> None:
    require_no_overlap((given.path for given in spec.inputs), spec.outputs.values())
    root = posixpath.dirname(workdir.scratch.folder)
    is_listed = not any(is_hidden_input(name, True) for name in root.split("/"))
    for given in spec.inputs:
        is_outside = given.path and not given.path.startswith(f"{root}/")  # uploads are inside
        if given.path and is_outside and is_listed and would_read(given.path, root):
            raise JobError(
                "InvalidSpec",
                f"The input {shown_url(given.path)} takes in the scratch folder {root}.",
            )
        if spec.cache and given.path and would_read(given.path, f"{spec.cache.path}/v2/results"):
            raise JobError(
                "InvalidSpec", f"The input {given.path} takes in the cache {spec.cache.path}."
            )


def check_outputs(workdir: Workdir, spec: TaskSpec) -> dict[str, Contents]:
    """The named ones come first, because the advice for the main one would apply to them too."""
    found = {}
    require_apart(named_folders(spec.outputs))
    has_begun_to_commit = bool(workdir.assignment.code and stored_intents(workdir))
    for name in sorted(spec.outputs, reverse=True):
        output = spec.outputs[name]
        if hidden := [column for column in output.partition_by if column.startswith("_")]:
            raise JobError(
                "InvalidSpec",
                f"The output cannot be partitioned by {hidden[0]!r}: pyarrow and pandas ignore "
                "folders whose name starts with _, and would find no rows. Rename the column.",
            )
        if output.overwrite_partitions and spec.code.until:
            raise JobError(
                "InvalidSpec",
                "With --until (code.until), --overwrite-partitions (overwritePartitions) would "
                f"put one step's pairs into the table {output.path}. Choose another output.",
            )
        if output.overwrite_partitions and any(given.limit for given in spec.inputs):
            raise JobError(
                "InvalidSpec",
                "With --limit (inputs[].limit), --overwrite-partitions (overwritePartitions) would "
                f"replace whole partitions of {output.path} by a sample. Leave one of them out.",
            )
        found[name] = (
            contents_of(workdir.store, output.path)
            if has_begun_to_commit
            else require_free(workdir.store, spec.outputs, name)
        )
        _check_writable(workdir, output.path)
    # Only now do the folders exist, so that the disk can tell whether two names are one.
    folders = named_folders(spec.outputs)
    require_apart(folders | {"the working data": workdir.scratch.folder})
    if spec.cache:
        require_apart(folders | {"the cache": spec.cache.path})
    return found


def table_schemas(workdir: Workdir, spec: TaskSpec, found: dict[str, Contents]) -> dict[str, bytes]:
    """Tasks that start from their table's columns seldom have to run again to agree with it."""
    return {
        name: schema
        for name, output in spec.outputs.items()
        if output.overwrite_partitions and output.format == "parquet"
        if (schema := likely_columns(workdir.store, found[name], output.partition_by))
    }


def _check_writable(workdir: Workdir, folder: str) -> None:
    """Finds out now, and not after every map has run, whether the output can be written."""
    try:
        upload = workdir.store.begin_upload(f"{folder}/{SUCCESS}", temporary_stamp())
        with suppress(JobError):  # `check_scratch` says what is wrong there
            workdir.record_upload(upload.pending)
        workdir.store.abort(upload.finish())
    except (JobError, NotFound) as error:
        raise JobError("StorageError", f"Cannot write to the output {folder}: {error}") from None


def check_scratch(workdir: Workdir) -> None:
    try:
        workdir.store.put(workdir.scratch.probe, b"")
    except JobError as error:
        raise JobError(
            "StorageError",
            f"Cannot write working data in {posixpath.dirname(workdir.scratch.folder)}: {error}. "
            "Choose another place for it with --scratch (storage.scratch).",
        ) from None


def check_steps(steps: Sequence[Step], spec: TaskSpec) -> None:
    check_functions(steps)
    names = [given.name for given in spec.inputs]
    check_inputs(steps, read_inputs(steps, names) if spec.code.until else names)
    for step in steps:
        _check_own_reader(step, spec)
        for name in step.outputs:
            _check_output(step, name, spec)
    filled = {name for step in steps for name in step.outputs}
    for name in (n for n, each in spec.outputs.items() if each.rows_per_file and n not in filled):
        raise JobError(
            "InvalidSpec",
            f"The output {name} has rowsPerFile, but what mr.emit writes has no order across "
            f"tasks. Fill it with job.also({name}=...).",
        )
    if spec.reducers == 0 and any(step.shuffles and not step.reducers for step in steps):
        raise JobError("InvalidSpec", "reducers is 0, but the job is not map-only.")


def _check_own_reader(step: Step, spec: TaskSpec) -> None:
    for given in spec.inputs if step.read else ():
        if given.format and any(step.reads_input(each, given.name) for each in step.origins):
            raise JobError(
                "InvalidSpec", "The job reads its files itself (read=), so give no format."
            )


def _check_output(step: Step, name: str, spec: TaskSpec) -> None:
    if name not in spec.outputs:
        raise JobError(
            "InvalidSpec",
            f"The job has also({name}=...), but no output of that name. Add --named-output {name} "
            "PATH (namedOutputs).",
        )
    if step.schema is not None and (format := spec.outputs[name].format) != "parquet":
        flag = f"Set namedOutputs.{name}.format" if name else "Add --output-format parquet"
        raise JobError(
            "InvalidSpec",
            f"The job has a schema, but its output format is {format}. {flag}"
            + (" to parquet." if name else " (output.format)."),
        )


def outputs_for(steps: Sequence[Step], spec: TaskSpec) -> dict[str, OutputSpec]:
    """With the formats that the code decides. `pairs` passes `write` by, as a preview must."""
    if isinstance(steps[0].map, Streaming):
        return {"": replace(spec.output, format="bytelines")}
    outputs = spec.outputs
    for step, name in ((each, name) for each in steps if each.write for name in each.outputs):
        output = outputs[name]
        if output.format == "pairs" and not output.inherits_format:
            continue
        if not (output.format == "text" or output.inherits_format):
            problem = f"give no output format, not {output.format}"
        elif output.max_file_size or output.partition_by:
            problem = "give neither maxFileSize nor partitionBy; rowsPerFile sets their size"
        else:
            outputs[name] = replace(output, format="custom", suffix=step.suffix)
            continue
        raise JobError("InvalidSpec", f"The job writes its files itself (write=), so {problem}.")
    return outputs


def check_files_read(
    workdir: Workdir, spec: TaskSpec, inputs: InputPlan, outputs: Iterable[Contents]
) -> None:
    """Only the files themselves show where a link, a list or a glob really leads."""
    root = posixpath.dirname(workdir.scratch.folder)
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
