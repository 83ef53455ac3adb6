"""Keeping what one map attempt makes in the cache."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Self

from isal.isal_zlib import crc32
from msgspec.structs import replace

from podreduce.cache.folder import CacheFolder, new_stem
from podreduce.formats.records import Writable
from podreduce.store import Writer
from podreduce.workdir.files import CachedFile, settled_schemas
from podreduce.workdir.plan import Plan
from podreduce.workdir.receipts import Receipt
from podreduce.workdir.results import Stored
from podreduce.worker.context import Context


class CacheWriter:
    def __init__(self, context: Context, cache: CacheFolder, key: str) -> None:
        self._context = context
        self._cache = cache
        self._stem = new_stem(cache.results, key, context.uid)
        self._files: dict[str, list[CachedFile]] = defaultdict(list)  # by output
        self._suffixes = count()
        self._bytes = 0

    @classmethod
    def of(cls, context: Context, plan: Plan, key: str) -> Self | None:
        """A task that was sent back for a wider schema writes what depends on other tasks."""
        if not (key and plan.cache and plan.fills_cache):
            return None
        if settled_schemas(context.workdir, plan).schemas:
            return None
        return cls(context, CacheFolder(context.store, plan.cache.path), key)

    def new_url(self) -> str:
        return f"{self._stem}.{next(self._suffixes)}"

    @contextmanager
    def create(self, url: str) -> Iterator[Writer]:
        with self._context.workdir.create(url) as out:
            yield out
        self._bytes += out.size

    @contextmanager
    def copying(
        self, file: Writable, output: str, folder: str, number: int | None
    ) -> Iterator[Writable]:
        with self.create(url := self.new_url()) as copy:
            yield (both := _Both(file, copy))
        self._files[output].append(CachedFile(_suffix(url), folder, number, both.crc))

    def finish(self, receipt: Receipt) -> None:
        """The cache's copy of the receipt names nothing that belongs to this job."""
        spills = f"{self._context.function}.spills"
        counts = {name: n for name, n in receipt.tally.built_in.items() if name != spills}
        kept = Receipt(
            tally=replace(receipt.tally, built_in=counts),
            results={result: _by_suffixes(stored) for result, stored in receipt.results.items()},
            files=[
                replace(files, uploads=[], cached=self._files[files.output], misfits=None)
                for files in receipt.files
            ],
        )
        self._cache.save(self._stem, kept, self._bytes)


def _by_suffixes(stored: Stored) -> Stored:
    samples = {step: _suffix(url) for step, url in stored.samples.items()}
    return replace(stored, name=_suffix(stored.name), samples=samples)


def _suffix(url: str) -> str:
    return url.rpartition(".")[2]


class _Both:
    def __init__(self, *files: Writable) -> None:
        self._files = files
        self.crc = 0

    def write(self, data: bytes, /) -> None:
        self.crc = crc32(data, self.crc)
        for file in self._files:
            file.write(data)
