"""The seal task: seal the stage that has ended, and choose the next."""

from podreduce.cache.environment import environment_for
from podreduce.planner.next_stage import plan_next_stage
from podreduce.planner.sealing import seal
from podreduce.spec.protocol import Report
from podreduce.workdir.manifest import read_manifest
from podreduce.worker.context import Context


def run(context: Context) -> Report:
    manifest = read_manifest(context.workdir)
    environment = environment_for(context.workdir, manifest.plan)
    return plan_next_stage(
        context, manifest.plan, seal(context, manifest, context.uid), environment
    )
