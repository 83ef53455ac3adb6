"""Turning requirements that are on this machine into wheels, which travel with the job."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from podreduce.errors import JobError

_PATH = re.compile(r"(?:-e\s+)?(?P<path>[^\[\]]+?)(?P<extras>\[[\w,.\s-]*\])?")
_WHEEL = re.compile(r"(?P<path>(/|s3://).+\.whl)(?P<extras>\[[\w,.\s-]*\])?")
_FIXED_TIME = "315532800"  # so that the same project gives the same wheel


def wheel_in(requirement: str) -> tuple[str, str] | None:
    """The path of the wheel that a requirement names, and its extras, such as `[gpu]`."""
    found = _WHEEL.fullmatch(requirement)
    return (found["path"], found["extras"] or "") if found else None


def with_wheels(requirements: Iterable[object], folder: Path) -> list[object]:
    """Local projects are built into `folder`, and local wheels get absolute paths."""
    return [
        _built(line, folder / f"wheel-{n}") if isinstance(line, str) else line
        for n, line in enumerate(requirements)
    ]


def _built(line: str, folder: Path) -> str:
    found = _PATH.fullmatch(line.strip())
    if not found or "://" in line:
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
