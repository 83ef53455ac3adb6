"""Syncing many local files with one call to `syncfs`.

An `fsync` waits for the disk, even if its file is already there. `syncfs` waits once for all files,
but it also writes those of other programs, so it is only for many paths. Only Linux has it. Through
FUSE or an overlay it may skip files or lose errors, so it is trusted on few file systems.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

MANY_PATHS = 1000

_TRUSTED_TYPES = {0xEF53: "ext4", 0x58465342: "xfs", 0x9123683E: "btrfs"}
_LEAST_KERNEL = [5, 17]  # before it, `syncfs` could fail and still return success
_STATFS_LONGS = 32  # more than `struct statfs` has on any machine


class LocalDisk:
    """An open file system on this machine, whose `syncfs` can be trusted."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def sync_if_many(self, paths: list[str]) -> list[str]:
        """Returns the paths that still need an `fsync`, such as those on another disk."""
        if len(paths) < MANY_PATHS:
            return paths
        _call("syncfs", self._descriptor)
        device = os.fstat(self._descriptor).st_dev
        return [path for path in paths if _device_of(path) != device]


@contextmanager
def local_disk(folder: str) -> Iterator[LocalDisk | None]:
    """Gives the disk that holds the folder, or None if each path there needs an `fsync`.

    Enter it before writing, because `syncfs` is only sure to report the errors since then.
    """
    with ExitStack() as stack:
        disk = None
        if sys.platform == "linux" and _kernel() >= _LEAST_KERNEL:
            with suppress(OSError):
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                disk = LocalDisk(descriptor) if _type_of(descriptor) in _TRUSTED_TYPES else None
        yield disk


def _kernel() -> list[int]:
    return [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]]


def _type_of(descriptor: int) -> int:
    import ctypes

    status = (ctypes.c_ulong * _STATFS_LONGS)()
    _call("fstatfs", descriptor, status)
    return int(status[0])


def _call(name: str, *arguments: object) -> None:
    import ctypes

    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(code := ctypes.get_errno(), os.strerror(code))


def _device_of(path: str) -> int | None:
    try:
        return os.stat(path).st_dev
    except OSError:
        return None
