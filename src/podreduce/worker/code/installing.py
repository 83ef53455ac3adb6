"""Installing a job's requirements with pip, which takes its index from `PIP_*` variables."""

import hashlib
import json
import os
import platform
import posixpath
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from podreduce.cache.digests import file_digest
from podreduce.common.concurrency import overlapped
from podreduce.common.progress import Progress
from podreduce.common.urls import is_remote, without_queries
from podreduce.errors import JobError
from podreduce.io.inputs.listing import list_files
from podreduce.job.packaging.requirements import LINKS, Located, is_no_package, located
from podreduce.storage import Store
from podreduce.worker.code.own_libraries import constraints

_ERRORS_SHOWN = 3
_PIP = [sys.executable, "-m", "pip", "--no-input", "--no-cache-dir", "--disable-pip-version-check"]
_NAMED = re.compile(r"(\w[\w.-]*)\s*(\[[^]]*\])?\s*($|[<>=!~;(]|--hash)")  # and no address or path
_OURSELVES = re.compile(r"(?i)podreduce\s*($|[\[<>=!~;@])")  # a task has it already
_PINNED = re.compile(r"[\w.-]+(\[[^]]*\])?\s*===?\s*[\w.!+-]+\s*($|;|--hash)")
_OF_THE_INDEX = re.compile(
    r"-i\b|--((extra-)?index-url|no-index|trusted-host|pre|prefer-binary|(only|no)-binary)\b"
    r"|(-f|--find-links)[\s=]*https?://"
)


class Installation:
    """One job's requirements, ready for pip. The files that they name are fetched to `folder`."""

    def __init__(
        self, lines: Sequence[str], folder: Path, store: Store, progress: Progress
    ) -> None:
        self._folder, self._progress = folder, progress
        self._lines: list[str] = []
        self._files: list[Located] = []
        folder.mkdir()
        for number, line in enumerate(lines):
            if found := located(line):
                self._files.append(_fetched(store, found, folder / str(number)))
            elif not _OURSELVES.match(line):
                self._lines.append(line)
        self._ours = constraints()
        self._wheels = [each for each in self._files if not each.option]
        self._options = [line for line in self._lines if _OF_THE_INDEX.match(line)]

    def digest(self) -> str | None:
        """Of all that decides what is installed, except newer versions of what is not named.

        None if a line names what may change unseen, such as a folder, or the index does not tell.
        """
        loose = [line for line in self._lines if not (_PINNED.match(line) or line in self._options)]
        if any(line.startswith("-") for line in loose):
            return None
        names = [found[1] for found in map(_NAMED.match, loose) if found]
        addresses = [line for line in loose if not _NAMED.match(line)]
        found = self._resolved([*self._options, *addresses], "--no-deps", "-I") if addresses else []
        versions = [*map(_version_of, found), *overlapped(self._versions_on_offer, names, 4)]
        if None in versions:
            return None
        facts = [
            [sys.version, platform.machine(), platform.libc_ver()],
            sorted(f"{each.name} {each.version}" for each in metadata.distributions()),
            sorted(item for item in os.environ.items() if item[0].startswith("PIP_")),
            [os.path.expandvars(line) for line in self._lines],
            [(each.option, each.extras, self._content_of(Path(each.path))) for each in self._files],
            versions,
            self._ours,
            _wheels_in_variables(),
        ]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def _versions_on_offer(self, name: str) -> str | None:
        """Only the index's page is read. A dry run would download the package, however large."""
        own = (Path(wheel.path).name.partition("-")[0] for wheel in self._wheels)
        if canonicalize_name(name) in map(canonicalize_name, own):
            return ""
        words = (word for line in self._options for word in shlex.split(os.path.expandvars(line)))
        command = [*_PIP, "index", "versions", name, *(w for w in words if w != "--prefer-binary")]
        links = [f"--find-links={each.path}" for each in self._files if each.option == LINKS]
        for source in ([*links, "--no-index"], []) if links else ([],):
            self._progress.tick()
            if not (asked := subprocess.run([*command, *source], capture_output=True)).returncode:
                return asked.stdout.decode(errors="replace")
        return None

    def _content_of(self, path: Path) -> list[tuple[str, str]]:
        found = []
        within = (each for each in path.glob("*") if not is_no_package(each.name, each.is_dir()))
        for each in filter(Path.is_file, [path, *sorted(within)]):
            self._progress.tick()
            found.append((each.name, file_digest(each)))
        return found

    def install(self, target: Path) -> None:
        lines, arguments = self._lines, list[str]()
        if self._wheels or self._has_links:
            # With --target, pip fetches even what the image has, such as podreduce itself. A job's
            # own wheels must not need an index, so a dry run first finds what is really missing.
            wanted = (wheel.at(wheel.path) for wheel in self._wheels)
            own = {Path(wheel.path).as_uri() for wheel in self._wheels}
            missing = [_pinned(item) for item in self._resolved(lines, *wanted)]
            lines = [*self._options, *(each for each in missing if each not in own)]
            arguments = ["--no-deps", *(wheel.path for wheel in self._wheels)]
        target.mkdir()
        if self._wheels or lines != self._options:
            self._pip(lines, "--target", str(target), "--no-compile", *arguments)

    @property
    def _has_links(self) -> bool:
        return any(each.option == LINKS for each in self._files)

    def _resolved(self, lines: list[str], *arguments: str) -> list[dict[str, Any]]:
        report = self._folder / "report.json"
        self._pip(lines, "--dry-run", "--report", str(report), *arguments)
        return list(json.loads(report.read_bytes())["install"])

    def _pip(self, lines: list[str], *arguments: str) -> None:
        """The job's own folder of wheels is tried alone first, since there may be no index."""
        listing = self._folder / "requirements.txt"
        listing.write_text("\n".join(lines), encoding="utf-8")
        options = (
            w for each in self._files if each.option for w in (each.option.strip(), each.path)
        )
        (ours := self._folder / "podreduce.txt").write_text("\n".join(self._ours.values()))
        wanted = ["--requirement", str(listing), "--constraint", str(ours), *options, *arguments]
        if self._has_links and not _errors_of([*wanted, "--no-index"], self._progress):
            return
        if not (output := _errors_of(wanted, self._progress)):
            return
        errors = " ".join(
            ([ln for ln in output if ln.startswith("ERROR")] or output)[-_ERRORS_SHOWN:]
        )
        for package, constraint in self._ours.items():
            if any(f"(constraint) {package}" in line.lower() for line in output):
                raise JobError(
                    "CodeError",
                    f"The job's requirements conflict with podreduce, which needs {constraint} "
                    f"here. Allow that version, or install podreduce with another. {errors}",
                )
        raise JobError("CodeError", f"pip could not install the job's requirements. {errors}")


