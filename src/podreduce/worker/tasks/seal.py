"""The seal task: seal the stage that has ended, and choose the next."""

from podreduce.cache.environment import present_for
from podreduce.planner.next_stage import launch
from podreduce.planner.sealing import seal
from podreduce.spec.protocol import Report
from podreduce.workdir.manifest import read_manifest
from podreduce.worker.context import Context


def run(context: Context) -> Report:
    manifest = read_manifest(context.workdir)
    present = present_for(context.workdir, manifest.plan)
    return launch(context, manifest.plan, seal(context, manifest, context.uid), present)
