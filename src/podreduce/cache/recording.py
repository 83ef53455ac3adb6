"""Recording what users' code reads besides its input.

The tracer logs the paths and the programs, and `hooks.py` adds what only Python can tell. A
recording turns that log into a list of uses. The cache and a resume both rely on this list to know
when a result is out of date, so whatever the tracer could not see is a use too, and is never valid.
"""

import os
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import cast

from podreduce.cache.environment import Environment
from podreduce.cache.hooks import PythonReads
from podreduce.cache.own_code import LARGEST_SCRIPT, OwnCode, words_in
from podreduce.cache.paths import PathUses
from podreduce.cache.uses import Kind, Use, UseList
from podreduce.cache.variables import is_of_the_session
from podreduce.common import tracer
from podreduce.errors import JobError
from podreduce.job.packaging.loading import MODULE_NAME
from podreduce.spec.task_spec import MountKind
from podreduce.workdir.access import Workdir

# It is statically linked, and only tells `ctypes.util.find_library` what libraries there are.
_HARMLESS_PROGRAMS = ("ldconfig", "ldconfig.real")
_ADVICE = "list the files that it reads in depends_on"


class Recording:
    """The things that one attempt's code has read.

    `loaded` has what was read as the job was loaded, and `uses` all that a result depends on.
    """

    def __init__(
        self,
        workdir: Workdir,
        environment: Environment,
        mounts: Mapping[str, MountKind],
        has_cache: bool,
    ) -> None:
        self.environment = environment
        self.loaded: list[Use] = []
        self.uses = UseList(workdir.local.spills / "uses")
        self._local = workdir.local
        self._log = tracer.Log(str(workdir.local.spills / "trace"))
        self.code = OwnCode(workdir.local)
        self._paths = PathUses(workdir.local, environment, self.code, mounts, has_cache)
        self.python = PythonReads(
            self._log, self.code, str(workdir.local.code), environment.import_path
        )
        self._unanswered = Counter[str]()  # programs that were started, and lack the tracer
        self._answered: set[str] = set()
        self._hidden: set[str] = set()
        self._has_started_a_program = False
        self._watches_for_spawning = environment.needs_no_tracer

    @contextmanager
    def loading(self) -> Iterator[None]:
        with self.code.loading(), self._log.tracing(), self.python.listening(is_loading=True):
            yield
        self.loaded = list(dict.fromkeys(self._new_uses(is_loaded=False)))

    @contextmanager
    def running(self) -> Iterator[None]:
        self.uses.extend(self._not_covered())
        if self.environment.needs_no_tracer:
            self.uses.extend(self._all_of_a_pod())
        with self._log.tracing(), self.python.listening(is_loading=False):
            yield
        self.collect()
        self.uses.extend(self._paths.of_made_files())

    def _not_covered(self) -> Iterator[Use]:
        """The fingerprints are of the values that the plan loaded, which must be this task's."""
        for use in self.loaded:
            if (state := self._covered.get(use[:2])) is None:
                yield use
            elif state != use.state:
                yield Use("unknown", f"{use.change} while the job ran")

    @cached_property
    def _covered(self) -> dict[tuple[Kind, str], str]:
        return {use[:2]: use.state for use in self.environment.fingerprints.covered}

    def _all_of_a_pod(self) -> Iterator[Use]:
        use_of, code = self.environment.use_of, self._local.code
        yield from (use_of("image"), use_of("shipped", "/"))
        for name in self.environment.fingerprints.shipped:
            if str(code / name) not in self.code.files:
                yield use_of("shipped", name)

    def collect(self) -> None:
        """Adds to `uses` what has been read since the last call."""
        with tracer.paused:
            if self._log.has_news():
                self.uses.extend(self._new_uses(is_loaded=True))
            # Without the tracer, nothing tells which params a spawned process has read.
            if self._watches_for_spawning and "multiprocessing.spawn" in sys.modules:
                self._watches_for_spawning = False
                self.uses.extend(self._all_of("param"))

    def uses_since(self, size: int, is_vouched_for: bool) -> tuple[bytes, int]:
        """For a journal: what its latest calls may depend on, and the size to ask with next time.

        A program that another call has just started may not have answered yet, so only one that has
        never answered is taken to be hidden.
        """
        further: list[Use] = []
        has_news = self._log.has_news()
        self.collect()
        if has_news:
            further += self._paths.of_made_files(only_new=True)
        further += [] if is_vouched_for else self.unseen(self._answered)
        return self.uses.since(size) + b"".join(map(Use.encoded, further)), self.uses.size

    def unseen(self, trusted: Collection[str] = ()) -> list[Use]:
        """What may have read files without the tracer's knowing, as far as has been collected."""
        if not tracer.loaded_library():
            reasons = [] if self.environment.needs_no_tracer else ["the tracer is not loaded"]
        elif not self._log.is_whole:
            reasons = ["the tracer could not write its log"]
        else:
            silent = (n for n, count in self._unanswered.items() if count > 0 and n not in trusted)
            hidden = self._hidden.union(silent).difference(_HARMLESS_PROGRAMS)
            reasons = [f"the tracer cannot see into {name}" for name in sorted(hidden)]
        return [Use("unknown", f"{reason}, so {_ADVICE}") for reason in reasons]

    def end_function(self, is_vouched_for: bool) -> None:
        """With `depends_on`, the user answers for what the tracer could not see."""
        self.collect()
        if is_vouched_for:
            self._unanswered.clear()
            self._hidden.clear()
        else:
            self.uses.extend(self.unseen())

    def _new_uses(self, is_loaded: bool) -> Iterator[Use]:
        with self._log.new_records() as records:
            self._paths.find_made(records)
            for record in records:
                yield from self._uses_in(record, is_loaded)

    def _uses_in(self, record: tracer.Record, is_loaded: bool) -> Iterable[Use]:
        event, _, subject = record
        match event:
            case tracer.NOTE:
                kind, _, name = subject.partition(":")
                return self._noted_uses(cast(Kind, kind), name)
            case tracer.VARIABLE:
                return self._noted_uses("variable", subject)
            case tracer.STARTING:
                self._unanswered[subject] += 1
                is_first, self._has_started_a_program = not self._has_started_a_program, True
                return self._all_of("variable") if is_first else ()
            case tracer.STARTED | tracer.NOT_STARTED:
                self._unanswered[subject] -= 1
                self._answered |= {subject} if event == tracer.STARTED else set()
                return ()
            case tracer.HIDDEN:
                self._hidden.add(subject)
                return ()
        return self._path_uses(record, is_loaded)

    def _path_uses(self, record: tracer.Record, is_loaded: bool) -> Iterator[Use]:
        path = record.subject
        if is_loaded and path == f"{self._local.code}/{MODULE_NAME}.py":
            # A process that `multiprocessing` has spawned loads the whole job anew.
            yield from self._all_of("param")
        elif path in self.code.files and self._is_only_loading_or_quoting(path, is_loaded):
            return
        elif use := self._paths.of(record):
            if use.kind == "shipped":
                self._require_shipped(use.subject)
                yield from self._variables_named_in(path) if self._has_started_a_program else ()
            yield use
            if is_loaded and path.endswith(".py") and self.code.may_be_imported_by(path):
                yield self.environment.use_of("code")

    def _is_only_loading_or_quoting(self, source: str, is_loaded: bool) -> bool:
        """A warning or a traceback reads the job's source, and only a program would run it again.

        A module that was not shipped may have changed since the plan, so loading it is a use.
        """
        if is_loaded:
            return not self._has_started_a_program
        return source.startswith(f"{self._local.code}/")

    def _noted_uses(self, kind: Kind, name: str) -> Iterable[Use]:
        if kind in ("variables", "params"):
            return self._all_of("param" if kind == "params" else "variable")
        if kind == "variable" and is_of_the_session(name) and name not in self.code.words:
            return ()
        return [self.environment.use_of(kind, name)]

    def _all_of(self, kind: Kind) -> Iterator[Use]:
        environment = self.environment
        yield environment.use_of("params" if kind == "param" else "variables")
        for name in sorted(environment.params if kind == "param" else environment.variables):
            yield from self._noted_uses(kind, name)

    def _variables_named_in(self, script: str) -> Iterator[Use]:
        """A shipped script is the job's own code too."""
        if os.path.isfile(script) and os.path.getsize(script) < LARGEST_SCRIPT:
            for name in filter(is_of_the_session, sorted(words_in(script))):
                yield self.environment.use_of("variable", name)

    def _require_shipped(self, name: str) -> None:
        if self.environment.was_left_behind(name := name.rstrip("/")):
            raise JobError(
                "CodeMissing",
                f"The job's code looked for {name}, which lies beside the job but was not "
                f"shipped. A task has a folder of its own, so add --file {name} (code.files).",
            )
