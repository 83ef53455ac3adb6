"""Finding out what a map, merge or reduce task has to do."""

from typing import NamedTuple

from podreduce.cache.slots import read_slot
from podreduce.workdir.access import Workdir
from podreduce.workdir.branches import manifest_of_task
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.removal import forget, remove_folder


class Task(NamedTuple):
    """One task of the stage that the manifest describes."""

    manifest: Manifest
    position: int  # of its result in the stage's; with a cache, that is not the task's index
    cache_key: str  # empty if its result is not to be cached


def begin_task(workdir: Workdir) -> Task:
    """The first task of a stage also deletes the working data that no later stage needs.

    The seal only lists that data, since the master may still choose another attempt of the seal.
    """
    manifest, index = manifest_of_task(workdir), workdir.assignment.index
    if index == 0:
        for folder in manifest.garbage:
            remove_folder(workdir.store, folder)
        forget(workdir.store, workdir.scratch, manifest.forgotten, workdir.assignment.manifest)
    if not manifest.plan.cache:
        return Task(manifest, index - manifest.stage.first_task, "")
    return Task(manifest, *read_slot(workdir, manifest.stage))
