"""A reduce task: merge one partition of every map's output, and reduce each key."""

from functools import partial

from podreduce.errors import OutputLost
from podreduce.model.context import emitting, task_scope
from podreduce.programs.choice import load_program
from podreduce.programs.emitting import NamedOutputs
from podreduce.programs.results import issue_receipt, write_results
from podreduce.programs.skipping import Skipper
from podreduce.shuffle import DamagedRun, Merger, Run
from podreduce.spec.names import task_name
from podreduce.spec.protocol import Report
from podreduce.workdir.manifest import Manifest, read_entry, read_manifest
from podreduce.workdir.partitions import ranges_in
from podreduce.worker.context import Context


def run(context: Context) -> Report:
    manifest = read_manifest(context.workdir)
    ranges = ranges_in(read_entry(context.workdir, manifest))
    runs = [_run_of(context, manifest, *where) for where in ranges]
    with task_scope(manifest.plan.params):
        program = load_program(context, manifest, Skipper(context, manifest.tally))
        named = NamedOutputs(context, manifest.plan)
        try:
            merger = Merger(
                runs,
                memory=context.buffer_bytes(),
                spill_dir=str(context.spill_folder),
                progress=context.progress,
                sorted_values=program.sorts_values,
            )
            with emitting(named.emit):
                receipt = write_results(context, manifest.plan, program.reduce(merger), program)
        except DamagedRun as damage:
            task = ranges[damage.index][0]
            maker = task_name("map", context.assignment.step, task)
            raise OutputLost(f"The output of {maker} is missing or damaged", [task]) from None
        context.count("input_bytes", sum(run.size for run in runs))
        context.count("input_records", merger.pairs_in)
        context.count("input_keys", merger.keys)
        context.count("spills", merger.spills)
        return issue_receipt(context, receipt, named)


def _run_of(context: Context, manifest: Manifest, task: int, start: int, end: int) -> Run:
    url = context.scratch.output(manifest.sealed, manifest.map_outputs[task])
    return Run(end - start, partial(context.store.stream, url, start, end))
