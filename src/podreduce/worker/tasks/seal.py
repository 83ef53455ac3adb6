"""The seal task: seal the stage that has ended, and choose the next."""

from podreduce.cache.environment import environment_for
from podreduce.planner.next_stage import plan_next_stage
from podreduce.planner.sealing import seal
from podreduce.spec.protocol import Report
from podreduce.workdir.manifest import read_manifest
from podreduce.worker.context import TaskContext


def run(context: TaskContext) -> Report:
    workdir = context.workdir
    manifest = read_manifest(workdir)
    environment = environment_for(workdir, manifest.plan)
    return plan_next_stage(
        workdir, manifest.plan, seal(workdir, manifest, workdir.uid), environment
    )
