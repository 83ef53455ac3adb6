"""A fingerprint of each of a job's functions.

It holds a digest of each function, value and package that the function can reach, under a name that
a user would know. So a message can say what has changed. When the reach cannot be told, all of the
job's code counts.
"""

import ast
import hashlib
import os
import platform
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from msgspec.structs import replace

from podreduce.cache.dependencies import Dependencies
from podreduce.cache.digests import PACKAGE, Fingerprint, digest, file_digest
from podreduce.cache.effects import Effects
from podreduce.cache.environment import CodeFingerprints, Environment, key_of
from podreduce.cache.hooks import Statement
from podreduce.cache.own_code import LARGEST_SCRIPT, words_in
from podreduce.cache.recording import Recording
from podreduce.cache.uses import Use
from podreduce.cache.values import Digester, Walk
from podreduce.cache.variables import is_of_the_session
from podreduce.common.tracer import version_of
from podreduce.job.aggregates import Aggregate
from podreduce.job.mappers import Wrapped
from podreduce.job.packaging.loading import MODULE_NAME
from podreduce.job.packaging.process_state import current_settings
from podreduce.job.packaging.sources import file_of, is_installed
from podreduce.job.step import BUILT_IN_REDUCERS, Step
from podreduce.job.streaming import Streaming
from podreduce.spec.entry_point import CARRIED_FILE
from podreduce.spec.task_spec import StreamingSpec, TaskSpec
from podreduce.workdir.access import Workdir
from podreduce.workdir.plan import Action, FrozenCode

_READ_BY_THE_C_LIBRARY = ("TZ", "LANG", "LC_ALL", "LC_COLLATE", "LC_CTYPE")
_TASK_NUMBER = "mapreduce_task_partition"
# The lines of a RECORD that depend on the folders that pip happened to work in.
_SCRIPTS, _ORIGIN = re.compile(rb"\n\.\..*"), re.compile(rb"/direct_url\.json.*")


