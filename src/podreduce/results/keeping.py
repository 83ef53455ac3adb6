"""Keeping what one map attempt makes in the cache."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from isal.isal_zlib import crc32
from msgspec.structs import replace

from podreduce.cache.folder import CacheFolder, new_stem
from podreduce.formats.records import Writable
from podreduce.store import Writer
from podreduce.workdir.cached import CachedResult, KeptFile, KeptFiles
from podreduce.workdir.files import settled_schemas
from podreduce.workdir.manifest import Plan
from podreduce.workdir.receipts import Receipt
from podreduce.worker.context import Context


class Keeper:
    def __init__(self, context: Context, cache: CacheFolder, key: str) -> None:
        self._context = context
        self._cache = cache
        self._stem = new_stem(cache.results, key, context.uid)
        self._files: dict[str, list[KeptFile]] = defaultdict(list)  # by output
        self._bytes = 0

    @classmethod
    def of(cls, context: Context, plan: Plan, key: str) -> Self | None:
        """A task that was sent back for a wider schema writes what depends on other tasks."""
        if not (key and plan.cache and plan.fills_cache):
            return None
        if settled_schemas(context.workdir, plan).schemas:
            return None
        return cls(context, CacheFolder(context.store, plan.cache.path), key)

    def url(self, suffix: str | int) -> str:
        return f"{self._stem}.{suffix}"

    @contextmanager
    def create(self, url: str) -> Iterator[Writer]:
        with self._context.workdir.create(url) as out:
            yield out
        self._bytes += out.size

    @contextmanager
    def copying(
        self, file: Writable, output: str, folder: str, number: int | None
    ) -> Iterator[Writable]:
        suffix = sum(map(len, self._files.values()))
        with self.create(self.url(suffix)) as copy:
            yield (both := _Both(file, copy))
        self._files[output].append(KeptFile(suffix, folder, number, both.crc))

    def finish(self, receipt: Receipt) -> None:
        counts = {name: n for name, n in receipt.tally.built_in.items() if name != "map.spills"}
        result = CachedResult(
            tally=replace(receipt.tally, built_in=counts),
            sizes=receipt.sizes,
            output_bytes=receipt.output_bytes,
            key_kinds=receipt.key_kinds,
            input_name=receipt.input_name,
            row_type=receipt.row_type,
            outputs={
                name: KeptFiles(self._files[name], files.schema, files.stored)
                for name, files in receipt.files.items()
            },
        )
        self._cache.save(self._stem, result, self._bytes)


class _Both:
    def __init__(self, *files: Writable) -> None:
        self._files = files
        self.crc = 0

    def write(self, data: bytes, /) -> None:
        self.crc = crc32(data, self.crc)
        for file in self._files:
            file.write(data)
