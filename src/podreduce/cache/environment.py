"""What an attempt can read besides its input, and the state that each such thing is in now.

Each file, variable, param or module that a task reads is a use. A receipt keeps a digest of each
use's state, and its result is valid only while the states are the same.
"""

import os
import re
import shutil
import stat
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote

from msgspec.structs import replace

from podreduce.cache.digests import Fingerprint, digest, file_digest
from podreduce.errors import NotFound, OutputLost
from podreduce.spec.protocol import PLAN_STAGE
from podreduce.spec.task_spec import OutputSpec
from podreduce.storage.documents import Document, Unreadable, load
from podreduce.workdir.access import Workdir
from podreduce.workdir.plan import Action, Plan

Kind = Literal[
    "variable",
    "variables",  # which there are
    "param",
    "params",
    "file",  # by its content
    "large",  # a file, by its size and times
    "status",  # whether a path exists, its size, and where it leads
    "folder",
    "shipped",  # a file of the job's own folder
    "module",  # where an import finds it
    "modules",  # all in a folder, which a Python program may import
    "program",  # where PATH leads to it, and its content
    "output",  # a named one that it has emitted to
    "code",  # all of the job's, for a function that was found by its name
    "classes",
    "network",
    "unsettled",  # something changed between the plan and the attempt
]
Uses = dict[str, str]  # a state for each `use(...)`

_DESCRIPTIONS = {
    "variables": "the set of variables",
    "params": "the set of params",
    "large": "the file {}",
    "status": "the file {}",
    "shipped": "the file {}",
    "modules": "a module in {}",
    "code": "the job's code",
    "classes": "a class of the job",
    "unsettled": "{}",
}
# These tell one pod or shell from another, or let it reach the store. They change no result.
_OF_THE_POD = re.compile(
    r"(PODREDUCE|KUBERNETES)_.*|HOSTNAME|_|(OLD)?PWD|SHLVL"
    r"|AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)"
)
_MOST_HASHED_BYTES = 16 << 20


class CodeFingerprints(Document, frozen=True, kw_only=True):
    """The fingerprints that a plan has taken of the job's functions and files."""

    functions: dict[str, Fingerprint] = {}  # by action, as `key_of` names it
    fixed: dict[str, Fingerprint] = {}  # the parts of those that finished tasks cannot outlive
    shape: str = ""  # of the graph, which fixed code may not change
    shipped: dict[str, str]  # a digest of each file
    loaded: Uses = {}  # what loading the job has read
    code: str = ""
    classes: str = ""


def key_of(action: Action) -> str:
    return f"{action.step}.{action.edge}"


def use(kind: Kind, subject: str = "") -> str:
    return f"{kind}:{quote(subject, errors='surrogateescape')}"


def described(name: str) -> str:
    kind, _, subject = name.partition(":")
    return _DESCRIPTIONS.get(kind, f"the {kind} {{}}").format(unquote(subject))


def file_use(path: str, may_hash: bool = True) -> str:
    is_small = not os.path.isfile(path) or os.path.getsize(path) <= _MOST_HASHED_BYTES
    return use("file" if is_small and may_hash else "large", path)


class Environment:
    """The current state of the files, variables and params that a task can read.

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
        self.variables = {
            n: v
            for n, v in os.environ.items()
            if not (n in own_variables or _OF_THE_POD.fullmatch(n))
        }
        self._path = list(map(os.path.abspath, sys.path))
        self._load_fingerprints = fingerprints
        self._known: Uses = {}

    @cached_property
    def fingerprints(self) -> CodeFingerprints:
        return self._load_fingerprints()

    def first_difference(self, uses: Iterable[tuple[str, str]]) -> str | None:
        return next((described(name) for name, was in uses if self.state(name) != was), None)

    def state(self, name: str) -> str:
        if name not in self._known:
            kind, _, subject = name.partition(":")
            try:
                state = self._state(kind, unquote(subject, errors="surrogateescape"))
            except (OSError, ValueError) as error:
                state = type(error).__name__
            self._known[name] = digest(state)
        return self._known[name]

    def _state(self, kind: str, subject: str) -> object:
        match kind:
            case "variable":
                return self.variables.get(subject)
            case "variables":
                return sorted(self.variables)
            case "param":
                return self.params.get(subject)
            case "params":
                return list(self.params)
            case "file":
                return file_digest(Path(subject)) if os.path.isfile(subject) else None
            case "large":
                return _version(subject)
            case "status":
                size = os.path.isfile(subject) and os.path.getsize(subject)
                return os.path.exists(subject), size, os.path.realpath(subject)
            case "folder":
                return sorted(os.listdir(subject))
            case "shipped":
                shipped = self.fingerprints.shipped
                return shipped.get(subject) or [n for n in shipped if n.startswith(subject)]
            case "module":
                spec = PathFinder.find_spec(subject, self._path)
                names = (name.partition("/")[0] for name in self.fingerprints.shipped)
                return spec and spec.origin, not {subject, f"{subject}.py"}.isdisjoint(names)
            case "modules":
                return [(str(path), file_digest(path)) for path in _modules_in(Path(subject))]
            case "program":
                found = shutil.which(subject, path=self.variables.get("PATH"))
                return found and (found, self.state(file_use(found)))
            case "output":
                return self.outputs.get(subject)
            case "code" | "classes":
                return getattr(self.fingerprints, kind)
        return None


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


def _version(path: str) -> object:
    """A file that cannot be written is in an image, where each node has its own time of change."""
    status = os.stat(path)
    changed = status.st_ctime_ns if os.access(path, os.W_OK) else 0
    return stat.S_IFMT(status.st_mode), status.st_size, status.st_mtime_ns, changed


def _modules_in(folder: Path) -> list[Path]:
    packages = (each.parent for each in sorted(folder.glob("*/__init__.py")))
    return sorted([*folder.glob("*.py"), *(m for each in packages for m in each.rglob("*.py"))])
