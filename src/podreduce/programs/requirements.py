"""Installing a job's `requirements` with pip, which takes its index from `PIP_*` variables."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from podreduce.errors import JobError
from podreduce.progress import Progress

_ERRORS_SHOWN = 3


def install(lines: Sequence[str], target: Path, progress: Progress) -> None:
    listing = target.with_name("requirements.txt")
    listing.write_text("\n".join(lines), encoding="utf-8")
    command = [sys.executable, "-m", "pip", "install", "--no-input", "--no-cache-dir"]
    command += ["--disable-pip-version-check", "--no-compile", "--no-warn-conflicts"]
    command += ["--target", str(target), "--requirement", str(listing)]
    output = []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as pip:
        for line in pip.stdout or ():
            progress.tick()
            output.append(line.strip())
            print(line, end="")
    if pip.returncode:
        errors = [line for line in output if line.startswith("ERROR")] or output
        cause = " ".join(errors[-_ERRORS_SHOWN:])
        raise JobError("CodeError", f"pip could not install the job's requirements. {cause}")
