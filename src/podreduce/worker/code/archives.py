"""Folders of an attempt as zips in the store."""

import os
import shutil
import zipfile
import zlib
from pathlib import Path

from podreduce.common.urls import shown_url
from podreduce.errors import JobError
from podreduce.storage import NotFound
from podreduce.worker.context import Context

_COPY_BYTES = 1 << 20


def pack(context: Context, folder: Path, url: str) -> int:
    """Names begin with the folder's own. Returns the zip's size."""
    path = context.spill_folder / "packed.zip"
    with zipfile.ZipFile(
        path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for file in context.progress.ticking(folder.rglob("*")):
            archive.write(file, file.relative_to(folder.parent))
    with path.open("rb") as source, context.workdir.create(url) as out:
        shutil.copyfileobj(source, out, _COPY_BYTES)
    size = path.stat().st_size
    path.unlink()
    return size


def download(context: Context, url: str) -> Path:
    path = context.spill_folder / "download"
    with path.open("wb") as file:
        file.writelines(context.store.stream(url))
    return path


def unpack(context: Context, url: str, folder: Path) -> None:
    try:
        path = download(context, url)
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                context.progress.tick()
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
