"""A job's requirements as they are given, and the files of this machine that travel with them."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from podreduce.errors import JobError

LINKS, CONSTRAINTS = "--find-links ", "--constraint "

_OPTIONS = {"-f": LINKS, "--find-links": LINKS, "-c": CONSTRAINTS, "--constraint": CONSTRAINTS}
_WITH_A_PATH = re.compile(r"(-[fcr]|--find-links|--constraint|--requirement)[\s=]*(.+)")
_PATH = re.compile(r"(?:-e\s+)?(?P<path>[^\[\]]+?)(?P<extras>\[[\w,.\s-]*\])?")
_WHEEL = re.compile(r"(?P<path>(/|s3://).+\.whl)(?P<extras>\[[\w,.\s-]*\])?")
_PASSWORD = re.compile(r"https?://(?![^/@]*\$\{)[^/@\s]+@")
_FIXED_TIME = "315532800"  # so that the same project gives the same wheel


class Located(NamedTuple):
    """A requirement that names a wheel, a folder of them, or a file of constraints."""

    option: str  # empty for a wheel
    path: str
    extras: str = ""  # such as `[gpu]`

    def at(self, path: str) -> str:
        return f"{self.option}{path}{self.extras}"


def located(line: str) -> Located | None:
    """Only for a path in S3, or one that this machine has."""
    if wheel := _WHEEL.fullmatch(line):
        found = Located("", wheel["path"], wheel["extras"] or "")
    elif (option := _WITH_A_PATH.fullmatch(line)) and option[1] in _OPTIONS:
        found = Located(_OPTIONS[option[1]], option[2])
    else:
        return None
    is_here = os.path.isabs(found.path) and os.path.exists(found.path)
    return found if is_here or found.path.startswith("s3://") else None


def is_no_package(name: str, is_folder: bool) -> bool:
    """What pip ignores in a folder of wheels. That may be a whole project, with its secrets."""
    return not name.endswith((".whl", ".tar.gz", ".zip"))


def further_lines(listing: str | None, links: str | None) -> list[str]:
    """The lines that `--requirements FILE` and `--find-links DIR` add."""
    lines = list(_lines_in(Path(listing), ())) if listing else []
    if links and "://" not in links:
        links = os.path.abspath(os.path.expanduser(typed := links))
        if not os.path.isdir(links):
            raise JobError("CodeMissing", f"The folder of wheels {typed} does not exist.")
    return [*lines, LINKS + links] if links else lines


def _lines_in(file: Path, above: tuple[Path, ...]) -> Iterator[str]:
    if file.resolve() in above:
        raise JobError("CodeError", f"The requirements file {file} includes itself.")
    try:
        data = file.read_bytes()
        text = data.decode(json.detect_encoding(data))  # PowerShell writes UTF-16
    except (OSError, UnicodeError) as error:
        raise JobError(
            "CodeMissing", f"Cannot read the requirements file {file}: {error}"
        ) from None
    uncommented = (re.sub(r"(^|\s)#.*", "", line) for line in text.splitlines())
    for line in map(str.strip, "\n".join(uncommented).replace("\\\n", " ").split("\n")):
        if _PASSWORD.search(line):
            raise JobError(
                "CodeError",
                f"{file} has a password in an address, and all who see a job can read its "
                "requirements. Write ${NAME} in its place, and give tasks that variable.",
            )
        option = _WITH_A_PATH.fullmatch(line)
        if not option or "://" in line:
            yield from filter(None, [line])
        elif option[1] in _OPTIONS:
            yield _OPTIONS[option[1]] + os.path.abspath(file.parent / option[2])
        else:
            yield from _lines_in(file.parent / option[2], (*above, file.resolve()))


def with_wheels(requirements: Iterable[object], folder: Path) -> list[object]:
    """Local projects are built into `folder`, and local wheels get absolute paths."""
    return [
        _built(line, folder / f"wheel-{n}") if isinstance(line, str) else line
        for n, line in enumerate(requirements)
    ]


def _built(line: str, folder: Path) -> str:
    found = _PATH.fullmatch(line.strip())
    if not found or "://" in line or _WITH_A_PATH.fullmatch(line):
        return line
    typed, extras = found["path"], found["extras"] or ""
    is_path = typed.startswith((".", "/", "~")) or typed.endswith((".whl", ".tar.gz", "/"))
    path = Path(os.path.abspath(os.path.expanduser(typed)))
    if not is_path or (typed.startswith("/") and not path.exists()):  # it may be the pods' path
        return line
    if not path.exists():
        raise JobError("CodeMissing", f"The requirement {typed} does not exist.")
    if path.suffix == ".whl":
        return f"{path}{extras}"
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-input", "--quiet"]
    built = subprocess.run(
        [*command, "--disable-pip-version-check", "--wheel-dir", folder, path],
        env={"SOURCE_DATE_EPOCH": _FIXED_TIME, **os.environ},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if built.returncode:
        raise JobError("CodeError", f"pip could not build {typed}: {built.stderr.strip()[-1000:]}")
    return f"{next(folder.glob('*.whl'))}{extras}"
