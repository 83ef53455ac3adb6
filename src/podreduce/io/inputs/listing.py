"""Listing the files that an input's path names: a file, a folder, a glob or braces.

The rules are the same on S3 and on a disk. Hidden names and other tools' marker files are ignored
unless the pattern spells them out. Files are sorted by name, which fixes the order of records.
"""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain, product

from podreduce.common.concurrency import overlapped
from podreduce.common.urls import in_utf8, is_read_only, is_remote, is_web, shown_url
from podreduce.errors import Denied, JobError
from podreduce.io.formats.names import is_column_folder, is_hidden_name, is_marker, part_name
from podreduce.io.formats.records import Source
from podreduce.io.inputs.braces import BRACES, expanded
from podreduce.io.inputs.earlier_outputs import marks_in, names_of_users, refuse_unfinished
from podreduce.io.inputs.tables import refuse_tables
from podreduce.storage import Entry, Store

_WILDCARD = re.compile(r"[*?\[{]")

IsHidden = Callable[[str, bool], bool]  # given a name, and whether it is a folder's


def is_hidden_input(name: str, is_folder: bool) -> bool:
    return is_hidden_name(name) or is_marker(name)


def is_hidden_side_file(name: str, is_folder: bool) -> bool:
    return name == "__pycache__"


def root_of(path: str) -> str:
    """The folder above a glob's first wildcard. Any other path is its own root."""
    wildcard = _WILDCARD.search(path)
    if wildcard is None:
        return path
    folder, slash, _ = path[: wildcard.start()].rpartition("/")
    return folder or slash


def shown_path(source: Source, url: str) -> str:
    """What `map` and messages call one of the source's files."""
    if source.alias is None or is_web(url):
        return in_utf8(shown_url(url))
    if url == source.path:
        return source.alias
    # Counted from the end, since the folders above may have a wildcard's sign in their names.
    root, base = root_of(source.alias), source.path.rstrip("/")
    for _ in _names(source.alias, root):
        base = posixpath.dirname(base)
    return posixpath.join(root, in_utf8(url[len(base) :].lstrip("/")))


def list_files(
    store: Store,
    path: str,
    is_hidden: IsHidden = is_hidden_input,
    on_left_out: Callable[[str], None] = lambda url: None,
    on_files_output: Callable[[str], None] = lambda folder: None,
) -> list[Entry]:
    """The files that a path names, in order of name. Each choice in braces must match some.

    `on_left_out` is called with the hidden files and folders that may hold data, and
    `on_files_output` with each output of the format `files`, whose hidden names are data.
    """
    if is_web(path):
        return list(overlapped(partial(require_file, store), expanded(path)))
    if not path.endswith("/") and (file := _file_at(store, path)):
        return [file]
    if not is_remote(path) and os.path.exists(path) and not _is_file_or_folder(path):
        raise JobError(
            "InputMissing",
            f"{path} is a pipe or a device, and tasks must be able to read their input again; "
            "save it to a file first",
        )
    root, pattern = _existing_root(store, path)
    if BRACES.search(rest := "/".join(pattern)):
        paths = [posixpath.join(root, choice) for choice in expanded(rest)]
        found = overlapped(
            lambda each: list_files(store, each, is_hidden, on_left_out, on_files_output), paths
        )
        files = list(set(chain.from_iterable(found)))
    else:
        files = _matching(store, path, root, pattern, is_hidden, on_left_out, on_files_output)
    return sorted(files, key=lambda entry: in_utf8(entry.url))


def _file_at(store: Store, path: str) -> Entry | None:
    """A policy for `logs/*` denies a look at `logs`, though that names a folder that it allows."""
    try:
        return store.stat(path)
    except Denied:
        with suppress(Denied):
            if _WILDCARD.search(path) or any(store.walk(path)):
                return None
        raise


def require_file(store: Store, url: str) -> Entry:
    if entry := store.stat(url):
        return entry
    raise JobError("InputMissing", f"there is no input file {shown_url(url)}")


def _matching(
    store: Store,
    path: str,
    root: str,
    pattern: list[str],
    is_hidden: IsHidden,
    on_left_out: Callable[[str], None],
    on_files_output: Callable[[str], None],
) -> list[Entry]:
    prefix = _WILDCARD.split(pattern[0])[0] if pattern else ""
    entries = list(store.list(root, prefix)) if is_remote(root) else []
    marks = marks_in(store, root, None if prefix else entries)
    if is_hidden is not is_hidden_side_file:
        if not (pattern and is_column_folder(pattern[0])):  # a table's other days may be whole
            refuse_unfinished(root, marks)
        if names := names_of_users(store, root, marks):
            is_hidden = partial(_is_hidden_unless_in, names, is_hidden)
            on_files_output(root.rstrip("/"))
    ignored: list[str] = []
    if not is_remote(root):
        walk = _local_matches(store, root, pattern, is_hidden, frozenset(), ignored)
        entries = list(set(walk))
    files = []
    for entry in entries:
        if _matches(pattern, _names(entry.url, root), is_hidden):
            files.append(entry)
        else:
            ignored.append(entry.url)
    left_out = _hidden_data(root, pattern, ignored)
    if not files:
        hint = f"; hidden names such as {min(left_out)} are ignored" if left_out else ""
        raise JobError("InputMissing", f"no input file matches {path}{hint}")
    for url in sorted(left_out):
        on_left_out(url)
    if is_hidden is is_hidden_input:
        refuse_tables(store, root, prefix, files, entries)
    return files


