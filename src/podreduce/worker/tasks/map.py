"""A map task: read a shard, or some pairs of an earlier step, and run the stage's maps on it."""

from podreduce.job.runtime import task_scope
from podreduce.spec.protocol import Report
from podreduce.workdir.manifest import MapEntry, from_entry, read_entry
from podreduce.workdir.plan import Action
from podreduce.worker.context import TaskContext
from podreduce.worker.records.runner import TaskRunner
from podreduce.worker.records.task import begin_task


def run(context: TaskContext) -> Report:
    task = begin_task(context.workdir)
    manifest = task.manifest
    entry = from_entry(read_entry(context.workdir, manifest, task.position), MapEntry)
    head = Action(manifest.stage.step, entry.edge)
    with task_scope(manifest.plan.params), context.sampler.sampling(manifest.graph.function(head)):
        return TaskRunner(context, task, head).run_map(entry)
