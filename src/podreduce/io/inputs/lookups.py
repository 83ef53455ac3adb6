"""Finding the sizes and versions of many named files, with few requests."""

import posixpath
from collections import Counter
from contextlib import suppress
from functools import partial
from statistics import mean

from podreduce.common.concurrency import overlapped
from podreduce.common.urls import is_remote, is_s3, is_web
from podreduce.errors import Denied
from podreduce.io.formats.names import compression_of
from podreduce.io.inputs.listing import require_file
from podreduce.storage import Entry, Store
from podreduce.storage.versions import UNPROBED

MOST_PROBED = 1000  # web files of one input
_SAMPLED = 32
_WORTH_CUTTING_BYTES = 256 << 20
_WORTH_A_LISTING = 100  # files in one S3 folder
_LOOKUPS_AT_ONCE = 16


def look_up(store: Store, urls: list[str], may_guess: bool) -> list[Entry]:
    """With `may_guess`, most files of a long list on the web are left for their tasks to probe."""
    distinct = list(dict.fromkeys(urls))
    found = _from_listings(store, distinct)
    if may_guess and len(on_the_web := list(filter(is_web, distinct))) > MOST_PROBED:
        found |= _from_a_sample(store, on_the_web)
    found |= _one_by_one(store, [url for url in distinct if url not in found])
    return [found[url] for url in urls]


def _from_listings(store: Store, urls: list[str]) -> dict[str, Entry]:
    folders = Counter(posixpath.dirname(url) for url in urls if is_s3(url))
    crowded = [folder for folder, count in folders.items() if count >= _WORTH_A_LISTING]
    wanted, found = set(urls), dict[str, Entry]()
    for folder in crowded:
        with suppress(Denied):  # reading a named file needs no right to list
            found |= {entry.url: entry for entry in store.list(folder) if entry.url in wanted}
    return found


def _from_a_sample(store: Store, urls: list[str]) -> dict[str, Entry]:
    """Guesses sizes from a sample. Files that may need splitting are left out, to be probed."""
    sample = _one_by_one(store, [urls[n * len(urls) // _SAMPLED] for n in range(_SAMPLED)])
    sizes = [entry.size for entry in sample.values()]
    are_small, usual = max(sizes) < _WORTH_CUTTING_BYTES, max(1, round(mean(sizes)))
    guessed = (url for url in urls if are_small or compression_of(url))
    return {url: Entry(url, usual, UNPROBED, has_ranges=False) for url in guessed} | sample


def _one_by_one(store: Store, urls: list[str]) -> dict[str, Entry]:
    look = partial(require_file, store)
    is_slow = any(map(is_remote, urls))
    found = overlapped(look, urls, _LOOKUPS_AT_ONCE) if is_slow else map(look, urls)
    return dict(zip(urls, found, strict=True))
