"""A reduce task: merge each of its partitions from every map's output, and reduce each key."""

import time
from collections.abc import Iterator
from functools import partial

from podreduce.cache.slots import read_slot
from podreduce.common.concurrency import overlapped
from podreduce.job.runtime import task_scope
from podreduce.job.step import Pair
from podreduce.shuffle import DamagedRun, Merger, Run
from podreduce.spec.protocol import Report
from podreduce.workdir.manifest import Manifest, ShuffleFile, read_entry
from podreduce.workdir.partitions import ranges_in, read_offsets
from podreduce.worker.context import Context
from podreduce.worker.functions.choice import Program
from podreduce.worker.records.runner import TaskRunner
from podreduce.worker.tasks.garbage import begin_work
from podreduce.worker.tasks.hot_keys import warn_of_a_hot_key

_Range = tuple[ShuffleFile, int, int]  # with a start and an end


def run(context: Context) -> Report:
    manifest = begin_work(context)
    slot, (action,) = read_slot(context.workdir, manifest), manifest.stage.heads

    def pairs_of(program: Program) -> Iterator[Pair]:
        for partition in manifest.stage.partitions_of(slot.position):
            yield from _reduced(context, manifest, program, partition)

    with task_scope(manifest.plan.params):
        flow = TaskRunner(context, manifest, action, slot)
        return flow.run(partial(flow.reduce, action, pairs_of))


def _reduced(
    context: Context, manifest: Manifest, program: Program, partition: int
) -> Iterator[Pair]:
    began, ranges = time.monotonic(), _ranges(context, manifest, partition)
    briefing = manifest.briefing
    runs = [
        Run(end - start, partial(context.store.stream, briefing.url_of(file), start, end))
        for file, start, end in ranges
    ]
    merger = Merger(
        runs,
        memory=context.buffer_bytes(),
        spill_dir=str(context.spill_folder),
        progress=context.progress,
        sorted_values=program.sorts_values,
    )
    try:
        yield from program.reduce(merger, partition)
    except DamagedRun as damage:
        raise briefing.lost(ranges[damage.index][0]) from None
    context.count("input_bytes", sum(run.size for run in runs))
    context.count("input_records", merger.pairs_in)
    context.count("input_keys", merger.keys)
    context.count("spills", merger.spills)
    seconds = time.monotonic() - began
    warn_of_a_hot_key(context.counters, merger, seconds, context.assignment, manifest)


def _ranges(context: Context, manifest: Manifest, partition: int) -> list[_Range]:
    stage, briefing = manifest.stage, manifest.briefing
    files, reducers = briefing.files, stage.reducers[stage.step]
    if merge := stage.merge:
        band = merge.band_of(partition, reducers)
        files = files[band :: merge.bands]

    def from_footer(file: ShuffleFile) -> _Range:
        wanted = range(partition, partition + 1)
        try:
            start, end = read_offsets(
                context.store, briefing.url_of(file), file.size, reducers, wanted
            )
        except DamagedRun:
            raise briefing.lost(file) from None
        return file, start, end

    if not briefing.has_entries:
        return list(overlapped(from_footer, files))
    entry = read_entry(context.workdir, manifest, partition)
    return [(files[number], start, end) for number, start, end in ranges_in(entry)]
