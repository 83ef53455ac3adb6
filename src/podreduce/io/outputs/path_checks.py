"""Checking that an output overlaps neither the inputs nor the job's other folders.

Comparing paths is not enough on a disk, where one folder can have two names: through a link, or
because the disk ignores case. So local folders are compared by their inodes.
"""

import os
import posixpath
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import permutations, product
from pathlib import Path, PurePosixPath

from podreduce.common.urls import is_remote
from podreduce.errors import JobError
from podreduce.io.inputs.listing import would_read
from podreduce.spec.task_spec import OutputSpec
from podreduce.storage import Store
from podreduce.storage.folder import remove_empty_folders

_Identity = tuple[int, int] | str  # a device and an inode, or the real path of what is not there


class Area:
    """A folder and all below it. `inner` are folders in it, which may be links to elsewhere."""

    def __init__(self, folder: str, inner: Iterable[str] = ()) -> None:
        self.folder = folder
        folders = [] if is_remote(folder) else [folder, *(f"{folder}/{n}" for n in set(inner))]
        self._holds_folder = cache(partial(_is_below, set(map(_identity, folders))))

    def holds(self, url: str) -> bool:
        if is_remote(url) or is_remote(self.folder):
            return f"{url}/".startswith(f"{self.folder}/")
        return self._holds_folder(url)

    def holds_file(self, url: str) -> bool:
        """Like `holds`, but the files of one folder share the work."""
        is_link = not is_remote(url) and os.path.islink(url)
        return self.holds(url if is_link else posixpath.dirname(url))


def require_no_overlap(inputs: Iterable[str | None], outputs: Iterable[OutputSpec]) -> None:
    """Compares the paths alone, so it works before the output exists."""
    for path, output in product(filter(None, inputs), outputs):
        if would_read(path, output.path, output.partition_by):
            raise JobError(
                "OutputOverlapsInput",
                f"The output {output.path} overlaps the input {path}. Choose an output folder "
                "apart from every input.",
            )


def named_folders(outputs: Mapping[str, OutputSpec]) -> dict[str, str]:
    return {f"the output {name}".strip(): output.path for name, output in outputs.items()}


def require_apart(folders: Mapping[str, str]) -> None:
    """Refuses a folder that is in another. The keys are names for messages, such as `the cache`."""
    for (name, one), (other_name, other) in permutations(folders.items(), 2):
        if Area(other).holds(one):
            raise JobError(
                "InvalidSpec",
                f"{one} ({name}) is another name for {other} ({other_name}), or for a folder in "
                "it. Give each a folder of its own.",
            )


def require_unread(output: Area, files: Iterable[str]) -> None:
    """Refuses an input file that lies in the output."""
    for url in filter(output.holds_file, files):
        raise JobError(
            "OutputOverlapsInput",
            f"The input includes {url}, which is in the output {output.folder}. Choose an output "
            "folder apart from every input.",
        )


def require_real_folders(output: str, inner: Iterable[str]) -> None:
    """Refuses to change folders of an output that are links, or that the disk takes for others."""
    if is_remote(output):
        return
    names_in = cache(lambda folder: set(os.listdir(folder)))
    for path in sorted(Path(output, path) for path in _with_parents(inner)):
        if path.is_symlink():
            raise JobError(
                "OutputExists",
                f"{path} is a link to {path.readlink()}, and nothing is replaced or deleted "
                "through a link. Remove the link, or put the folder in its place.",
            )
        if path.is_dir() and path.name not in names_in(path.parent):
            twins = (name for name in names_in(path.parent) if path.samefile(path.with_name(name)))
            raise JobError(
                "OutputExists",
                f"This disk treats {path} and {next(twins, 'another name')} as one folder, as it "
                "ignores case or accents' forms. Give such values one spelling, or write to "
                "another disk or to S3.",
            )


def require_distinct_on_disk(output: str, names: Iterable[str]) -> None:
    """Refuses two names that the disk would take for one. The folder must hold a lease."""
    if is_remote(output) or not _ignores_case(output):
        return
    seen: dict[str, str] = {}
    for name in sorted(map(str, _with_parents(names))):
        if (twin := seen.setdefault(unicodedata.normalize("NFD", name).casefold(), name)) != name:
            raise JobError(
                "BadPair",
                f"This disk treats the names {twin!r} and {name!r} as one, as it ignores case or "
                "accents' forms. Give them other names, or write to another disk or to S3.",
            )


def _ignores_case(folder: str) -> bool:
    names = set(os.listdir(folder))
    others = (name.swapcase() for name in names if name.startswith("_"))
    return any(name not in names and os.path.exists(f"{folder}/{name}") for name in others)


def remove_files(store: Store, output: str, names: Sequence[str]) -> None:
    """Deletes files of an output, and the folders in it that this leaves empty."""
    store.delete([f"{output}/{name}" for name in names])
    if not is_remote(output):
        folders = _with_parents(map(posixpath.dirname, names))
        remove_empty_folders(Path(output, folder) for folder in folders)


def _with_parents(names: Iterable[str]) -> set[PurePosixPath]:
    return {path for name in set(names) for path in PurePosixPath(name, "-").parents if path.name}


def _is_below(folders: set[_Identity], path: str) -> bool:
    real = Path(os.path.realpath(path))
    return any(_identity(str(each)) in folders for each in (real, *real.parents))


def _identity(path: str) -> _Identity:
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
