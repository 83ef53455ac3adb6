"""The state that each file, variable, param or module is in now.

An attempt records these states with its uses, and a plan or a seal compares them with its own.
"""

import os
import stat
import sys
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path

from msgspec.structs import replace

from podreduce.cache.digests import Fingerprint, digest, file_digest
from podreduce.cache.installed import InstalledFiles, within_site_packages
from podreduce.cache.uses import Kind, Use
from podreduce.cache.variables import current_variables, is_of_the_session
from podreduce.common.tracer import version_of
from podreduce.errors import NotFound, OutputLost
from podreduce.spec.protocol import PLAN_STAGE, UNTRACED_VARIABLE
from podreduce.spec.task_spec import OutputSpec
from podreduce.storage.documents import Document, Unreadable, load
from podreduce.workdir.access import Workdir
from podreduce.workdir.plan import Action, Plan

ABSENT = "absent"
_BY_CONTENT = "sha256 "  # begins the state of a file that was hashed
_COME_AND_GO = ("__pycache__", "_podreduce", "..")  # the last are the kubelet's


class CodeFingerprints(Document, frozen=True, kw_only=True):
    """The fingerprints that a plan has taken of the job's functions and files."""

    functions: dict[str, Fingerprint] = {}  # by action, as `key_of` names it
    calls: dict[str, Fingerprint] = {}  # of only the map or the reduce, for its journal
    fixed: dict[str, Fingerprint] = {}  # the parts of those that finished tasks cannot outlive
    own_orders: list[str] = []  # the actions whose tasks must agree on functions of the user's
    shape: str = ""  # of the graph, which fixed code may not change
    shipped: dict[str, str]  # a checksum of each file
    packages: list[str] = []  # the top-level names that the job's requirements have installed
    folders: list[str] = []  # on a laptop: where the job was started, and where its file is
    # What loading the job has read only to make its values, which `functions` cover.
    covered: list[Use] = []
    code: str = ""
    classes: str = ""


def key_of(action: Action) -> str:
    return f"{action.step}.{action.edge}"


