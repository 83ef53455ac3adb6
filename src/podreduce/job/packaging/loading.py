"""Finding the job in a folder of code."""

import functools
import importlib
import io
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from podreduce.common import tracer
from podreduce.common.pickling import noting_classes
from podreduce.errors import JobError
from podreduce.job.graph import JobDefinition
from podreduce.job.packaging.notebook_cells import show_sources
from podreduce.job.packaging.process_state import apply_state
from podreduce.job.packaging.sources import is_own
from podreduce.job.runtime import enter_child_process, task_scope, unwatched_params
from podreduce.job.step import Step
from podreduce.spec.entry_point import CARRIED_FILE, EntryPoint
from podreduce.spec.migrations.bundle import current_name, current_steps

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"

# Whatever the file is called, so that a job in `csv.py` or `sort.py` replaces no other module.
MODULE_NAME = "podreduce_job"
_GUARD_ADVICE = "What is defined under `if __name__ == '__main__':` does not exist in a task."


def load_steps(entry: EntryPoint, folder: Path) -> tuple[Step, ...]:
    """Runs the user's module. `folder` must be on the import path."""
    _require_python(entry.python)
    if entry.arguments is not None:
        sys.argv[1:] = entry.arguments
    given = {name: os.environ.get(name) for name in entry.state.variables} if entry.state else {}
    with noting_classes(_may_be_the_jobs):
        module = _import(entry, folder)
        steps: tuple[Step, ...] | None = _take_carried(folder) if entry.carries else None
    if entry.state:
        apply_state(entry.state, given)
    where = entry.module or entry.file
    if entry.steps:
        steps = _Unpickler(entry.steps, folder, entry.known_as).load()
    if steps:
        return current_steps(steps)
    job = getattr(module, entry.variable, None)
    if job is None:
        raise JobError(
            "CodeError",
            f"{where} has no variable `{entry.variable}`. Write, at the top level: "
            f"{entry.variable} = mr.Job(map=..., reduce=...). {_GUARD_ADVICE}",
        )
    if not isinstance(job, JobDefinition):
        kind = type(job).__name__
        raise JobError("CodeError", f"`{entry.variable}` in {where} is a {kind}, not an mr.Job.")
    if entry.expected_steps and entry.expected_steps != [step.outline() for step in job.steps]:
        raise JobError(
            "CodeError",
            f"`{entry.variable}` in {where} is another job when the file is loaded. Define its "
            f"functions with def at the top level. {_GUARD_ADVICE}",
        )
    return job.steps


def _require_python(wanted: str | None) -> None:
    if wanted not in (None, PYTHON):
        raise JobError(
            "CodeError",
            f"The job's functions were sent as bytecode of Python {wanted}, and the worker has "
            f"{PYTHON}. Put them in a .py file, or build a worker that matches: make images "
            f"BUILD_IMAGE=python:{wanted}-bookworm BASE_IMAGE=python:{wanted}-slim-bookworm",
        )


def _import(entry: EntryPoint, folder: Path) -> ModuleType:
    if entry.module:
        sys.modules[MODULE_NAME] = importlib.import_module(entry.module)
    elif entry.file:
        _run_file(entry, folder)
    else:  # the job comes from a notebook or the prompt
        sys.modules[MODULE_NAME] = ModuleType(MODULE_NAME)
    return sys.modules[MODULE_NAME]


def _may_be_the_jobs(module: str) -> bool:
    """`dataclasses.make_dataclass` says that its classes are from `types`."""
    return module == "types" or is_own(sys.modules.get(module))


def _take_carried(folder: Path) -> Any:
    """Sets the globals that the caller had changed, and returns the steps if they came too."""
    unpickler = _Unpickler((folder / CARRIED_FILE).read_bytes(), folder)
    changed, steps = unpickler.load()
    with suppress(EOFError):  # a bundle may be from before sources came along
        show_sources(unpickler.load())
    for owner, name, value in changed:
        if isinstance(owner, FunctionType) and name in owner.__code__.co_freevars:
            cells = owner.__closure__ or ()
            cells[owner.__code__.co_freevars.index(name)].cell_contents = value
        else:
            setattr(owner, name, value)
    return steps


class _Unpickler(pickle.Unpickler):
    """`job_module` is what the pickle calls the job's own file, if it names that."""

    def __init__(self, data: bytes, folder: Path, job_module: str | None = None) -> None:
        super().__init__(io.BytesIO(data))
        self._folder = folder
        self._job_module = job_module

    def find_class(self, module: str, name: str, /) -> Any:
        if module != self._job_module:
            return super().find_class(*current_name(module, name))
        first, *rest = name.split(".")
        return functools.reduce(getattr, rest, find_in_job_file(first))

    def persistent_load(self, pieces: Any) -> Any:
        kind, root, name = pieces
        with tracer.paused:  # it is no fault of the job's if the file was not shipped
            is_shipped = os.path.isfile(self._folder / name)
        return kind(self._folder / name if is_shipped else root + name)


def find_in_job_file(name: str | None) -> Any:
    """Carried values refer to this. With no name, it gives the module itself."""
    module = sys.modules[MODULE_NAME]
    if name and not hasattr(module, name):
        raise JobError("CodeError", f"The job's file does not define `{name}`. {_GUARD_ADVICE}")
    return getattr(module, name) if name else module


def cached_again(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _run_file(entry: EntryPoint, folder: Path) -> ModuleType:
    path = folder / str(entry.file)
    if not path.is_file():
        raise JobError("CodeMissing", f"The job's code has no file {entry.file}.")
    # A process that `multiprocessing` spawns finds the job's functions by importing this.
    stand_in = folder / f"{MODULE_NAME}.py"
    if stand_in != path:
        call = f"load_in_child({str(path)!r}, {unwatched_params()!r})"
        stand_in.write_text(f"from {__name__} import load_in_child\n{call}\n", encoding="utf-8")
    return _execute(path)


def load_in_child(path: str, task_params: dict[str, str]) -> None:
    with task_scope(task_params), noting_classes(_may_be_the_jobs):
        _execute(Path(path))
        if Path(path).with_name(CARRIED_FILE).exists():
            _take_carried(Path(path).parent)
    enter_child_process(task_params)


def _import_namesake(path: Path) -> None:
    """Imports the standard module of the job file's name first, so that the job cannot hide it."""
    if path.stem in sys.stdlib_module_names:
        whole = sys.path
        sys.path = [folder for folder in whole if Path(folder).resolve() != path.parent.resolve()]
        with suppress(ImportError):
            importlib.import_module(path.stem)
        sys.path = whole


def _execute(path: Path) -> ModuleType:
    _import_namesake(path)
    loader = SourceFileLoader(MODULE_NAME, str(path))
    spec = spec_from_loader(MODULE_NAME, loader)
    assert spec is not None
    module = sys.modules[MODULE_NAME] = module_from_spec(spec)
    loader.exec_module(module)
    return module
