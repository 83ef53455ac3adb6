"""Finding the job in a folder of code."""

import importlib
import io
import pickle
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any

from podreduce.errors import JobError
from podreduce.model.context import enter_child_process, params, task_scope
from podreduce.model.step import JobDefinition, Step
from podreduce.spec.entry_point import EntryPoint

# Whatever the file is called, so that a job in `csv.py` or `sort.py` replaces no other module.
_MODULE_NAME = "podreduce_job"
_GUARD_ADVICE = "What is defined under `if __name__ == '__main__':` does not exist in a task."


def load_steps(entry: EntryPoint, folder: Path) -> tuple[Step, ...]:
    """Runs the user's module. `folder` must be on the import path."""
    module = importlib.import_module(entry.module) if entry.module else _run_file(entry, folder)
    where = entry.module or entry.file
    if entry.steps:
        steps: tuple[Step, ...] = _StepUnpickler(entry, module).load()
        return steps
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
    if entry.outlines and entry.outlines != [step.outline() for step in job.steps]:
        raise JobError(
            "CodeError",
            f"`{entry.variable}` in {where} is another job when the file is loaded. Define its "
            f"functions with def at the top level. {_GUARD_ADVICE}",
        )
    return job.steps


def _run_file(entry: EntryPoint, folder: Path) -> ModuleType:
    path = folder / str(entry.file)
    if not path.is_file():
        raise JobError("CodeMissing", f"The job's code has no file {entry.file}.")
    # A process that `multiprocessing` spawns finds the job's functions by importing this.
    stand_in = folder / f"{_MODULE_NAME}.py"
    if stand_in != path:
        call = f"load_in_child({str(path)!r}, {dict(params)!r})"
        stand_in.write_text(f"from {__name__} import load_in_child\n{call}\n", encoding="utf-8")
    return _execute(path)


def load_in_child(path: str, task_params: dict[str, str]) -> None:
    with task_scope(task_params):
        _execute(Path(path))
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
    loader = SourceFileLoader(_MODULE_NAME, str(path))
    spec = spec_from_loader(_MODULE_NAME, loader)
    assert spec is not None
    module = sys.modules[_MODULE_NAME] = module_from_spec(spec)
    loader.exec_module(module)
    return module


class _StepUnpickler(pickle.Unpickler):
    def __init__(self, entry: EntryPoint, module: ModuleType) -> None:
        super().__init__(io.BytesIO(entry.steps or b""))
        self._entry = entry
        self._module = module

    def find_class(self, module_name: str, name: str, /) -> Any:
        if module_name != self._entry.known_as:
            return super().find_class(module_name, name)
        if not hasattr(self._module, name.partition(".")[0]):
            where = self._entry.module or self._entry.file
            raise JobError("CodeError", f"{where} does not define `{name}`. {_GUARD_ADVICE}")
        return super().find_class(self._module.__name__, name)
