"""The cleanup task. It touches only what its own job recorded, and never the output."""

from contextlib import suppress

from podreduce.cache.folder import CacheFolder
from podreduce.errors import JobError, OutputLost
from podreduce.spec.protocol import Report
from podreduce.workdir.commits import stored_intents
from podreduce.workdir.manifest import read_manifest
from podreduce.workdir.removal import abort_uploads, remove_folder
from podreduce.worker.context import Context
from podreduce.worker.tasks import commit


def run(context: Context) -> Report:
    store, assignment = context.store, context.assignment
    if assignment.purge:
        commit.finish_interrupted_commit(context)
    else:
        _expire_cache(context)
    context.kept().make_room()
    # The intents go first, so that no late commit follows one whose uploads are being aborted.
    store.delete(stored_intents(context.workdir))
    abort_uploads(store, context.scratch)
    remove_folder(store, context.scratch.folder if assignment.purge else context.scratch.work)
    if assignment.purge and assignment.staged:
        remove_folder(store, assignment.staged)
    return Report()


def _expire_cache(context: Context) -> None:
    with suppress(OutputLost, JobError):  # an earlier attempt has done it, or a later job will
        if cache := read_manifest(context.workdir).plan.cache:
            CacheFolder(context.workdir, cache).remove_expired()
