"""Folders of an attempt as zips in the store."""

import os
import shutil
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

from podreduce.common.urls import shown_url
from podreduce.errors import JobError
from podreduce.storage import NotFound
from podreduce.workdir.access import Workdir

_COPY_BYTES = 1 << 20


class Archive(NamedTuple):
    """The size of a zip, and a checksum of each of its files by its name below the top folder."""

    size: int
    checksums: dict[str, str]


def _removed(path: Path, archive: zipfile.ZipFile) -> Archive:
    files = (each for each in archive.infolist() if not each.is_dir())
    checksums = {f.filename.partition("/")[2]: f"{f.file_size} {f.CRC:08x}" for f in files}
    described = Archive(path.stat().st_size, dict(sorted(checksums.items())))
    path.unlink()
    return described


def pack(workdir: Workdir, folder: Path, url: str) -> Archive:
    """Names begin with the folder's own."""
    path = workdir.local.spills / "packed.zip"
    with zipfile.ZipFile(
        path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for file in workdir.progress.ticking(folder.rglob("*")):
            archive.write(file, file.relative_to(folder.parent))
    with path.open("rb") as source, workdir.create(url) as out:
        shutil.copyfileobj(source, out, _COPY_BYTES)
    return _removed(path, archive)


def download(workdir: Workdir, url: str) -> Path:
    path = workdir.local.spills / "download"
    with path.open("wb") as file:
        file.writelines(workdir.store.stream(url))
    return path


def unpack(workdir: Workdir, url: str, folder: Path) -> Archive:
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
    return _removed(path, archive)