class Environment:
    """The current state of all that a task can read.

    Make it before the job's code is loaded, which changes the variables and the import path.
    """

    def __init__(
        self,
        params: Mapping[str, str],
        outputs: Mapping[str, str],
        own_variables: Collection[str],
        fingerprints: Callable[[], CodeFingerprints],
    ) -> None:
        self.params = dict(params)
        self.outputs = outputs  # a digest of each that may be emitted to
        self.variables = current_variables(own_variables)
        self.import_path = list(map(os.path.abspath, sys.path))
        self._image = os.environ.get(UNTRACED_VARIABLE)
        self._installed = InstalledFiles()
        self._load_fingerprints = fingerprints

    @cached_property
    def fingerprints(self) -> CodeFingerprints:
        return self._load_fingerprints()

    @property
    def needs_no_tracer(self) -> bool:
        """Whether this is a pod that can read only its image and what was shipped."""
        return self._image is not None

    @property
    def lasting_variables(self) -> list[str]:
        return sorted(name for name in self.variables if not is_of_the_session(name))

    def holds(self, use: Use) -> bool:
        """Whether the thing is still in the state that the use has recorded."""
        kind, subject, was = use
        if kind not in ("file", "status", "made", "times", "folder", "link"):
            return kind != "unknown" and self.use_of(kind, subject).state == was
        path = os.path.join(sys.prefix, subject)
        now = self.path_state(kind, path, version_of(path), was.startswith(_BY_CONTENT))
        return now == was or (kind == "made" and now == ABSENT)

    def path_state(self, kind: Kind, path: str, version: str, by_content: bool) -> str:
        """`version` is the tracer's, from when the path was used."""
        if kind == "link":
            return digest(os.path.realpath(path))
        mode, size, modified, _ = map(int, version.split()) if version else (0, 0, 0, 0)
        # A reader of SQLite may leave an empty log, and may give a log a new time of change.
        is_sqlite_log = path.endswith("-wal")
        if not version or (is_sqlite_log and not size):
            return ABSENT
        try:
            if kind == "folder":
                entries = (e for e in os.scandir(path) if not e.name.startswith(_COME_AND_GO))
                return digest(sorted((each.name, each.is_dir()) for each in entries))
            if not stat.S_ISREG(mode):  # a folder's times change with all that comes and goes in it
                return f"type {stat.S_IFMT(mode)} {modified if kind == 'times' else ''}"
            if listed := self._installed.hash_of(path, size, modified):
                return f"installed {listed}"
            if by_content:
                content = file_digest(Path(path))
                if version_of(path) == version:
                    return _BY_CONTENT + content
        except OSError as error:
            return type(error).__name__
        # A file that cannot be written is in an image, where each node has its own time of change.
        is_writable = not is_sqlite_log and os.access(path, os.W_OK)
        return version if is_writable else f"{mode} {size} {modified}"

    def use_of(self, kind: Kind, subject: str = "") -> Use:
        """For all but paths outside the job's folder."""
        return Use(kind, subject, digest(self._state(kind, subject)))

    def _state(self, kind: Kind, subject: str) -> object:
        match kind:
            case "variable":
                return self.variables.get(subject)
            case "variables":
                return self.lasting_variables
            case "param":
                return self.params.get(subject)
            case "params":
                return list(self.params)
            case "shipped":
                return self._shipped_state(subject)
            case "module":
                return self._origins_of(subject)
            case "output":
                return self.outputs.get(subject)
            case "image":
                return self._image
            case "code" | "classes":
                return getattr(self.fingerprints, kind)
        return None

    def _shipped_state(self, name: str) -> object:
        """A name that ends in a slash is a listing."""
        shipped = self.fingerprints.shipped
        if name.endswith("/"):
            name = name.rstrip("/")
            return sorted(self._shipped_folders.get(name, ())), self.was_left_behind(name)
        return shipped.get(name), name in self._shipped_folders, self.was_left_behind(name)

    @cached_property
    def _shipped_folders(self) -> dict[str, set[str]]:
        folders: dict[str, set[str]] = {}
        for path in self.fingerprints.shipped:
            while path:
                path, _, name = path.rpartition("/")
                folders.setdefault(path, set()).add(name)
        return folders

    def was_left_behind(self, name: str) -> bool:
        """Whether that file or folder lies beside the job, and was not shipped."""
        known = self.fingerprints
        # Libraries look for a project's settings wherever they run, and tracebacks for sources.
        is_of_a_tool = name.endswith((".py", "pyproject.toml", "setup.cfg", "tox.ini"))
        is_shipped = not name or name in known.shipped or name in self._shipped_folders
        if is_shipped or is_of_a_tool or "/." in f"/{name}":
            return False
        return any(os.path.exists(os.path.join(folder, name)) for folder in known.folders)

    def _origins_of(self, module: str) -> object:
        spec = PathFinder.find_spec(module, self.import_path)
        origin = spec and (spec.origin or "a namespace")
        is_shipped = not {module, f"{module}.py"}.isdisjoint(self._shipped_folders.get("", ()))
        is_installed = bool(origin and within_site_packages(origin))
        return is_installed or origin, is_shipped, module in self.fingerprints.packages


def output_shapes(plan: Plan) -> dict[str, str]:
    """By name, for those that `mr.emit` may write to."""
    filled = {name for step in plan.steps for name in step.outputs}
    return {name: shape_of(each) for name, each in plan.named_outputs.items() if name not in filled}


def shape_of(output: OutputSpec) -> str:
    """All that decides the bytes of a task's files."""
    return digest(replace(output, path="", overwrite=False, overwrite_partitions=None))


def environment_for(workdir: Workdir, plan: Plan) -> Environment:
    return Environment(
        plan.params,
        output_shapes(plan),
        plan.own_variables,
        lambda: read_fingerprints(workdir, plan),
    )


def read_fingerprints(workdir: Workdir, plan: Plan) -> CodeFingerprints:
    try:
        return load(
            workdir.store, workdir.scratch.fingerprints(plan.fingerprints), CodeFingerprints
        )
    except (NotFound, Unreadable) as error:
        raise OutputLost(str(error), (), PLAN_STAGE) from None
