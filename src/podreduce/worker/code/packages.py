"""Giving a job its packages: those that an earlier job has installed, or else new ones."""

import shutil
from collections.abc import Sequence
from contextlib import suppress

from podreduce.errors import JobError
from podreduce.workdir.access import Workdir
from podreduce.workdir.upload_cache import UPLOAD_CACHE_BYTES, UploadCache
from podreduce.worker.code.archives import pack, unpack
from podreduce.worker.code.installing import Installation


def provide(workdir: Workdir, requirements: Sequence[str]) -> None:
    """Fills the attempt's folder of packages, and stores a zip of it for the job's tasks."""
    folder, frozen = workdir.local.spills / "pip", workdir.scratch.packages(workdir.uid)
    installation = Installation(requirements, folder, workdir.store, workdir.progress)
    digest, cache = installation.digest(), workdir.upload_cache()
    if digest and digest in cache and _take(workdir, cache, digest):
        print("The requirements were installed by an earlier job.")
    else:
        installation.install(workdir.local.packages)
        size = pack(workdir, workdir.local.packages, frozen).size
        if digest and size <= UPLOAD_CACHE_BYTES:
            cache.make_room(size)
            with suppress(JobError, OSError):  # it only saves later jobs some time
                workdir.store.copy(frozen, cache.url_of(digest))
    shutil.rmtree(folder)


def _take(workdir: Workdir, cache: UploadCache, digest: str) -> bool:
    with suppress(JobError):  # it is damaged, and is replaced
        if cache.copy(digest, frozen := workdir.scratch.packages(workdir.uid)):
            unpack(workdir, frozen, workdir.local.root)
            return True
    shutil.rmtree(workdir.local.packages, ignore_errors=True)
    return False