class Fingerprinter:
    """Takes the fingerprints of a job's functions, for the plan.

    Make it once the job's files are in place, and load the job inside `recording.loading()`.
    """

    def __init__(
        self, workdir: Workdir, spec: TaskSpec, code: FrozenCode, shipped: dict[str, str]
    ) -> None:
        self._workdir, self._spec, self._entry = workdir, spec, code.entry
        folders = (code.user_folder, code.entry.folder if code.entry else "")
        self._known = CodeFingerprints(
            shipped=shipped,
            packages=sorted({p.name.partition(".")[0] for p in workdir.local.packages.glob("*")}),
            folders=list(filter(None, folders)) if code.user_folder else [],
        )
        self.environment = Environment(spec.params, {}, spec.own_variables, lambda: self._known)
        self.recording = Recording(workdir, self.environment, spec.mounts, bool(spec.cache))
        self._digester = Digester(str(workdir.local.root), self.recording.code.is_own)
        self._common = self._of_the_machine()
        self.dependencies = Dependencies(
            workdir, shipped, code.user_folder, by_content=bool(spec.cache)
        )

    def _of_the_machine(self) -> Fingerprint:
        """A pod may run without the tracer, so the variables that it is given count for all."""
        spec, environment = self._spec, self.environment
        given = environment.lasting_variables if spec.has_env_from else spec.variables
        names = (*_READ_BY_THE_C_LIBRARY, *given)
        return _states(environment.use_of("variable", name) for name in names) | {
            "Python": digest(sys.version, platform.machine()),
            **dict(_packages(self._workdir)),
        }

    def of_job(self, steps: Sequence[Step]) -> CodeFingerprints:
        if isinstance(mapper := steps[0].map, Streaming):
            return self._of_streaming(mapper.programs, mapper.shuffles)
        return self._of_python(steps, self._entry.arguments if self._entry else None)

    def _of_streaming(self, streaming: StreamingSpec, shuffles: bool) -> CodeFingerprints:
        settings = {"the -D settings": digest(sorted(streaming.options.items()))}
        commands = f"{streaming.mapper} {streaming.combiner} {streaming.reducer}"
        named = filter(is_of_the_session, re.findall(r"\w+", commands))
        variables = _states(self.environment.use_of("variable", name) for name in named)
        common = (
            self._common
            | settings
            | variables
            | {"the params": digest(sorted(self._spec.params.items()))}
        )
        combiner = {"the combiner": digest(streaming.combiner)}
        mapper = {"the mapper": digest(streaming.mapper)}
        if self._reads_its_number(f"{streaming.mapper} {streaming.combiner}"):
            # Another job may give the same shard another number.
            mapper[f"{_TASK_NUMBER} may have"] = digest(self._workdir.assignment.job_uid)
        mapping, reducing, writing = map(key_of, (Action(0, 0), Action(0), Action(1, 0)))
        return self._settled(
            functions={
                mapping: common | combiner | mapper,
                reducing: common | {"the reducer": digest(streaming.reducer)},
                writing: self._common,  # with `rowsPerFile`
            },
            fixed={mapping: settings | combiner, reducing: {}, writing: {}},
            shape=digest("streaming", streaming.reducer is None, shuffles),
        )

    def _reads_its_number(self, command: str) -> bool:
        """A program's variables are not traced, so this looks for the name in its scripts."""
        paths = [self._workdir.local.code / word for word in re.findall(r"[\w./-]{1,255}", command)]
        scripts = (p for p in paths if p.is_file() and p.stat().st_size < LARGEST_SCRIPT)
        return _TASK_NUMBER in command or any(_TASK_NUMBER in words_in(each) for each in scripts)

    def _of_python(self, steps: Sequence[Step], arguments: list[str] | None) -> CodeFingerprints:
        digester, modules = self._digester, self.recording.code.modules
        trees = dict(_trees(modules))
        effects, covered = self._effects(trees)
        data = (use for use in covered if use.subject not in self.recording.code.files)
        whole = _states(data) | {_shown(m): _of_source(m, tree) for m, tree in trees.items()}
        whole["the values from the program"] = digest(self._known.shipped.get(CARRIED_FILE))
        whole["the command's arguments"] = digest(arguments)
        settings = {"the decimal context, locale or time zone": digest(current_settings())}
        common = self._common | settings

        def of(functions: Mapping[str, Any], others: Sequence[Walk] = ()) -> Fingerprint:
            given = ((role, each) for role, each in functions.items() if each is not None)
            walks = [digester.of_value(_label(role, each), (role, each)) for role, each in given]
            found = digester.fingerprint([*walks, *others])
            if found is None:  # the walks still tell which functions they are, as far as they got
                return whole | {each.label: each.hash.hexdigest() for each in walks}
            return found

        functions, calls, fixed = {}, {}, {}
        for action, own, unchangeable in _functions(steps):
            key, besides = key_of(action), common | self.dependencies.of_step(steps[action.step])
            functions[key] = besides | of(own | unchangeable, effects)
            calls[key] = besides | of({action.kind: own[action.kind]}, effects)
            fixed[key] = of(unchangeable)
        classes = [v for m in modules for v in vars(m).values() if isinstance(v, type)]
        return self._settled(
            functions=functions,
            calls=calls,
            own_orders=[key_of(a) for a, _, shared in _functions(steps) if _has_own_order(shared)],
            fixed=fixed,
            shape=digest(*map(_place_of, steps)),
            covered=covered,
            code=digest(sorted(whole.items())),
            classes=digest(sorted(of({"classes": classes}).items())),
        )

    def _settled(self, **found: Any) -> CodeFingerprints:
        self.environment.fingerprints = replace(self._known, **found)
        return self.environment.fingerprints

    def _effects(self, trees: Mapping[ModuleType, ast.Module]) -> tuple[list[Walk], list[Use]]:
        """The statements that count for every function, and what only the others have read."""
        effects, walks, lines = Effects(trees), [], set[Statement]()
        for module in trees:
            for statement in effects.statements(module):
                code = compile(ast.Module([statement], []), "", "exec", dont_inherit=True)
                label = f"the top level of {_shown(module)}"
                walks.append(self._digester.of_code(label, code, vars(module)))
                nodes = (n for n in ast.walk(statement) if isinstance(n, ast.expr | ast.stmt))
                first, last = min(node.lineno for node in nodes), statement.end_lineno or 0
                lines |= {(str(module.__file__), line) for line in range(first, last + 1)}
        files = {module.__file__ for module in trees}

        def is_covered(use: Use) -> bool:
            readers = self.recording.python.readers_of(use)
            return use.subject in files or all(
                each and each[0] in files and each not in lines for each in readers
            )

        return walks, list(filter(is_covered, self.recording.loaded))


