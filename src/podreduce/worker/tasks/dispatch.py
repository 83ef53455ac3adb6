"""Running the task that an assignment names."""

from importlib import import_module

from podreduce.spec.protocol import Report
from podreduce.worker.context import Context


def run_task(context: Context) -> Report:
    # Imported by name, so that a pod loads only what its own kind of task needs.
    report: Report = import_module(f"podreduce.worker.tasks.{context.assignment.kind}").run(context)
    return report
