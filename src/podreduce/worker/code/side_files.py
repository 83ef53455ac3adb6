"""Which files `code.files` names, and what tasks call them."""

import posixpath
from contextlib import suppress
from itertools import takewhile

from podreduce.common.urls import in_utf8, is_web, shown_url, without_query
from podreduce.errors import JobError
from podreduce.io.formats.records import Source
from podreduce.io.formats.stand_ins import require_data
from podreduce.io.inputs.fetching import StoredFile, whole_file
from podreduce.io.inputs.listing import is_hidden_side_file, list_files
from podreduce.storage import Entry, Store


def split_alias(store: Store, typed: str) -> tuple[str, str]:
    """Hadoop's `PATH#NAME`. A file that has the `#` in its own name is taken literally."""
    path, sign, alias = typed.rpartition("#")
    if not (sign and path and alias) or "/" in alias:
        return typed, ""
    with suppress(JobError):
        if not is_web(typed) and list_files(store, typed, is_hidden_side_file):
            return typed, ""
    return path, alias


def side_files(store: Store, typed: str) -> list[tuple[str, Entry]]:
    path, alias = split_alias(store, typed)
    entries = list_files(store, path, is_hidden_side_file)
    for entry in entries if is_web(path) else ():
        source = Source(path=entry.url, format="lines", format_is_guessed=True)
        require_data(StoredFile(store, source, whole_file(entry)))  # and no sign-in page
    names = [_own_name(without_query(path), without_query(entry.url)) for entry in entries]
    if alias:
        if len({name.partition("/")[0] for name in names}) > 1:
            raise JobError(
                "InvalidSpec", f"{shown_url(path)} names several files, so they cannot be {alias}."
            )
        names = [posixpath.join(alias, *name.split("/")[1:]) for name in names]
    return list(zip(names, entries, strict=True))


def _own_name(path: str, url: str) -> str:
    """A file or a folder keeps its name; a glob's matches lose the folders above the wildcard."""
    above, names = path.rstrip("/").split("/")[:-1], url.split("/")
    shared = list(takewhile(lambda pair: pair[0] == pair[1], zip(above, names, strict=False)))
    return in_utf8("/".join(names[len(shared) :]))
