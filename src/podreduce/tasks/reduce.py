"""A reduce task: merge one partition of every map's output, and reduce each key."""

import time
from functools import partial

from podreduce.calling.choice import load_program
from podreduce.calling.skipping import Skipper
from podreduce.concurrency import overlapped
from podreduce.errors import OutputLost
from podreduce.model.context import emitting, task_scope
from podreduce.results.flow import Results
from podreduce.shuffle import DamagedRun, Merger, Run
from podreduce.spec.names import task_name
from podreduce.spec.protocol import Report
from podreduce.tasks.hot_keys import hot_key_warnings
from podreduce.workdir.manifest import Manifest, read_entry, read_manifest
from podreduce.workdir.partitions import ranges_in, read_offsets
from podreduce.worker.context import Context

_Range = tuple[int, int, int]  # an index into the manifest's outputs, a start and an end


def run(context: Context) -> Report:
    manifest = read_manifest(context.workdir)
    ranges = _ranges(context, manifest)
    runs = [
        Run(end - start, partial(context.store.stream, _url(context, manifest, output), start, end))
        for output, start, end in ranges
    ]
    with task_scope(manifest.plan.params):
        program = load_program(context, manifest, Skipper(context, manifest.tally))
        results = Results(context, manifest, context.assignment.index)
        began = time.monotonic()
        try:
            merger = Merger(
                runs,
                memory=context.buffer_bytes(),
                spill_dir=str(context.spill_folder),
                progress=context.progress,
                sorted_values=program.sorts_values,
            )
            with emitting(results.emit):
                results.write_pairs(program.reduce(merger), program)
        except DamagedRun as damage:
            raise _lost(context, manifest, ranges[damage.index][0]) from None
        context.count("input_bytes", sum(run.size for run in runs))
        context.count("input_records", merger.pairs_in)
        context.count("input_keys", merger.keys)
        context.count("spills", merger.spills)
        seconds = time.monotonic() - began
        context.tally.warnings += hot_key_warnings(merger, seconds, context.assignment, manifest)
        return results.issue_receipt()


def _ranges(context: Context, manifest: Manifest) -> list[_Range]:
    index, reducers = context.assignment.index, manifest.tasks

    def from_footer(output: int) -> _Range:
        url, size = _url(context, manifest, output), manifest.output_sizes[output]
        try:
            start, end = read_offsets(context.store, url, size, reducers, range(index, index + 1))
        except DamagedRun:
            raise _lost(context, manifest, output) from None
        return output, start, end

    if manifest.output_sizes:
        return list(overlapped(from_footer, range(len(manifest.output_sizes))))
    ranges = ranges_in(read_entry(context.workdir, manifest))
    if merge := manifest.merge:
        band = merge.band_of(index, reducers)
        return [(group * merge.bands + band, start, end) for group, start, end in ranges]
    return ranges


def _url(context: Context, manifest: Manifest, output: int) -> str:
    return context.scratch.output(manifest.sealed, manifest.map_outputs[output])


def _lost(context: Context, manifest: Manifest, output: int) -> OutputLost:
    task = manifest.makers[output] if manifest.makers else output
    maker = task_name("merge" if manifest.merge else "map", context.assignment.step, task)
    return OutputLost(f"The output of {maker} is missing or damaged", [task])
