"""The seal task: seal the stage that has ended, and choose the next."""

from podreduce.planning.launching import launch
from podreduce.planning.sealing import seal
from podreduce.reuse.uses import present_for
from podreduce.spec.protocol import Report
from podreduce.workdir.manifest import read_manifest
from podreduce.worker.context import Context


def run(context: Context) -> Report:
    manifest = read_manifest(context.workdir)
    present = present_for(context.workdir, manifest.plan)
    return launch(context, manifest.plan, seal(context, manifest, context.uid), present)