def _states(uses: Iterable[Use]) -> Fingerprint:
    found: Fingerprint = {}
    for use in sorted(uses):
        found[use.name] = digest(found.get(use.name), use.state)
    return found


def _functions(steps: Sequence[Step]) -> Iterator[tuple[Action, dict[str, Any], dict[str, Any]]]:
    """For each action: what only it runs, and what its tasks must all agree on."""
    for number, step in enumerate(steps):
        schema = {"schema": step.schema, "write": step.write}
        shuffle = {
            "partition_by": step.partition_by,
            "sort_values_by": step.sort_values_by,
            "combine": step.aggregate or step.combiner,
        }
        for edge, origin in enumerate(step.origins):
            is_whole = origin is None and isinstance(step.map, Mapping)
            own = {"map": step.map if is_whole else step.mapper_for(origin), "read": step.read}
            yield Action(number, edge), own, shuffle if step.shuffles else schema
        if step.shuffles:
            yield Action(number), {"reduce": step.reduce}, schema


def _has_own_order(shared: Mapping[str, Any]) -> bool:
    return any(
        callable(each) and each not in BUILT_IN_REDUCERS and not isinstance(each, Aggregate)
        for each in shared.values()
    )


def _label(role: str, function: Any) -> str:
    inner = function.function if isinstance(function, Wrapped) else function
    name = getattr(inner, "__name__", "<")
    return f"the {role}" if name.startswith("<") or role == "combine" else name


def _place_of(step: Step) -> object:
    names = sorted(map(str, step.map)) if isinstance(step.map, Mapping) else None
    loop = step.loop and (step.loop.start, step.loop.end, step.loop.last)
    order = step.shuffles, step.reducers, step.total_order, step.spreads
    suffix = step.suffix if step.write else None
    return step.label, step.origins, names, step.side, step.outputs, loop, order, suffix


def _trees(modules: Iterable[ModuleType]) -> Iterator[tuple[ModuleType, ast.Module]]:
    for module in modules:
        if path := file_of(module):
            with suppress(SyntaxError, ValueError, RecursionError):
                yield module, ast.parse(path.read_bytes())


def _of_source(module: ModuleType, tree: ast.Module) -> str:
    """Comments and layout count only if the code may read them."""
    code = ast.dump(tree)
    return file_digest(Path(str(module.__file__))) if "getsource" in code else digest(code)


def _shown(module: ModuleType) -> str:
    """The name of the job's own file does not count."""
    return "the job's file" if module.__name__ == MODULE_NAME else f"the module {module.__name__}"


def _packages(workdir: Workdir) -> Iterator[tuple[str, str]]:
    """A package's RECORD has a hash of each of its files, so this sees behind an image's tag."""
    folders = [workdir.local.packages, *map(Path, filter(None, sys.path))]
    for folder in reversed(folders):  # the first that has a package is the one that counts
        for listing in (*folder.glob("*.dist-info/RECORD"), *folder.glob("*.egg-info/PKG-INFO")):
            own = _ORIGIN.sub(b"", _SCRIPTS.sub(b"", b"\n" + listing.read_bytes()))
            if folder == workdir.local.packages:  # pip takes a wheel that lists no hashes
                lines = own.splitlines()
                bare = (folder / os.fsdecode(line[:-2]) for line in lines if line.endswith(b",,"))
                own += b"".join(
                    file_digest(p).encode() for p in bare if p != listing and p.is_file()
                )
            name = listing.parent.stem.partition("-")[0]
            yield PACKAGE + name, hashlib.sha256(own).hexdigest()[:32]
    if not is_installed(__file__):
        yield "podreduce", _own_source()


@cache
def _own_source() -> str:
    """In a checkout, podreduce has no RECORD. A process keeps the code that it has imported."""
    walk = os.walk(Path(__file__).parents[1])  # `rglob` would add 15 ms to every run
    files = (f"{folder}/{name}" for folder, _, names in walk for name in names)
    return digest(*(version_of(file) for file in sorted(files) if file.endswith(".py")))