def _hidden_data(root: str, pattern: list[str], ignored: list[str]) -> set[str]:
    """The files and folders that only a hidden name keeps out."""
    found = set()
    for url in ignored:
        names = _names(url, root)
        hidden = [at for at, name in enumerate(names) if is_hidden_name(name)]
        if hidden and not any(map(is_marker, names)):
            visible = [f"\0{name[1:]}" if is_hidden_name(name) else name for name in names]
            if _matches(pattern, visible, is_hidden_input) or os.path.isdir(url):
                found.add(posixpath.join(root, *names[: hidden[0] + 1]))
    return found


def _is_hidden_unless_in(names: set[str], is_hidden: IsHidden, name: str, is_folder: bool) -> bool:
    return name not in names and is_hidden(name, is_folder)


def would_read(path: str, folder: str, columns: Sequence[str] = ()) -> bool:
    """Does the input `path` overlap the output `folder`, which is partitioned by `columns`?"""
    if is_read_only(path):
        return False
    if BRACES.search(path) and any(would_read(each, folder, columns) for each in expanded(path)):
        return True
    folder = _resolved(folder)
    if _is_within(_resolved(path), folder) or _is_within(folder, _resolved(path)):
        return True
    root = _resolved(root_of(path))
    if not _is_within(folder, root):
        return False
    pattern, names = _names(path, root_of(path)), _names(folder, root)
    for column in columns:  # a partition that the pattern would name, if it names any
        named = (re.sub("[*?]", "0", each) for each in pattern if each.startswith(f"{column}="))
        names.append(next(named, f"{column}=0"))
    formats = ("text", "jsonl", "parquet", "pairs", "csv", "tar")
    parts = product(range(10), formats, (None, "gzip", "zstd"))
    return any(_matches(pattern, [*names, part_name(*part)], is_hidden_input) for part in parts)


def _is_file_or_folder(path: str) -> bool:
    return os.path.isdir(path) or os.path.isfile(path.rstrip("/"))


def _resolved(path: str) -> str:
    return path.rstrip("/") if is_remote(path) else os.path.realpath(path)


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def _names(path: str, root: str) -> list[str]:
    return [name for name in path[len(root.rstrip("/")) :].split("/") if name not in ("", ".")]


def _existing_root(store: Store, path: str) -> tuple[str, list[str]]:
    """A folder, and the pattern that applies below it."""
    root = root_of(path)
    pattern = _names(path, root)
    while pattern:  # a folder that exists is taken literally, whatever is in its name
        inner = posixpath.join(root, pattern[0])
        if not (any(store.list(inner)) if is_remote(inner) else os.path.isdir(inner)):
            break
        root, pattern = inner, pattern[1:]
    return root, pattern


def _local_matches(
    store: Store,
    path: str,
    pattern: list[str],
    is_hidden: IsHidden,
    above: frozenset[str],
    ignored: list[str],
) -> Iterator[Entry]:
    """Unlike `glob`, it follows no link back up, and fails on a folder that it cannot read."""
    pattern = pattern or ["**"]
    if file := store.stat(path):
        yield file
    elif pattern == ["**"] and os.path.islink(path) and not os.path.exists(path):
        raise JobError("InputMissing", f"{path} is a link to {os.readlink(path)}, which is missing")
    elif os.path.isdir(path) and (real := os.path.realpath(path)) not in above:
        first, *rest = pattern
        if first == "**" and rest:
            yield from _local_matches(store, path, rest, is_hidden, above, ignored)
        below = pattern if first == "**" else rest
        for name in _names_in(path):
            inner = posixpath.join(path, name)
            if _fits(first, name, is_hidden(name, True)):
                yield from _local_matches(store, inner, below, is_hidden, above | {real}, ignored)
            elif fnmatchcase(name, first):
                ignored.append(inner)


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError as error:
        raise JobError("StorageError", f"{folder}: {error.strerror}") from None


def _matches(pattern: Sequence[str], names: Sequence[str], is_hidden: IsHidden) -> bool:
    """Is this a file that the pattern names, or a visible one in a folder that it names?"""
    if not names:
        return not pattern
    first, *rest = pattern or ["**"]
    if first == "**" and rest and _matches(rest, names, is_hidden):
        return True
    below = pattern if first == "**" and rest else rest
    fits = _fits(first, names[0], is_hidden(names[0], len(names) > 1))
    return fits and _matches(below, names[1:], is_hidden)


def _fits(pattern: str, name: str, is_hidden: bool) -> bool:
    # As in a shell, a wildcard skips `.env` even where a whole folder would include it.
    needs_spelling = is_hidden or (name.startswith(".") and pattern != "**")
    if needs_spelling and not pattern.startswith(("_", ".")):
        return False
    return name == pattern or fnmatchcase(name, pattern)
