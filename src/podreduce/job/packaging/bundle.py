"""Packing a job's code into a zip. The same files give the same bytes."""

import io
import sys
import zipfile
from pathlib import Path
from types import ModuleType

import msgspec
from msgspec.structs import replace

from podreduce.common.urls import in_utf8
from podreduce.errors import JobError
from podreduce.job.graph import JobDefinition
from podreduce.job.packaging import sources
from podreduce.job.packaging.loading import PYTHON
from podreduce.spec.entry_point import CARRIED_FILE, ENTRY_FILE, EntryPoint


def bundle_named(job: str) -> bytes:
    """`job` is a file or a module, and may end in the variable's name: `daily.py:top10`."""
    name, colon, variable = job.rpartition(":")
    if Path(job).is_file() or not (colon and variable.isidentifier()):
        name, variable = job, "job"
    if not Path(name).is_file() and _is_module_name(name):
        if (path := _find_module(name)) is None:  # it may be installed only where the tasks run
            return _zipped({}, EntryPoint(module=name, variable=variable))
        root = path.parents[name.count(".") + (path.stem == "__init__")]
    elif Path(name).is_file():
        path = Path(name).resolve()
        root = sources.root_of_file(path)
    else:
        raise JobError("CodeMissing", f"The job's file {name} does not exist.")
    return _zipped(sources.files_for(root, path), replace(_entry(root, path), variable=variable))


def _is_module_name(name: str) -> bool:
    return not name.endswith(".py") and all(map(str.isidentifier, name.split(".")))


def _find_module(name: str) -> Path | None:
    """Without importing it, and only if it is the user's own."""
    for folder in (Path.cwd(), *map(Path, sys.path)):
        stem = folder.resolve().joinpath(*name.split("."))
        for path in filter(Path.is_file, (stem / "__init__.py", stem.with_suffix(".py"))):
            return None if sources.is_installed(str(path)) else path
    return None


def bundle_job(job: JobDefinition) -> bytes:
    """Tasks load the job's files again. What those would not give them travels as a pickle."""
    from podreduce.job.packaging.caller import Caller, arguments_for
    from podreduce.job.packaging.main_module import carried, holds_changes

    caller = Caller(job.steps)
    home = sys.modules.get(job.defined_in)
    variable = _variable_of(job, home) if sources.file_of(home) else None
    if variable and (caller.has_assigned(variable) or holds_changes(caller)):
        variable = None
    pickle = carried(caller, None if variable else job.steps)
    names = {
        *(pickle.modules if pickle else ()),
        *(module.__name__ for module in caller.job.modules),
    }
    if not variable or (pickle and "__main__" in pickle.modules and job.defined_in != "__main__"):
        home, variable = sys.modules["__main__"] if "__main__" in names else None, None
        pickle = carried(caller, job.steps)

    files: sources.Files = {}
    entry = EntryPoint()
    for module in (*map(sys.modules.get, sorted(names)), home):
        if (
            module
            and (module is home or sources.is_own(module))
            and (path := sources.file_of(module))
        ):
            root = sources.root_of_module(module, path)
            files |= sources.files_for(root, path)
            entry = _entry(root, path) if module is home else entry
    entry = replace(
        entry,
        variable=variable or "",
        expected_steps=[step.outline() for step in job.steps] if variable else None,
        arguments=arguments_for(home),
        carries=bool(pickle),
        state=caller.process_state(),
        python=PYTHON if pickle and pickle.has_bytecode else None,
    )
    return _zipped(files, entry, pickle.data if pickle else None)


def _variable_of(job: JobDefinition, module: ModuleType | None) -> str | None:
    return next((name for name, value in vars(module).items() if value is job), None)


def _entry(root: Path, path: Path) -> EntryPoint:
    dotted = sources.dotted_name(root, path)
    return EntryPoint(module=dotted, file=None if dotted else path.name, folder=str(root))


def _zipped(files: sources.Files, entry: EntryPoint, pickle: bytes | None = None) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(ENTRY_FILE), msgspec.json.encode(entry))
        if pickle:
            archive.writestr(zipfile.ZipInfo(CARRIED_FILE), pickle)
        for name, path in sorted(files.items()):
            member = zipfile.ZipInfo(in_utf8(name))
            member.external_attr = (0o755 if path.stat().st_mode & 0o100 else 0o644) << 16
            archive.writestr(member, path.read_bytes())
    return buffer.getvalue()
