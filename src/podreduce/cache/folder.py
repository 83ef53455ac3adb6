"""The cache's format, version 1. Nothing in it is ever rewritten, so jobs can share it.

    v1/results/STEM.0, STEM.1, ...       what one map attempt made
    v1/results/STEM.BYTES.CRC.json       written last: its receipt
    v1/plans/STEM.0.CRC.json             how one job cut its input, and which results it reused

A stem is `KEY.MILLISECONDS.UID`. `BYTES` is the size of the stem's other files together, so one
listing tells which results are whole.
"""

import re
import time
from collections import Counter
from typing import NamedTuple, TypeVar
from zlib import crc32

import msgspec

from podreduce.store import Store
from podreduce.store.documents import Document, Unreadable, parse

_NAME = re.compile(
    r"(([0-9a-f]{32})\.(\d{13})\.[\w-]+)\.(?:(\d+)\.[0-9a-f]{8}\.json|data|sample|\d+)"
)

D = TypeVar("D", bound=Document)


class CacheFile(NamedTuple):
    url: str
    size: int
    stem: str
    key: str
    made: float  # seconds since 1970
    vouches_for: int | None  # the bytes of the stem's other files, if this is its document


class CacheFolder:
    def __init__(self, store: Store, path: str) -> None:
        self.store = store
        self.results = f"{path}/v1/results"
        self.plans = f"{path}/v1/plans"

    def files(self, folder: str) -> list[CacheFile]:
        """Oldest first. Files that are not the cache's own are left out."""
        names = ((e, _NAME.fullmatch(e.url[len(folder) + 1 :])) for e in self.store.list(folder))
        files = [
            CacheFile(
                entry.url,
                entry.size,
                name[1],
                name[2],
                int(name[3]) / 1000,
                int(name[4]) if name[4] else None,
            )
            for entry, name in names
            if name
        ]
        return sorted(files, key=lambda file: file.made)

    def whole_results(self) -> list[CacheFile]:
        """The documents of the results that have all their bytes, oldest first."""
        files, sizes = self.files(self.results), Counter[str]()
        for file in files:
            sizes[file.stem] += file.size if file.vouches_for is None else 0
        return [file for file in files if file.vouches_for == sizes[file.stem]]

    def save(self, stem_url: str, document: Document, other_bytes: int = 0) -> None:
        data = msgspec.json.encode(document)
        self.store.put(f"{stem_url}.{other_bytes}.{crc32(data):08x}.json", data)

    def load(self, url: str, kind: type[D]) -> D:
        data = self.store.get(url)
        if not url.endswith(f".{crc32(data):08x}.json"):
            raise Unreadable(f"{url} is damaged")
        return parse(url, data, kind)


def new_stem(folder: str, key: str, uid: str) -> str:
    return f"{folder}/{key}.{int(time.time() * 1000):013}.{uid}"


def stem_of(document_url: str) -> str:
    return document_url.rsplit(".", 3)[0]
