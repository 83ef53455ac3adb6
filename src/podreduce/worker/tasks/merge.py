"""A merge task: read one band of partitions from consecutive maps, and write it as one object."""

from functools import partial

from podreduce.common.concurrency import overlapped
from podreduce.shuffle import DamagedRun, Run
from podreduce.spec.protocol import Report
from podreduce.workdir.counters import Counters, FunctionCounters
from podreduce.workdir.manifest import FileGroup, MergeInput, from_entry, read_entry
from podreduce.workdir.plan import Action
from podreduce.workdir.receipts import Receipt
from podreduce.worker.context import TaskContext
from podreduce.worker.records.task import begin_task
from podreduce.worker.records.writer import TaskWriter


def run(context: TaskContext) -> Report:
    workdir = context.workdir
    task = begin_task(workdir)
    manifest, stage, shuffle = task.manifest, task.manifest.stage, task.manifest.input
    assert stage.merge and isinstance(shuffle, MergeInput)
    reducers = stage.reducers[stage.step]
    group, band = divmod(task.position, stage.merge.bands)
    partitions = stage.merge.partitions(band, reducers)
    files = from_entry(read_entry(workdir, manifest, group), FileGroup).files
    offsets_in = partial(shuffle.offsets_in, workdir.store, held=range(reducers), wanted=partitions)
    offsets = list(overlapped(offsets_in, files))
    bands = [
        Run(at[-1] - at[0], partial(workdir.store.stream, shuffle.url_of(file), at[0], at[-1]))
        for file, at in zip(files, offsets, strict=True)
    ]
    counters = FunctionCounters(Counters(), workdir.assignment.function)
    writer = TaskWriter(context, task, (), Action(stage.step), counters.task)
    try:
        counters.add("output_bytes", writer.write_merged(bands, offsets))
    except DamagedRun as damage:
        raise shuffle.lost(files[damage.index]) from None
    counters.add("input_bytes", sum(each.size for each in bands))
    return writer.issue_receipt(Receipt(counters=counters.task))
