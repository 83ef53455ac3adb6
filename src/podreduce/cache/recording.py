"""Recording what users' code reads: files, variables, params, modules and programs.

`hooks.py` reports each read, and the stack tells whether the job's code or podreduce itself made
it. The cache and a resume both rely on this record to know when a result is out of date.
"""

import glob
import json
import os
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import source_from_cache
from itertools import chain
from pathlib import Path
from types import FrameType
from typing import Any

from podreduce.cache import hooks
from podreduce.cache.environment import Environment, Kind, Uses, described, file_use, use
from podreduce.cache.shipped import ShippedFiles
from podreduce.cache.workers import Relay
from podreduce.job.packaging.loading import MODULE_NAME
from podreduce.job.packaging.sources import is_installed
from podreduce.workdir.access import Workdir

Statement = tuple[str, int] | None  # the file and the line, at the top level of a user's module

# What these read, they read for podreduce. Of them all, only `_CALLERS` call users' functions.
_OURS = (
    *("podreduce.storage", "podreduce.workdir", "podreduce.worker"),
    *("podreduce.common.spool", "podreduce.shuffle.spill"),
)
_CALLERS = "podreduce.worker.functions"
_WITHOUT_EFFECT = ("tempfile", "linecache")  # modules whose reads change no result
_VOLATILE = ("/proc/", "/sys/", "/dev/", "/run/", "/var/run/")
# These may change while the attempt runs.
_CHANGEABLE = ("file:", "large:", "status:", "folder:", "modules:", "program:")
_MOST_HASHED_FILES = 1000
_MOST_USES = 100_000
_MOST_NAMED_FILES = 10_000  # in a folder on a command line
_BEFORE_A_PATTERN = re.compile(r"[^*?[]*(?=[*?[])")
_WORD = re.compile(r"""[^\s'"=;|&<>()]+""")


