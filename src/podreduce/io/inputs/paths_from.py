"""An input that is a list of files, one path a line: `pathsFrom`."""

import posixpath
import re
from typing import NamedTuple

from podreduce.common.urls import (
    hub_path,
    is_hub,
    is_read_only,
    is_remote,
    is_web,
    shown_url,
    with_s3_scheme,
    without_query,
)
from podreduce.errors import BadRecord, JobError, LimitExceeded
from podreduce.io.formats.lines import read_lines
from podreduce.io.formats.records import Source
from podreduce.io.formats.stand_ins import require_data
from podreduce.io.inputs.fetching import StoredFile, whole_file
from podreduce.io.inputs.listing import require_file
from podreduce.storage import Store

MOST_PATHS = 1_000_000
_COMMON_CRAWL = "https://data.commoncrawl.org/"
_COMMON_CRAWL_FOLDERS = ("crawl-data/CC-", "cc-index/")


class ListedPath(NamedTuple):
    """One line of the list: the file's URL, and what `map` and messages call it."""

    url: str
    shown: str


def read_list(store: Store, url: str) -> list[ListedPath]:
    """The files that the list names. Text after a tab is the name that `map` sees."""
    file = StoredFile(
        store,
        Source(path=url, format="lines", format_is_guessed=True),
        whole_file(require_file(store, url)),
    )
    require_data(file)
    paths, base = [], ""
    for batch in read_lines(file):
        if isinstance(batch, BadRecord):
            raise batch
        for typed, _, shown in (line.strip().partition("\t") for line in batch.values):
            path = with_s3_scheme(typed)
            if path and not is_remote(path) and not path.startswith("/"):
                base = base or _base_of(store, url, path)
                path = posixpath.join(base, path.removeprefix("./"))
            elif path.startswith("/") and is_read_only(url):  # it must not name our own files
                path = _root_of(url) + path
            if is_web(path):  # it may be relative to a list on the web
                typed = shown_url(re.split("[?#]", typed)[0])
            if typed:
                paths.append(ListedPath(path, shown or typed))
        if len(paths) > MOST_PATHS:
            raise LimitExceeded(f"{file.path} lists more than the limit of {MOST_PATHS:,} paths.")
    return paths


def _base_of(store: Store, url: str, first: str) -> str:
    """Where relative paths start: at the list's folder, but Common Crawl's at the server's root."""
    folder, name = posixpath.split(without_query(url))
    if not is_remote(url):
        if first.startswith(_COMMON_CRAWL_FOLDERS) and not store.stat(f"{folder}/{first}"):
            raise JobError(
                "InputMissing",
                f"there is no input file {folder}/{first}; if {name} is a list of Common Crawl's, "
                f"give its address in place of a copy, or begin each line with {_COMMON_CRAWL}",
            )
        return folder
    root = _root_of(url)
    may_start_at_root = ".paths" in name or f"{root}/{first}".startswith(f"{folder}/")
    if may_start_at_root and root != folder and store.stat(f"{root}/{first}"):
        return root
    return folder


def _root_of(url: str) -> str:
    return hub_path(url).root if is_hub(url) else "/".join(without_query(url).split("/")[:3])
