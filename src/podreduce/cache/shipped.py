"""Which files of the job's folder were read, by their times of access.

That shows what compiled code and other programs read, too.
"""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from podreduce.common.urls import in_utf8


class ShippedFiles:
    """The files in the job's code folder, and which of them have been read.

    Make it once the folder is filled, and before the job's code may write in it.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        files = sorted(filter(Path.is_file, folder.rglob("*")))
        self.paths = {in_utf8(path.relative_to(folder).as_posix()): path for path in files}

    def reset(self) -> None:
        for path in self.paths.values():
            with suppress(OSError):
                os.utime(path, ns=(0, path.stat().st_mtime_ns))

    def read(self) -> list[str]:
        """Since the last reset. A disk that keeps no such times makes it all of them."""
        return [name for name, path in self.paths.items() if self._was_read(path)]

    def _was_read(self, path: Path) -> bool:
        with suppress(OSError):
            status = path.stat()
            return bool(status.st_atime_ns or not status.st_size or not self._keeps_times)
        return True

    @cached_property
    def _keeps_times(self) -> bool:
        (probe := self._folder.with_name("probe")).write_bytes(b"-")
        os.utime(probe, ns=(0, probe.stat().st_mtime_ns))
        probe.read_bytes()
        return probe.stat().st_atime_ns > 0
