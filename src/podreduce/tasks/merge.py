"""A merge task: read one band of partitions from consecutive maps, and write it as one object."""

from functools import partial
from itertools import accumulate

from podreduce.concurrency import overlapped
from podreduce.errors import OutputLost
from podreduce.shuffle import DamagedRun, Run, merge_bands
from podreduce.spec.names import task_name
from podreduce.spec.protocol import Report
from podreduce.workdir import receipts
from podreduce.workdir.layout import output_name
from podreduce.workdir.manifest import from_entry, read_entry, read_manifest
from podreduce.workdir.partitions import MapOutput, MergeGroup, read_offsets
from podreduce.workdir.receipts import Receipt
from podreduce.worker.context import Context


def run(context: Context) -> Report:
    workdir, assignment = context.workdir, context.assignment
    manifest = read_manifest(workdir)
    assert manifest.merge
    step = manifest.plan.steps[assignment.step]
    group, band = divmod(assignment.index, manifest.merge.bands)
    partitions = manifest.merge.partitions(band, step.reducers)
    outputs = from_entry(read_entry(workdir, manifest, group), MergeGroup).outputs
    url_of = partial(context.scratch.output, manifest.sealed)

    def offsets_in(output: MapOutput) -> list[int]:
        if output.sizes:
            return list(accumulate(output.sizes, initial=0))[partitions.start : partitions.stop + 1]
        try:
            return read_offsets(
                context.store, url_of(output.name), output.size, step.reducers, partitions
            )
        except DamagedRun:
            raise _lost(assignment.step, output) from None

    offsets = list(overlapped(offsets_in, outputs))
    bands = [
        Run(at[-1] - at[0], partial(context.store.stream, url_of(output.name), at[0], at[-1]))
        for output, at in zip(outputs, offsets, strict=True)
    ]
    name = output_name(context.uid, manifest.tasks)
    try:
        with workdir.create(context.scratch.output(workdir.manifest_uid, name)) as out:
            sizes = merge_bands(
                bands,
                offsets,
                out,
                memory=context.buffer_bytes(),
                spill_dir=str(context.spill_folder),
                progress=context.progress,
                sorted_values=step.sorts_values,
            )
    except DamagedRun as damage:
        raise _lost(assignment.step, outputs[damage.index]) from None
    context.count("input_bytes", sum(each.size for each in bands))
    context.count("output_bytes", out.size)
    context.count_requests()
    return receipts.issue(
        workdir, Receipt(uid=context.uid, tally=context.tally, output=name, sizes=sizes)
    )


def _lost(step: int, output: MapOutput) -> OutputLost:
    maker = task_name("map", step, output.task)
    return OutputLost(f"The output of {maker} is missing or damaged", [output.task])
