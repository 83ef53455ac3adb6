"""Turning the tracer's records of paths into uses.

A path counts wherever it lies, unless it belongs to the kernel, to Python or to the attempt itself.
With a cache, a small file that was read counts by its content. Any other counts by the size and
times that it had when it was first used.
"""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from podreduce.cache.environment import Environment
from podreduce.cache.installed import within_site_packages
from podreduce.cache.own_code import OwnCode
from podreduce.cache.uses import Kind, Use
from podreduce.common import tracer
from podreduce.common.tracer import Record, version_of
from podreduce.common.urls import in_utf8
from podreduce.spec.task_spec import MountKind
from podreduce.workdir.access import LocalFolders

_KINDS: dict[str, Kind] = {
    tracer.READ: "file",
    tracer.EXAMINED: "status",
    tracer.LISTED: "folder",
    tracer.RESOLVED: "link",
}
_WITHOUT_EFFECT = re.compile(
    r"^/(proc|sys|dev(?!/shm/))(/|$)|/__pycache__(/|$)|\.(dist|egg)-info(/|$)"
    # Each pod has its own ways to find a server and to prove who it is.
    r"|^/etc/(hosts|hostname|resolv\.conf)$|^/(var/)?run/(secrets|nscd)/"
    # Only pods with a GPU have its driver, and the plan's pod has none.
    r"|^/etc/ld\.so\.cache$|^/(usr/local|run|var/run|etc)/nvidia"
    r"|/lib(cuda\.so|nvidia-|nvcuvid\.|nvoptix\.)|/nvidia-smi$"
    # SQLite rewrites this index of its log whenever it reads.
    r"|\.(db|sqlite)3?-shm$"
)
_UP_TO_LAST_PARENT = re.compile(r".*/\.\.(?=/|$)", re.DOTALL)
_OURS = (f"{os.path.dirname(os.__file__)}/", f"{Path(__file__).parents[1]}/")
_TIMES = {"getmtime", "getctime", "st_mtime", "st_ctime", "st_mtime_ns", "st_ctime_ns"}
_LARGEST_HASHED, _MOST_HASHED_FILES = 16 << 20, 1000


class PathUses:
    """The uses in one attempt's records. `mounts` are the pod's volumes, by their paths."""

    def __init__(
        self,
        local: LocalFolders,
        environment: Environment,
        code: OwnCode,
        mounts: Mapping[str, MountKind],
        has_cache: bool,
    ) -> None:
        self._root, self._code = f"{local.root}/", f"{local.code}/"
        self._environment, self._own_code = environment, code
        self._mounts = sorted(((f"{p.rstrip('/')}/", k) for p, k in mounts.items()), reverse=True)
        self._hashes_left = _MOST_HASHED_FILES if has_cache else 0
        self._used: set[int] = set()  # hashes of the paths that existed when they were first used
        self._absent: set[int] = set()
        self._listed: set[int] = set()
        self._made: dict[str, bool] = {}  # whether its content counts
        self._made_and_read: set[str] = set()
        self._newly_read: set[str] = set()  # those that `of_made_files` has not yet given

    def find_made(self, records: Iterable[Record]) -> None:
        """Call this first. A program looks for a file before it makes it, and that is no use."""
        for event, version, subject in records:
            is_written = event == tracer.REPLACED or (event == tracer.CREATED and not version)
            if event in _KINDS:
                (self._used if version else self._absent).add(hash(subject))
            elif is_written and hash(subject) not in self._used:
                # What replaces a file without a look at it cannot depend on what was there.
                counts = event == tracer.CREATED or hash(subject) in self._absent
                self._made.setdefault(_normal(subject), counts)

    def of(self, record: Record) -> Use | None:
        event, version, subject = record
        kind, path = _KINDS.get(event), _normal(subject)
        if not kind or _WITHOUT_EFFECT.search(path):
            return None
        if self._made and (made := self._made_around(path)):
            if os.path.islink(made) and (real := os.path.realpath(path)) != path:
                return self.of(Record(event, version, real))
            if self._made[made] and kind == "file":
                self._made_and_read.add(path)
                self._newly_read.add(path)
            if not self._is_shipped(path):
                return None
        if f"{path}/".startswith(self._code):
            name = in_utf8(path[len(self._code) :])
            if kind == "folder":
                return self._environment.use_of("shipped", f"{name}/")
            return self._environment.use_of("shipped", name) if name else None
        return self._outside(kind, path, version)

    def of_made_files(self, only_new: bool = False) -> Iterator[Use]:
        """A model that the attempt has downloaded counts as it was left. Users may edit it."""
        paths, self._newly_read = self._newly_read if only_new else self._made_and_read, set()
        for path in sorted(paths):
            if (version := version_of(path)) and (use := self._outside("made", path, version)):
                yield use

    @cached_property
    def _asks_for_times(self) -> bool:
        """The tracer cannot tell whether a caller of `stat` or `fstat` looks at the times."""
        return not _TIMES.isdisjoint(self._own_code.words)

    def _made_around(self, path: str) -> str:
        while path and path not in self._made:
            path = path.rpartition("/")[0]
        return path

    def _is_shipped(self, path: str) -> bool:
        name = in_utf8(path.removeprefix(self._code))
        return path.startswith(self._code) and name in self._environment.fingerprints.shipped

    def _outside(self, kind: Kind, path: str, version: str) -> Use | None:
        mount = next((each for at, each in self._mounts if f"{path}/".startswith(at)), None)
        leads_to_the_attempt = kind != "folder" and self._root.startswith(f"{path.rstrip('/')}/")
        if mount == "empty" or f"{path}/".startswith(self._root) or leads_to_the_attempt:
            return None
        if mount == "copied":  # the kubelet keeps the files in a folder that is named for the time
            path = re.sub(r"/\.\.(data|[\d_.]+)(?=/|$)", "", path)
        subject, installed = path, within_site_packages(path)
        if installed and installed[1]:
            subject = path.removeprefix(f"{sys.prefix}/")  # the environment may be moved
        elif installed or f"{path}/".startswith(_OURS):  # the fingerprints cover these
            return None
        mode, size = map(int, version.split()[:2]) if version else (0, 0)
        if kind == "folder":
            self._listed.add(hash(path))
        elif mount == "copied" or (path.endswith(".py") and kind == "status"):
            # The first has new times in each pod. Of the second, an import reads only the bytecode.
            kind = "file"
        elif kind == "status" and stat.S_ISDIR(mode) and not installed:
            was_listed = hash(os.path.dirname(path)) in self._listed
            kind = "times" if was_listed or self._asks_for_times else kind
        by_content = mount == "copied"
        is_small = 0 < size <= _LARGEST_HASHED
        if kind in ("file", "made") and self._hashes_left and is_small and not self._asks_for_times:
            by_content, self._hashes_left = True, self._hashes_left - (not installed)
        return Use(kind, subject, self._environment.path_state(kind, path, version, by_content))


def _normal(path: str) -> str:
    # `link/..` is not the folder that holds the link, so that part is resolved on the disk.
    if "/.." in path and (upward := _UP_TO_LAST_PARENT.match(path)):
        path = os.path.realpath(upward[0]) + path[upward.end() :]
    return os.path.normpath(path).replace("//", "/")
