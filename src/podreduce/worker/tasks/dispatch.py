"""Running the task that an assignment names."""

from importlib import import_module

from podreduce.spec.protocol import Report
from podreduce.worker.context import TaskContext


def run_task(context: TaskContext) -> Report:
    workdir = context.workdir
    # Imported by name, so that a pod loads only what its own kind of task needs.
    report: Report = import_module(f"podreduce.worker.tasks.{workdir.assignment.kind}").run(context)
    return report
