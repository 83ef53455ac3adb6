"""A map task: read a shard, or some pairs of an earlier step, and run the stage's maps on it."""

from functools import partial

from podreduce.inputs.reading import limited, read_shard
from podreduce.model.context import task_scope
from podreduce.results.flow import Flow
from podreduce.results.reading import read_ranges
from podreduce.spec.protocol import Report
from podreduce.tasks.garbage import begin_work
from podreduce.workdir.manifest import MapEntry, from_entry, read_entry
from podreduce.workdir.plan import Action
from podreduce.worker.context import Context


def run(context: Context) -> Report:
    manifest, index = begin_work(context), context.assignment.index
    entry = from_entry(read_entry(context.workdir, manifest, index), MapEntry)
    action, shard = Action(manifest.stage.step, entry.edge), entry.shard
    with task_scope(manifest.plan.params):
        if shard is None:
            flow = Flow(context, manifest, index)
            context.count("input_bytes", sum(sum(each.segment_sizes) for each in entry.ranges))
            flow.map(action, read_ranges(context, entry.ranges), entry=entry)
            return flow.finish()
        flow = Flow(
            context, manifest, index if shard.position is None else shard.position, shard.key
        )
        source = manifest.graph.edge(action).sources[shard.input]
        on_blank = partial(context.count, "blank_rows", 1)
        batches = read_shard(context.store, source, shard, flow.skipper.on_bad_record, on_blank)
        if not source.limit:  # or most of those bytes are never read
            context.count("input_bytes", shard.size)
        flow.map(
            action, limited(batches, source.limit if source.format != "file" else None), source
        )
        return flow.finish()
