"""Which files make up a job's code."""

import ast
import os
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType

from podreduce.spec.names import SUCCESS

_MOST_PACKAGE_BYTES = 256 << 20

Files = dict[str, Path]  # by name in the bundle


def is_own(module: ModuleType | None) -> bool:
    """Whether it is the user's module, and not Python's, ours or an installed library's."""
    if module is None or module.__name__.partition(".")[0] == "podreduce":
        return False
    file = vars(module).get("__file__")
    return module.__name__ == "__main__" or (bool(file) and not is_installed(str(file)))


@cache
def is_installed(file: str) -> bool:
    path = Path(file).resolve()
    is_standard = path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
    return is_standard or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def file_of(module: ModuleType | None) -> Path | None:
    path = Path(getattr(module, "__file__", None) or "").resolve()
    return path if path.suffix == ".py" and path.is_file() else None


def root_of_module(module: ModuleType, path: Path) -> Path:
    """The folder in which the module's imports start."""
    names = module.__spec__.name.split(".") if module.__spec__ else []
    parts = _without_suffix(path).parts
    in_package = bool(module.__package__) and list(parts[-len(names) :]) == names
    return Path(*parts[: -len(names)]) if in_package else path.parent


def root_of_file(path: Path) -> Path:
    """A file in a package runs as `python -m` would run it, unless it is written as a script."""
    imports = list(_imports(path, ("",) * len(path.parts)))
    tops = {dotted[0] for dotted in imports}
    packages = list(_enclosing_packages(path))
    for folder in path.parents:  # a package needs no `__init__.py`
        own = [dotted for dotted in imports if dotted[0] == folder.name != ""]
        is_imported = any(any(_files_of(folder, dotted[1:])) for dotted in own)
        if own and (is_imported or folder in packages) and not any(_files_of(path.parent, own[0])):
            return folder.parent
    if "" in tops:  # a relative import
        return (packages or [path.parent])[-1].parent
    is_script = any(any(_files_of(path.parent, (top,))) for top in tops - sys.stdlib_module_names)
    if packages and not is_script and _whole_package(packages[-1]):
        return packages[-1].parent
    return path.parent


def dotted_name(root: Path, path: Path) -> str | None:
    """None for a script."""
    return None if path.parent == root else ".".join(_without_suffix(path).relative_to(root).parts)


def files_for(root: Path, main: Path) -> Files:
    """The file, the modules below `root` that it imports, and the data files of their packages."""
    found: set[Path] = set()
    waiting = [main, *_files_of(root, main.relative_to(root).parent.parts)]
    while waiting:
        path = waiting.pop()
        if path not in found:
            found.add(path)
            for dotted in _imports(path, path.relative_to(root).parent.parts):
                waiting += _files_of(root, dotted)
    for top in {root / path.relative_to(root).parts[0] for path in found}:
        if (top / "__init__.py").is_file():
            found.update(_whole_package(top))
    return {path.relative_to(root).as_posix(): path for path in found}


def _whole_package(folder: Path) -> list[Path]:
    """Nothing, if it is too large to be only code and the data that goes with it."""
    files, size = [], 0
    for file in _package_files(folder):
        files.append(file)
        if (size := size + file.stat().st_size) > _MOST_PACKAGE_BYTES:
            return []
    return files


def _package_files(folder: Path) -> Iterator[Path]:
    """Hidden files may hold secrets, and jobs' outputs and environments are no part of the code."""
    for parent, folders, names in os.walk(folder):
        if SUCCESS in names or "pyvenv.cfg" in names:
            folders.clear()
            continue
        folders[:] = [n for n in folders if n[0] != "." and n not in ("__pycache__", "_podreduce")]
        yield from filter(Path.is_file, (Path(parent, name) for name in names if name[0] != "."))


def _enclosing_packages(path: Path) -> Iterator[Path]:
    for folder in path.parents:
        if not (folder.name.isidentifier() and (folder / "__init__.py").is_file()):
            return
        yield folder


def _without_suffix(path: Path) -> Path:
    return path.parent if path.stem == "__init__" else path.with_suffix("")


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
