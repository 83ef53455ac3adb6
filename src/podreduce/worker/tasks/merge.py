"""A merge task: read one band of partitions from consecutive maps, and write it as one object."""

from functools import partial
from itertools import accumulate

from podreduce.cache.slots import read_slot
from podreduce.common.concurrency import overlapped
from podreduce.shuffle import DamagedRun, Run, merge_bands
from podreduce.spec.protocol import Report
from podreduce.workdir.manifest import MergeGroup, ShuffleFile, from_entry, read_entry
from podreduce.workdir.partitions import read_offsets
from podreduce.workdir.plan import Action
from podreduce.workdir.receipts import Receipt
from podreduce.worker.context import Context
from podreduce.worker.records.writer import Results
from podreduce.worker.tasks.garbage import begin_work


def run(context: Context) -> Report:
    workdir, manifest = context.workdir, begin_work(context)
    stage, briefing = manifest.stage, manifest.briefing
    assert stage.merge
    reducers = stage.reducers[stage.step]
    slot = read_slot(workdir, manifest)
    group, band = divmod(slot.position, stage.merge.bands)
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
    merge = partial(
        merge_bands,
        bands,
        offsets,
        memory=context.buffer_bytes(),
        spill_dir=str(context.spill_folder),
        progress=context.progress,
        sorted_values=manifest.plan.steps[stage.step].sorts_values,
    )
    results = Results(context, manifest, (), Action(stage.step), slot)
    try:
        context.count("output_bytes", results.write_merged(merge))
    except DamagedRun as damage:
        raise briefing.lost(files[damage.index]) from None
    context.count("input_bytes", sum(each.size for each in bands))
    return results.issue_receipt(Receipt(counters=context.counters))