class Recording:
    """The things that one attempt's code has read.

    `loaded` has what each statement read as the job was loaded, and `uses` all that was read since.
    """

    def __init__(self, workdir: Workdir, environment: Environment) -> None:
        self.environment = environment
        self.loaded = defaultdict[Statement, set[str]](set)
        self.uses: Uses = {}
        self._workdir = workdir
        self._shipped = ShippedFiles(workdir.local.code)
        self._is_loading = self._is_replaying = False
        self._own_modules: set[str] = set()  # that loading has imported
        self._written: set[str] = set()
        self._has_started_a_program = False
        self._began = workdir.local.spills.stat().st_ctime_ns
        self._temporary = f"{os.path.realpath(tempfile.gettempdir())}/"
        self._process = os.getpid()
        self._log = workdir.local.spills / "uses"  # of forked processes
        self._relay = Relay(workdir.local.spills / "events")
        self._named: set[str] = set()  # by programs' command lines

    def is_own(self, file: str) -> bool:
        is_shipped_package = file.startswith(f"{self._workdir.local.packages}/")
        return not (file.startswith("<frozen") or is_shipped_package or is_installed(file))

    @contextmanager
    def loading(self) -> Iterator[None]:
        before = set(sys.modules)
        self._is_loading = True
        try:
            with self._listening():
                yield
        finally:
            self._is_loading = False
        files = {n: getattr(sys.modules[n], "__file__", None) for n in sys.modules.keys() - before}
        self._own_modules = {n for n, file in files.items() if file and self.is_own(file)}
        self._own_modules |= {MODULE_NAME} & sys.modules.keys()
        seen = set[str]().union(*self.loaded.values())
        self.loaded[None] |= {use("shipped", name) for name in self._read_unseen()} - seen

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._listening():
            yield
        self._is_replaying = True
        self._relay.replay(self)
        for name in self._read_unseen():
            self._keep(use("shipped", name))
        with suppress(FileNotFoundError):
            self.uses |= dict(map(json.loads, self._log.read_text().splitlines()))
        settled = (name for name in list(self.uses) if not name.startswith("unsettled:"))
        self.uses |= {name: self.uses[name] or self.environment.state(name) for name in settled}
        # The plan's fingerprints cover what loading gave there.
        for name in set[str]().union(*self.loaded.values()):
            if not name.startswith(("shipped:", "param", "module:")):
                was = self.environment.fingerprints.loaded.get(name)
                if was not in (None, self.environment.state(name)):
                    self.uses[use("unsettled", described(name))] = ""

    @contextmanager
    def _listening(self) -> Iterator[None]:
        self._shipped.reset()
        self._relay.follow_workers()
        with hooks.listening(self):
            yield

    def own_modules(self) -> list[Any]:
        modules = (sys.modules.get(name) for name in sorted(self._own_modules))
        return list(dict.fromkeys(filter(None, modules)))

    def _read_unseen(self) -> list[str]:
        """Compiled code and programs read files unseen. Only a program would read a module so."""
        names = self._shipped.read()
        return [name for name in names if self._has_started_a_program or not name.endswith(".py")]

    def note(self, kind: Kind, subject: str = "") -> None:
        self._note(use(kind, subject))

    def _note(self, name: str) -> None:
        if self._is_loading:
            self.loaded[self._statement()].add(name)
            if name.startswith(_CHANGEABLE):
                self.environment.state(name)  # as it is when it is read
        elif name not in self.uses:
            self._keep(name)

    def _keep(self, name: str) -> None:
        if len(self.uses) >= _MOST_USES:
            self.uses[use("unsettled", "one of the many files that it read")] = ""
            return
        self.uses[name] = state = (
            self.environment.state(name) if name.startswith(_CHANGEABLE) else ""
        )
        if os.getpid() != self._process:
            with self._log.open("a") as log:
                log.write(f"{json.dumps([name, state])}\n")

    def _frames(self) -> Iterator[FrameType]:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_globals.get("__name__") in (__name__, hooks.__name__):
            frame = frame.f_back
        while frame:
            if frame.f_globals.get("__name__") != hooks.__name__:  # as around an import
                yield frame
            frame = frame.f_back

    def _statement(self) -> Statement:
        for frame in self._frames():
            if frame.f_globals.get("__name__") == "podreduce.job.packaging.loading":
                break
            file = frame.f_code.co_filename
            if frame.f_code.co_name == "<module>" and self.is_own(file) and file[0] != "<":
                return file, frame.f_lineno
        return None

    def _is_by_the_job(self) -> bool:
        """The nearest frame that is the user's or ours tells."""
        if self._is_replaying:
            return True
        is_ours = False
        for frame in self._frames():
            module = str(frame.f_globals.get("__name__"))
            if module == "podreduce.io.outputs.reading":  # `mr.read_pairs` reads through the store
                return True
            if module in _WITHOUT_EFFECT or module.startswith("podreduce.cache"):
                return False
            if is_ours or (module.startswith(_OURS) and not module.startswith(_CALLERS)):
                is_ours = True
            elif module.startswith("podreduce.") or self.is_own(frame.f_code.co_filename):
                return True
        return not is_ours

    def on_param(self, name: str | None) -> None:
        """None means all of them, here and for variables."""
        if name is None:
            self.note("params")
        for each in self.environment.params if name is None else [name]:
            self.note("param", each)

    def on_variable(self, name: str | None) -> None:
        if self._is_by_the_job():
            self._note_variables(name)

    def _note_variables(self, name: str | None = None) -> None:
        if name is None:
            self.note("variables")
        for each in self.environment.variables if name is None else [name]:
            self.note("variable", each)

    def on_file(self, path: str, flags: int = os.O_RDONLY) -> None:
        path = os.path.abspath(path)
        if flags & (os.O_TRUNC | os.O_EXCL):
            self._written.add(path)
            if flags == os.O_EXCL:  # a folder is looked for only in order to make it
                for names in self.loaded.values():
                    names.discard(use("status", path))
                self.uses.pop(use("status", path), None)
        elif not flags & os.O_WRONLY and path not in self._written and self._is_by_the_job():
            with suppress(ValueError):  # it is no bytecode
                path = source_from_cache(path) if path.endswith(".pyc") else path
            self._note_path(path, is_folder=False)
            if path.endswith(".py") and self.is_own(path) and self._may_import_the_job(path):
                self.note("code")

    def on_status(self, path: str) -> None:
        """Of the job's own files, which there are and the modules count in other ways."""
        path = os.path.abspath(path)
        if path.endswith((".py", ".pyc")) or path in self._written or not self._is_by_the_job():
            return
        if (name := path.removeprefix(f"{self._workdir.local.code}/")) in self._shipped.paths:
            self.note("shipped", name)
        elif self._is_lasting(path) and not self._workdir.local.root.is_relative_to(path):
            self.note("status", path)

    def _may_import_the_job(self, path: str) -> bool:
        """Importing a module that is already loaded reads no file, and raises no event."""
        names = {part for name in self._own_modules for part in name.split(".")}
        with suppress(OSError):
            return not names.isdisjoint(re.findall(r"\w+", Path(path).read_text(errors="replace")))
        return False

    def on_folder(self, path: str) -> None:
        if self._is_by_the_job():
            self._note_path(os.path.abspath(path), is_folder=True)

    def _note_path(self, path: str, is_folder: bool) -> None:
        code = str(self._workdir.local.code)
        if path == code or path.startswith(f"{code}/"):
            name = path[len(code) + 1 :]
            self.note("shipped", f"{name}/" if name and is_folder else name)
        elif self._is_lasting(path):
            may_hash = len(self.uses) < _MOST_HASHED_FILES
            self._note(use("folder", path) if is_folder else file_use(path, may_hash))

    def _is_lasting(self, path: str) -> bool:
        if path.startswith((*_VOLATILE, f"{self._workdir.local.root}/")) or not self.is_own(path):
            return False
        with suppress(OSError, ValueError):  # a program may have made it for this attempt
            is_temporary = os.path.realpath(path).startswith(self._temporary)
            return not (is_temporary and os.stat(path).st_ctime_ns > self._began)
        return True

    def on_import(self, name: str) -> None:
        if name not in sys.stdlib_module_names and not self._is_loading and self._is_by_the_job():
            self.note("module", name)

    def on_look_up(self, module: str, name: str = "") -> None:
        """By pickle or importlib. A module that is not loaded yet has its file recorded."""
        if module in self._own_modules:
            is_class = isinstance(vars(sys.modules[module]).get(name.partition(".")[0]), type)
            self.note("classes" if is_class else "code")

    def on_unnamed_class(self) -> None:
        self.note("code")

    def on_connection(self) -> None:
        if self._is_by_the_job():
            self.note("network")

    def on_program(self, arguments: Sequence[str], folder: str | None) -> None:
        """What it reads is not seen, so this counts all that its command line may name."""
        if not self._is_by_the_job():
            return
        self._has_started_a_program = True
        self._note_variables()
        if any("multiprocessing" in each for each in arguments):  # it loads the whole job anew
            self.on_param(None)
            self.note("code")
        line = os.path.expandvars(" ".join(arguments))
        words = dict.fromkeys([".", *arguments, *_WORD.findall(line)])
        paths = [os.path.abspath(os.path.join(folder or "", os.path.expanduser(w))) for w in words]
        files = list(filter(os.path.isfile, paths))
        for path in paths:
            self._note_all_in(path)
        for word in (word for word in words if "/" not in word):
            if found := shutil.which(word, path=self.environment.variables.get("PATH")):
                self.note("program", word)
                files.append(found)
        for file in files:
            self._note_path(file, is_folder=False)
        if scripts := list(filter(_is_python, files)):
            folders = self.environment.variables.get("PYTHONPATH", "").split(os.pathsep)
            self._note_modules([*filter(None, folders), *map(os.path.dirname, scripts)])

    def _note_all_in(self, path: str) -> None:
        """What a folder holds, or a pattern matches. Access times show that for shipped files."""
        if path in self._named:
            return
        self._named.add(path)
        top = os.path.dirname(match[0]) if (match := _BEFORE_A_PATTERN.match(path)) else path
        is_too_wide = self._workdir.local.root.is_relative_to(top) or f"{top}/" == self._temporary
        if not os.path.isdir(top) or is_too_wide or not self._is_lasting(f"{top}/"):
            return
        found = glob.iglob(path if match else f"{path}/**", recursive=True, include_hidden=True)
        for count, each in enumerate(chain([top], found)):
            if count > _MOST_NAMED_FILES:
                self.note("unsettled", f"one of the many files in {top}")
                break
            self._note_path(each.rstrip("/"), os.path.isdir(each))

    def _note_modules(self, folders: Iterable[str]) -> None:
        for folder in map(os.path.abspath, folders):
            if not f"{folder}/".startswith(f"{self._workdir.local.root}/") and self.is_own(folder):
                self.note("modules", folder)


def _is_python(file: str) -> bool:
    with suppress(OSError), open(file, "rb") as opened:
        first = opened.readline(200)
        return "python" in Path(file).name or file.endswith(".py") or b"python" in first
    return False
