"""Deleting working data that no later stage needs.

The seal only lists it. Until the next stage has begun, another attempt of that seal may count.
"""

from podreduce.workdir.manifest import Manifest, read_manifest
from podreduce.workdir.removal import forget, remove_folder
from podreduce.worker.context import Context


def begin_work(context: Context) -> Manifest:
    """Reads the task's manifest. The stage's first task also deletes the garbage."""
    manifest = read_manifest(context.workdir)
    if context.assignment.index == 0:
        for folder in manifest.garbage:
            remove_folder(context.store, folder)
        forget(context.store, context.scratch, manifest.forgotten)
    return manifest
