"""A merge task: read one band of partitions from consecutive maps, and write it as one object."""

from functools import partial
from itertools import accumulate

from podreduce.concurrency import overlapped
from podreduce.shuffle import DamagedRun, Run, merge_bands
from podreduce.spec.protocol import Report
from podreduce.tasks.garbage import begin_work
from podreduce.workdir import receipts
from podreduce.workdir.layout import output_name
from podreduce.workdir.ledger import Size, merged_of
from podreduce.workdir.manifest import MergeGroup, ShuffleFile, from_entry, read_entry
from podreduce.workdir.partitions import read_offsets
from podreduce.workdir.receipts import Receipt
from podreduce.workdir.results import Stored
from podreduce.worker.context import Context


def run(context: Context) -> Report:
    workdir, manifest = context.workdir, begin_work(context)
    stage, briefing = manifest.stage, manifest.briefing
    assert stage.merge
    reducers = stage.reducers[stage.step]
    group, band = divmod(context.assignment.index, stage.merge.bands)
    partitions = stage.merge.partitions(band, reducers)
    files = from_entry(read_entry(workdir, manifest, group), MergeGroup).files

    def offsets_in(file: ShuffleFile) -> list[int]:
        if file.sizes:
            return list(accumulate(file.sizes, initial=0))[partitions.start : partitions.stop + 1]
        try:
            return read_offsets(
                context.store, briefing.url_of(file), file.size, reducers, partitions
            )
        except DamagedRun:
            raise briefing.lost(file) from None

    offsets = list(overlapped(offsets_in, files))
    bands = [
        Run(at[-1] - at[0], partial(context.store.stream, briefing.url_of(file), at[0], at[-1]))
        for file, at in zip(files, offsets, strict=True)
    ]
    result, name = merged_of(stage.step), output_name(context.uid, stage.tasks)
    try:
        with workdir.create(context.scratch.result_file(stage.uid, result, name)) as out:
            sizes = merge_bands(
                bands,
                offsets,
                out,
                memory=context.buffer_bytes(),
                spill_dir=str(context.spill_folder),
                progress=context.progress,
                sorted_values=manifest.plan.steps[stage.step].sorts_values,
            )
    except DamagedRun as damage:
        raise briefing.lost(files[damage.index]) from None
    context.count("input_bytes", sum(each.size for each in bands))
    context.count("output_bytes", out.size)
    context.count_requests()
    stored = Stored(name=name, size=Size(out.size), sizes=sizes)
    return receipts.issue(workdir, stage, Receipt(tally=context.tally, results={result: stored}))
