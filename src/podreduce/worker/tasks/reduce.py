"""A reduce task: merge each of its partitions from every map's output, and reduce each key."""

from podreduce.job.runtime import task_scope
from podreduce.spec.protocol import Report
from podreduce.worker.context import TaskContext
from podreduce.worker.records.runner import TaskRunner
from podreduce.worker.records.task import begin_task


def run(context: TaskContext) -> Report:
    task = begin_task(context.workdir)
    (action,) = task.manifest.stage.heads
    function = task.manifest.graph.function(action)
    with task_scope(task.manifest.plan.params), context.sampler.sampling(function):
        return TaskRunner(context, task, action).run_reduce()
