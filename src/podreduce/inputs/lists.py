"""An input that is a list of files, one path a line: `pathsFrom`."""

import posixpath
import re
from collections import Counter
from functools import partial
from typing import NamedTuple

from podreduce.concurrency import overlapped
from podreduce.errors import BadRecord, LimitExceeded
from podreduce.formats.lines import read_lines
from podreduce.formats.records import Source
from podreduce.formats.stand_ins import require_data
from podreduce.inputs.fetching import StoredFile, whole_file
from podreduce.inputs.listing import require_file
from podreduce.store import Entry, Store
from podreduce.urls import is_remote, is_s3, is_web, shown_url, with_s3_scheme, without_query

MOST_PATHS = 1_000_000
_WORTH_A_LISTING = 100  # files in one S3 folder
_LOOKUPS_AT_ONCE = 16


class ListedPath(NamedTuple):
    url: str
    shown: str


def read_list(store: Store, url: str) -> list[ListedPath]:
    """Relative paths start at the list's folder. After a tab comes what `map` calls the file."""
    file = StoredFile(
        store,
        Source(path=url, format="lines", format_is_guessed=True),
        whole_file(require_file(store, url)),
    )
    require_data(file)
    paths = []
    for batch in read_lines(file):
        if isinstance(batch, BadRecord):
            raise batch
        for typed, _, shown in (line.strip().partition("\t") for line in batch.values):
            path = with_s3_scheme(typed)
            if not is_remote(path) and not path.startswith("/"):
                path = posixpath.join(
                    posixpath.dirname(without_query(url)), path.removeprefix("./")
                )
            if is_web(path):  # it may be relative to a list on the web
                typed = shown_url(re.split("[?#]", typed)[0])
            if typed:
                paths.append(ListedPath(path, shown or typed))
        if len(paths) > MOST_PATHS:
            raise LimitExceeded(f"{file.path} lists more than the limit of {MOST_PATHS:,} paths.")
    return paths


def look_up(store: Store, urls: list[str]) -> list[Entry]:
    """One listing stands in for many look-ups in the same folder."""
    folders = Counter(posixpath.dirname(url) for url in urls if is_s3(url))
    crowded = [folder for folder, count in folders.items() if count >= _WORTH_A_LISTING]
    wanted = set(urls)
    found = {e.url: e for folder in crowded for e in store.list(folder) if e.url in wanted}
    rest = [url for url in dict.fromkeys(urls) if url not in found]
    look = partial(require_file, store)
    is_slow = any(map(is_remote, rest))
    found |= zip(
        rest, overlapped(look, rest, _LOOKUPS_AT_ONCE) if is_slow else map(look, rest), strict=True
    )
    return [found[url] for url in urls]
