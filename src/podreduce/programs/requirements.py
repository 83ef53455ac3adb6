"""Installing a job's `requirements` with pip, which takes its index from `PIP_*` variables."""

import json
import posixpath
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from podreduce.errors import JobError
from podreduce.inputs.listing import require_file
from podreduce.programs.wheels import wheel_in
from podreduce.progress import Progress
from podreduce.store import Store
from podreduce.urls import is_remote, without_queries

_ERRORS_SHOWN = 3


def install(lines: Sequence[str], target: Path, store: Store, progress: Progress) -> None:
    wheels, others = [], []
    for number, line in enumerate(lines):
        if found := wheel_in(line):
            wheels.append(
                (_fetched(store, found[0], target.with_name(f"wheel-{number}")), found[1])
            )
        else:
            others.append(line)
    listing = target.with_name("requirements.txt")
    listing.write_text("\n".join(others), encoding="utf-8")
    wanted = ["--requirement", str(listing)]
    if wheels:
        # With --target, pip fetches even what the image has, such as podreduce itself. A job's own
        # wheel must not need an index, so a dry run first finds what is really missing.
        report = target.with_name("report.json")
        _pip(["--dry-run", "--report", str(report), *wanted, *map("".join, wheels)], progress)
        missing = [_pinned(item) for item in json.loads(report.read_bytes())["install"]]
        paths = [path for path, _ in wheels]
        own = {Path(path).as_uri() for path in paths}
        options = [line for line in others if line.startswith("--")]
        listing.write_text(
            "\n".join([*options, *(m for m in missing if m not in own)]), encoding="utf-8"
        )
        wanted += ["--no-deps", *paths]
    _pip(["--target", str(target), "--no-compile", *wanted], progress)


def _fetched(store: Store, url: str, folder: Path) -> str:
    if not is_remote(url):
        return url
    folder.mkdir()
    with (folder / posixpath.basename(url)).open("wb") as file:
        file.writelines(store.stream(require_file(store, url).url))
    return file.name


def _pinned(item: dict[str, Any]) -> str:
    source = item["download_info"]
    if not item["is_direct"]:
        return f"{item['metadata']['name']}=={item['metadata']['version']}"
    if vcs := source.get("vcs_info"):
        return f"{vcs['vcs']}+{source['url']}@{vcs['commit_id']}"
    return str(source["url"])


def _pip(arguments: list[str], progress: Progress) -> None:
    command = [sys.executable, "-m", "pip", "install", "--no-input", "--no-cache-dir"]
    command += ["--disable-pip-version-check", "--no-warn-conflicts", *arguments]
    output = []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as pip:
        for line in map(without_queries, pip.stdout or ()):
            progress.tick()
            output.append(line.strip())
            print(line, end="")
    if pip.returncode:
        errors = [line for line in output if line.startswith("ERROR")] or output
        cause = " ".join(errors[-_ERRORS_SHOWN:])
        raise JobError("CodeError", f"pip could not install the job's requirements. {cause}")
