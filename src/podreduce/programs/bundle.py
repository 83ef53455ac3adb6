"""Packing a job's file and the modules beside it that it imports into a zip."""

import ast
import io
import pickle
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import msgspec

from podreduce.errors import JobError
from podreduce.model.step import JobDefinition
from podreduce.spec.entry_point import ENTRY_FILE, EntryPoint


def bundle_file(path: Path) -> bytes:
    """The same files give the same bytes."""
    if not path.is_file():
        raise JobError("CodeMissing", f"The job's file {path} does not exist.")
    real = path.resolve()
    return _zipped(real.parent, real, EntryPoint(file=real.name))


def bundle_job(job: JobDefinition) -> bytes:
    """Tasks load the job's file again; its steps travel as references to functions there."""
    pickler = _ReferencePickler()
    steps = pickler.references_to(job)
    name = "__main__" if "__main__" in pickler.modules else job.defined_in
    module = sys.modules.get(name)
    path = Path(getattr(module, "__file__", None) or "").resolve()
    if module is None or not path.is_file():
        raise JobError(
            "CodeMissing",
            "Tasks load the job from its file, and this one has none. Move its functions from "
            "the prompt or notebook to a .py file, and import them.",
        )
    variable = "job" if steps else _variable_of(job, module)
    root, dotted = _import_root(module, path)
    entry = EntryPoint(
        file=None if dotted else path.name,
        module=dotted,
        variable=variable,
        outlines=None if steps else [step.outline() for step in job.steps],
        steps=steps,
        known_as=name,
    )
    return _zipped(root, path, entry)


class _ReferencePickler(pickle.Pickler):
    def __init__(self) -> None:
        self._buffer = io.BytesIO()
        self.modules: set[str] = set()
        super().__init__(self._buffer)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType | type):
            self.modules.add(value.__module__)
        return NotImplemented

    def references_to(self, job: JobDefinition) -> bytes | None:
        """None if a function has no name to be found by, as a lambda has none."""
        try:
            self.dump(job.steps)
        except (pickle.PicklingError, AttributeError, TypeError):
            self.modules.clear()
            return None
        return self._buffer.getvalue()


def _variable_of(job: JobDefinition, module: ModuleType) -> str:
    for name, value in vars(module).items():
        if value is job:
            return name
    raise JobError(
        "CodeMissing",
        "Tasks load the job from its file, and could not find this one there. Define its "
        "functions with def at the top level of the file, or assign the job to a variable "
        "there. Pass values that change between runs as params.",
    )


def _import_root(module: ModuleType, path: Path) -> tuple[Path, str | None]:
    """Where imports start, and the module's dotted name if it is inside a package."""
    names = module.__spec__.name.split(".") if module.__spec__ else []
    parts = (path.parent if path.stem == "__init__" else path.with_suffix("")).parts
    in_package = bool(module.__package__) and list(parts[-len(names) :]) == names
    return (Path(*parts[: -len(names)]), ".".join(names)) if in_package else (path.parent, None)


def _zipped(root: Path, main: Path, entry: EntryPoint) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(ENTRY_FILE), msgspec.json.encode(entry))
        for path in sorted(_reachable(root, main)):
            archive.writestr(zipfile.ZipInfo(path.relative_to(root).as_posix()), path.read_bytes())
    return buffer.getvalue()


def _reachable(root: Path, main: Path) -> set[Path]:
    found: set[Path] = set()
    waiting = [main, *_files_of(root, main.relative_to(root).parent.parts)]
    while waiting:
        path = waiting.pop()
        if path not in found:
            found.add(path)
            for dotted in _imports(path, path.relative_to(root).parent.parts):
                waiting += _files_of(root, dotted)
    return found


def _imports(path: Path, package: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Found without running the file, so imports inside functions count too."""
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return  # the plan reports it, with its line
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            base += tuple(node.module.split(".")) if node.module else ()
            yield from ((*base, alias.name) for alias in node.names)


def _files_of(root: Path, dotted: tuple[str, ...]) -> Iterator[Path]:
    if dotted[:1] == ("podreduce",):
        return
    for depth in range(1, len(dotted) + 1):
        stem = root.joinpath(*dotted[:depth])
        yield from filter(Path.is_file, (stem / "__init__.py", Path(f"{stem}.py")))
