"""The cleanup task. It touches only what its own job recorded, and never the output."""

from contextlib import suppress

from podreduce.cache.folder import CacheFolder
from podreduce.errors import JobError, OutputLost
from podreduce.spec.protocol import Report
from podreduce.workdir.access import Workdir
from podreduce.workdir.commits import stored_intents
from podreduce.workdir.manifest import read_manifest
from podreduce.workdir.removal import abort_uploads, remove_folder
from podreduce.worker.context import TaskContext
from podreduce.worker.tasks import commit


def run(context: TaskContext) -> Report:
    workdir = context.workdir
    store, assignment = workdir.store, workdir.assignment
    if assignment.purge:
        commit.finish_interrupted_commit(workdir)
    else:
        _expire_cache(workdir)
    workdir.upload_cache().make_room()
    # The intents go first, so that no late commit follows one whose uploads are being aborted.
    store.delete(stored_intents(workdir))
    abort_uploads(store, workdir.scratch)
    remove_folder(store, workdir.scratch.folder if assignment.purge else workdir.scratch.work)
    if assignment.purge and assignment.staged:
        remove_folder(store, assignment.staged)
    return Report()


def _expire_cache(workdir: Workdir) -> None:
    with suppress(OutputLost, JobError):  # an earlier attempt has done it, or a later job will
        if cache := read_manifest(workdir).plan.cache:
            CacheFolder(workdir, cache).remove_expired()
