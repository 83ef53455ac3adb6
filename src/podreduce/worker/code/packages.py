"""Giving a job its packages: those that an earlier job has installed, or else new ones."""

import shutil
from collections.abc import Sequence
from contextlib import suppress

from podreduce.errors import JobError
from podreduce.workdir.upload_cache import UPLOAD_CACHE_BYTES, UploadCache
from podreduce.worker.code.archives import pack, unpack
from podreduce.worker.code.installing import Installation
from podreduce.worker.context import Context


def provide(context: Context, requirements: Sequence[str]) -> None:
    """Fills the attempt's folder of packages, and stores a zip of it for the job's tasks."""
    folder, frozen = context.spill_folder / "pip", context.scratch.packages(context.uid)
    installation = Installation(requirements, folder, context.store, context.progress)
    digest, kept = installation.digest(), context.kept()
    if digest and digest in kept and _take(context, kept, digest):
        print("The requirements were installed by an earlier job.")
    else:
        installation.install(context.packages_folder)
        size = pack(context, context.packages_folder, frozen)
        if digest and size <= UPLOAD_CACHE_BYTES:
            kept.make_room(size)
            with suppress(JobError, OSError):  # it only saves later jobs some time
                context.store.copy(frozen, kept.url_of(digest))
    shutil.rmtree(folder)


def _take(context: Context, kept: UploadCache, digest: str) -> bool:
    with suppress(JobError):  # it is damaged, and is replaced
        if kept.copy(digest, frozen := context.scratch.packages(context.uid)):
            unpack(context, frozen, context.folder)
            return True
    shutil.rmtree(context.packages_folder, ignore_errors=True)
    return False
