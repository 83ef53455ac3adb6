"""Reading a reduce task's input: one partition from the output of every map."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from podreduce.common.concurrency import overlapped
from podreduce.shuffle import DamagedRun, Merger, Run
from podreduce.workdir.access import Workdir
from podreduce.workdir.counters import FunctionCounters
from podreduce.workdir.manifest import (
    FileGroup,
    Manifest,
    ReduceInput,
    ShuffleFile,
    from_entry,
    read_entry,
)
from podreduce.workdir.partitions import ranges_in
from podreduce.workdir.plan import Action
from podreduce.workdir.stages import MergeShape
from podreduce.worker.context import TaskContext
from podreduce.worker.records.hot_keys import warn_of_a_hot_key
from podreduce.worker.records.position import RecordPosition

_Range = tuple[ShuffleFile, int, int]  # with a start and an end


@contextmanager
def read_partition(
    context: TaskContext,
    manifest: Manifest,
    partition: int,
    counters: FunctionCounters,
    position: RecordPosition,
) -> Iterator[Merger]:
    """Use up the merger inside it. Damage is reported as a loss of the map that wrote the file."""
    workdir, shuffle, began = context.workdir, manifest.input, time.monotonic()
    assert isinstance(shuffle, ReduceInput)
    ranges = _ranges(workdir, manifest, shuffle, partition)
    runs = [
        Run(end - start, partial(workdir.store.stream, shuffle.url_of(file), start, end))
        for file, start, end in ranges
    ]
    merger = Merger(
        runs,
        memory=context.sort_bytes,
        spill_dir=str(workdir.local.spills),
        progress=workdir.progress,
        sorted_values=manifest.plan.steps[manifest.stage.step].sorts_values,
    )
    size = sum(run.size for run in runs)
    position.open(1, lambda _: size * _pairs_per_byte(manifest), lambda: merger.pairs_in)
    try:
        yield merger
    except DamagedRun as damage:
        raise shuffle.lost(ranges[damage.index][0]) from None
    counters.add("input_bytes", size)
    counters.add("input_records", merger.pairs_in)
    counters.add("input_keys", merger.keys)
    counters.add("spills", merger.spills)
    warn_of_a_hot_key(counters.task, merger, time.monotonic() - began, workdir.assignment, manifest)


def _pairs_per_byte(manifest: Manifest) -> float:
    counts, function = (
        manifest.counters.built_in,
        manifest.graph.function(Action(manifest.stage.step, 0)),
    )
    return counts.get(f"{function}.shuffled_records", 0) / (
        counts.get(f"{function}.output_bytes") or 1
    )


def _ranges(
    workdir: Workdir, manifest: Manifest, shuffle: ReduceInput, partition: int
) -> list[_Range]:
    stage = manifest.stage
    shape, reducers = stage.merge or MergeShape(groups=1, bands=1), stage.reducers[stage.step]
    band = shape.band_of(partition, reducers)
    if files := shuffle.files[band :: shape.bands]:
        entry = read_entry(workdir, manifest, partition)
        return [(files[number], start, end) for number, start, end in ranges_in(entry)]
    held, wanted = shape.partitions(band, reducers), range(partition, partition + 1)

    def located(file: ShuffleFile) -> _Range:
        start, end = shuffle.offsets_in(workdir.store, file, held, wanted)
        return file, start, end

    files = from_entry(read_entry(workdir, manifest, band), FileGroup).files
    return list(overlapped(located, files))
