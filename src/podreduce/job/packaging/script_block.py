"""The requirements that a job's file lists in a `# /// script` block, as PEP 723 defines it."""

import re
import zipfile
from importlib.util import decode_source
from pathlib import Path

from podreduce.errors import JobError
from podreduce.spec.entry_point import EntryPoint

_OPENING = "# /// script"

_BLOCK = re.compile(rf"^{_OPENING}[ \t]*\n((?:#(?: .*)?\n)*)# ///[ \t]*$", re.MULTILINE)


def may_have_a_block(python: str | None, bundle: str | None) -> bool:
    if not bundle:
        return _OPENING in (python or "")
    try:
        with zipfile.ZipFile(bundle) as archive:
            sources = (archive.read(name) for name in archive.namelist() if name.endswith(".py"))
            return any(_OPENING.encode() in source for source in sources)
    except (OSError, zipfile.BadZipFile):  # it is in the store, or the plan will say what is wrong
        return True


def missing_dependencies(entry: EntryPoint, folder: Path) -> list[str]:
    """Those that this Python lacks. Under `uv run`, it has them all."""
    stem = folder.joinpath(*(entry.module or "").split("."))
    files = [folder / entry.file] if entry.file else [Path(f"{stem}.py"), stem / "__init__.py"]
    path = next(filter(Path.is_file, files), None)
    if path is None or _OPENING.encode() not in (data := path.read_bytes()):
        return []
    try:
        return [line for line in _dependencies(decode_source(data)) if not _is_met(line)]
    except (ValueError, SyntaxError) as error:
        cause = str(error).partition("\n")[0]
        raise JobError("CodeError", f"The script block of {path.name} is wrong: {cause}") from None


def _dependencies(source: str) -> list[str]:
    import tomllib

    if not (blocks := _BLOCK.findall(source)):
        if re.search(rf"^{_OPENING}\s*$", source, re.MULTILINE):
            raise ValueError("its lines must begin with `# `, and the last must be `# ///`")
        return []
    if len(blocks) > 1:
        raise ValueError("a file may have only one")
    listed = tomllib.loads(re.sub("(?m)^# ?", "", blocks[0])).get("dependencies", [])
    if not (isinstance(listed, list) and all(isinstance(each, str) for each in listed)):
        raise ValueError("`dependencies` must be a list of strings")
    return listed


def _is_met(line: str, extra: str = "") -> bool:
    from importlib import metadata

    from packaging.requirements import Requirement

    wanted = Requirement(line)
    if wanted.marker and not wanted.marker.evaluate({"extra": extra}):
        return True
    found = next(iter(metadata.distributions(name=wanted.name)), None)
    if wanted.url or not (found and wanted.specifier.contains(found.version, prereleases=True)):
        return False
    of_extras = [each for each in found.requires or () if "extra" in each]
    return all(_is_met(each, name) for name in wanted.extras - {extra} for each in of_extras)
