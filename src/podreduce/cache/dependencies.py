"""What a step's `depends_on` adds to the fingerprints of its functions.

A path or a URL counts by the versions of the files that it names. Any other string counts as
itself, and as a path too if there are files of that name. A relative path means the shipped files,
which are those that a task finds under it. On a laptop it also means the files that were not
shipped, in the folder where the job was first started.
"""

import hashlib
import os
import posixpath
import re
from collections.abc import Mapping

from podreduce.cache.digests import Fingerprint, digest
from podreduce.common.concurrency import overlapped
from podreduce.common.urls import in_utf8, is_remote, is_web, shown_url, with_s3_scheme
from podreduce.errors import JobError
from podreduce.io.inputs.listing import is_hidden_side_file, list_files
from podreduce.job.step import Step
from podreduce.storage import Entry
from podreduce.storage.versions import lasting_version
from podreduce.workdir.access import Workdir

_SCHEME = re.compile(r"[A-Za-z][\w+.-]*://")
_LIKE_A_FILE = re.compile(r"\S*(\.[A-Za-z]\w*|/|\*)")  # "rates.csv", and not "v3.1" or "org/model"
_LONGEST_NAME, _LONGEST_PATH = 255, 768  # in bytes; macOS allows 1,024 for the whole path
_HASHED_AT_ONCE = 4

_Versions = dict[str, object]  # by the name of each file


class Dependencies:
    """Takes the fingerprint of each step's `depends_on`.

    `shipped` has the version of each shipped file. `user_folder` is empty on a cluster. A local
    file is read only with `by_content`, and otherwise counts by its size and times.
    """

    def __init__(
        self, workdir: Workdir, shipped: Mapping[str, object], user_folder: str, by_content: bool
    ) -> None:
        self.notes: list[str] = []  # for the user
        self._workdir, self._shipped = workdir, shipped
        self._user_folder, self._by_content = user_folder, by_content
        self._known: dict[str, tuple[str, str]] = {}

    def of_step(self, step: Step) -> Fingerprint:
        """Raises `JobError` for a path or a URL that names nothing."""
        found: Fingerprint = {}
        for entry in sorted(set(step.depends_on)):
            if entry not in self._known:
                self._known[entry] = self._of_entry(entry)
            name, version = self._known[entry]
            found[name] = digest(found.get(name), version)
        return found

    def _of_entry(self, entry: str) -> tuple[str, str]:
        """The name for messages, and the digest."""
        if _SCHEME.match(url := with_s3_scheme(entry)):
            return self._of_url(url)
        # A path that is made from `__file__` leads into this attempt's own folder.
        if f"{entry}/".startswith(f"{self._workdir.local.code}/"):
            entry = "." + (entry.removeprefix(str(self._workdir.local.code)) or "/")
        if entry.startswith(("/", "./", "../", "~")):
            if (versions := self._of_path(entry)) is None:
                raise JobError("InputMissing", self._why_missing(entry))
            return in_utf8(entry), digest(sorted(versions.items()))
        if _can_be_a_path(entry) and (versions := self._of_path(entry)) is not None:
            return in_utf8(f"./{entry}"), digest(sorted(versions.items()))
        if _can_be_a_path(entry) and _LIKE_A_FILE.fullmatch(entry):
            self.notes.append(f"{self._why_missing(entry)} It counts only as a string.")
        return "depends_on", digest(entry)

    def _why_missing(self, path: str) -> str:
        start = f"depends_on names {in_utf8(path)}, which"
        if not path.startswith(("/", "~")):
            place = f" or in {in_utf8(self._user_folder)}" if self._user_folder else ""
            return f"{start} is not among the shipped files (--file){place}."
        if self._workdir.assignment.namespace:
            return f"{start} does not exist in the pod. Ship it with --file, and give its name."
        return f"{start} does not exist."

    def _of_url(self, url: str) -> tuple[str, str]:
        if not is_remote(url):
            raise JobError(
                "InvalidSpec",
                f"depends_on cannot check a {url.partition('://')[0]}:// URL. Give a path, an "
                "s3://, hf:// or web address, or a version as a plain string.",
            )
        name = in_utf8(shown_url(url))
        try:
            files = list_files(self._workdir.store, url, is_hidden_side_file)
        except JobError as error:
            raise _in_depends_on(error, name) from None
        versions = [(file.url, lasting_version(file.url, file.etag)) for file in files]
        if is_web(url) and any(version is None for _, version in versions):
            # No other plan has this digest. A message goes on with the word "changed".
            return f"{name}, whose server gives no version, may have", digest(self._workdir.uid)
        return name, digest(versions)

    def _of_path(self, path: str) -> _Versions | None:
        """None if there is nothing at the path."""
        if path.startswith(("/", "~")):
            path = os.path.expanduser(path)
            files = self._listed(path) if os.path.isabs(path) else None
            return None if files is None else self._of_local(files, "/", {})
        code, shipped = str(self._workdir.local.code), _Versions()
        if not (path := posixpath.normpath(path)).startswith("../"):
            names = (_name_in(code, file) for file in self._listed(f"{code}/{path}") or ())
            shipped = {name: self._shipped[name] for name in names if name in self._shipped}
        if folder := self._user_folder:
            files = self._listed(posixpath.normpath(f"{folder}/{path}"))
            if files is not None:
                return self._of_local(files, folder, shipped)
        return shipped or None

    def _listed(self, path: str) -> list[Entry] | None:
        try:
            return list_files(self._workdir.store, path, is_hidden_side_file)
        except JobError as error:
            if error.reason == "InputMissing" and not os.path.lexists(path):
                return None
            if error.reason == "InputMissing" and _is_empty_folder(path):
                return []
            raise _in_depends_on(error, path) from None

    def _of_local(self, files: list[Entry], folder: str, shipped: _Versions) -> _Versions:
        """Tasks read the shipped copy of a file, even if the original has changed since."""
        others = [file for file in files if _name_in(folder, file) not in shipped]
        versions = overlapped(self._version, others, _HASHED_AT_ONCE)
        names = (_name_in(folder, file) for file in others)
        return shipped | dict(zip(names, versions, strict=True))

    def _version(self, file: Entry) -> object:
        if not self._by_content:
            status = os.stat(file.url)
            # A file that cannot be written is in an image, where each node has its own ctime.
            changed = status.st_ctime_ns if os.access(file.url, os.W_OK) else 0
            return status.st_size, status.st_mtime_ns, changed
        total = hashlib.sha256()
        for chunk in self._workdir.store.stream(file.url):
            total.update(chunk)
        return total.hexdigest()


def _in_depends_on(error: JobError, name: str) -> JobError:
    return JobError(error.reason, f"depends_on names {in_utf8(name)}, but {error.message}")


def _name_in(folder: str, file: Entry) -> str:
    return in_utf8(posixpath.relpath(file.url, folder))


def _can_be_a_path(text: str) -> bool:
    """A whole prompt may be given as a string, and the system would refuse it as a name."""
    path = text.encode(errors="replace")
    fits = len(path) <= _LONGEST_PATH and max(map(len, path.split(b"/"))) <= _LONGEST_NAME
    return fits and bool(text) and text.isprintable()


def _is_empty_folder(path: str) -> bool:
    return os.path.isdir(path) and not any(files for _, _, files in os.walk(path))
