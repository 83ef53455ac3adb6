"""A map task: read one shard, and write one object of R sorted partitions."""

from collections.abc import Iterator
from functools import partial

from podreduce.calling.choice import load_program
from podreduce.calling.skipping import Skipper
from podreduce.errors import OutputLost
from podreduce.formats.records import Batch
from podreduce.inputs.reading import limited, read_shard
from podreduce.inputs.shards import Shard
from podreduce.model.context import emitting, task_scope
from podreduce.progress import Place
from podreduce.results.flow import Results
from podreduce.shuffle import DamagedRun, Run, read_unsorted
from podreduce.spec.names import task_name
from podreduce.spec.protocol import Report
from podreduce.workdir.manifest import EarlierPart, Plan, from_entry, read_entry, read_manifest
from podreduce.worker.context import Context


def run(context: Context) -> Report:
    manifest = read_manifest(context.workdir)
    plan, entry = manifest.plan, read_entry(context.workdir, manifest)
    skipper, source = Skipper(context, manifest.tally), None
    position, key = context.assignment.index, ""
    if context.assignment.step == 0:
        shard = from_entry(entry, Shard)
        source = plan.sources[shard.input]
        position, key = position if shard.position is None else shard.position, shard.key
        on_blank = partial(context.count, "blank_rows", 1)
        batches = limited(
            read_shard(context.store, source, shard, skipper.on_bad_record, on_blank),
            source.limit if source.format != "file" else None,
        )
        if not source.limit:  # or most of those bytes are never read
            context.count("input_bytes", shard.size)
    else:
        part = from_entry(entry, EarlierPart)
        batches = _earlier_pairs(context, plan, part)
        context.count("input_bytes", part.size)

    with task_scope(plan.params):
        program = load_program(context, manifest, skipper)
        results = Results(context, manifest, position, key)
        with emitting(results.emit):
            if plan.steps[context.assignment.step].reducers:
                collector = program.collect(batches, source)
                results.write_partitions(collector, source.name if source else None)
            else:
                results.write_pairs(program.map_only(batches, source), program)
        context.count("input_records", program.records_mapped)
        return results.issue_receipt()


def _earlier_pairs(context: Context, plan: Plan, part: EarlierPart) -> Iterator[Batch]:
    step = context.assignment.step - 1
    index = context.assignment.index if part.maker is None else part.maker
    maker = task_name("reduce" if plan.steps[step].reducers else "map", step, index)
    first = 1
    try:
        for keys, values in read_unsorted(Run(part.size, lambda: context.store.stream(part.url))):
            yield Batch(keys, values, Place(f"the output of {maker}", "pair", first))
            first += len(values)
    except DamagedRun:
        raise OutputLost(f"The output of {maker} is missing or damaged", [index]) from None
