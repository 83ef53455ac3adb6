"""Folders of an attempt as zips in the store."""

import os
import shutil
import zipfile
import zlib
from pathlib import Path

from podreduce.common.urls import shown_url
from podreduce.errors import JobError
from podreduce.storage import NotFound
from podreduce.workdir.access import Workdir

_COPY_BYTES = 1 << 20


def pack(workdir: Workdir, folder: Path, url: str) -> int:
    """Names begin with the folder's own. Returns the zip's size."""
    path = workdir.local.spills / "packed.zip"
    with zipfile.ZipFile(
        path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for file in workdir.progress.ticking(folder.rglob("*")):
            archive.write(file, file.relative_to(folder.parent))
    with path.open("rb") as source, workdir.create(url) as out:
        shutil.copyfileobj(source, out, _COPY_BYTES)
    size = path.stat().st_size
    path.unlink()
    return size


def download(workdir: Workdir, url: str) -> Path:
    path = workdir.local.spills / "download"
    with path.open("wb") as file:
        file.writelines(workdir.store.stream(url))
    return path


def unpack(workdir: Workdir, url: str, folder: Path) -> None:
    try:
        path = download(workdir, url)
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                workdir.progress.tick()
                extracted = archive.extract(member, folder)
                if member.external_attr >> 16 & 0o100:  # zipfile drops the right to execute
                    os.chmod(extracted, 0o755)
    except NotFound:
        raise JobError("CodeMissing", f"The job's code {shown_url(url)} does not exist.") from None
    except (zipfile.BadZipFile, zlib.error) as error:
        raise JobError(
            "CodeError", f"The job's code {shown_url(url)} is no whole zip: {error}"
        ) from None
    path.unlink()