def _fetched(store: Store, found: Located, folder: Path) -> Located:
    if not is_remote(found.path):
        return found
    folder.mkdir()
    for entry in list_files(store, found.path, is_no_package):
        with (path := folder / posixpath.basename(entry.url)).open("wb") as file:
            file.writelines(store.stream(entry.url))
    return found._replace(path=str(folder if found.option == LINKS else path))


def _wheels_in_variables() -> list[tuple[str, int, int]]:
    """Such a folder may be a large volume, so its files count by their size and time."""
    folders = map(Path, os.getenv("PIP_FIND_LINKS", "").replace("file://", "").split())
    files = (file for folder in folders for file in sorted(folder.glob("*")) if file.is_file())
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def _version_of(item: dict[str, Any]) -> str | None:
    source = item["download_info"]
    if not item["is_direct"] or "vcs_info" in source:
        return _pinned(item)
    content: str | None = source.get("archive_info", {}).get("hash")
    return content


def _pinned(item: dict[str, Any]) -> str:
    source = item["download_info"]
    if not item["is_direct"]:
        return f"{item['metadata']['name']}=={item['metadata']['version']}"
    if vcs := source.get("vcs_info"):
        return f"{vcs['vcs']}+{source['url']}@{vcs['commit_id']}"
    return str(source["url"])


def _errors_of(arguments: list[str], progress: Progress) -> list[str]:
    """What pip has said, if it failed."""
    command = [*_PIP, "install", "--no-warn-conflicts", *arguments]
    output = []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as pip:
        for line in map(without_queries, pip.stdout or ()):
            progress.tick()
            output.append(line.strip())
            print(line, end="")
    return (output or ["It said nothing."]) if pip.returncode else []
