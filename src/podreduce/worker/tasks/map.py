"""A map task: read a shard, or some pairs of an earlier step, and run the stage's maps on it."""

from functools import partial

from msgspec.structs import replace

from podreduce.cache.slots import read_slot
from podreduce.io.inputs.reading import WholeRows, limited, read_shard
from podreduce.io.inputs.shards import Shard
from podreduce.job.runtime import task_scope
from podreduce.spec.protocol import Report
from podreduce.workdir.manifest import MapEntry, from_entry, read_entry
from podreduce.workdir.plan import Action
from podreduce.worker.context import Context
from podreduce.worker.records.pairs import read_ranges
from podreduce.worker.records.runner import TaskRunner
from podreduce.worker.tasks.garbage import begin_work


def run(context: Context) -> Report:
    manifest = begin_work(context)
    slot = read_slot(context.workdir, manifest)
    entry = from_entry(read_entry(context.workdir, manifest, slot.position), MapEntry)
    action = Action(manifest.stage.step, entry.edge)

    def map_pairs() -> None:
        context.count("input_bytes", sum(sum(each.segment_sizes) for each in entry.ranges))
        flow.map(action, read_ranges(context, entry.ranges), entry=entry)

    def map_shard(shard: Shard) -> None:
        source = manifest.graph.edge(action).sources[shard.input]
        on_blank = partial(context.count, "blank_rows", 1)
        on_bytes = partial(context.count, "input_bytes")
        on_bad = flow.skipper.on_bad_record
        narrowed = replace(source, used=flow.used_columns(action, source))
        if narrowed.used is not None:
            context.whole_row = WholeRows(context.store, source, shard).at
        batches = read_shard(context.store, narrowed, shard, on_bad, on_blank, on_bytes)
        limit = source.limit if source.format != "file" else None
        flow.map(action, limited(batches, limit), source)

    with task_scope(manifest.plan.params):
        flow = TaskRunner(context, manifest, action, slot)
        return flow.run(partial(map_shard, entry.shard) if entry.shard else map_pairs)
