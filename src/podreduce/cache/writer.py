"""Copying one attempt's results into the cache while it writes them.

The cache only saves later jobs some work, so trouble with it ends the copying and not the attempt.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count

from isal.isal_zlib import crc32
from msgspec.structs import replace

from podreduce.cache.environment import read_fingerprints
from podreduce.cache.folder import TROUBLE, USES_SUFFIX, CacheFolder
from podreduce.cache.keys import function_fingerprint, function_key
from podreduce.cache.uses import UseList
from podreduce.io.formats.records import Writable
from podreduce.workdir.access import Workdir
from podreduce.workdir.counters import Counters
from podreduce.workdir.files import CachedFile, settled_schemas
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.plan import Action
from podreduce.workdir.receipts import Receipt

_OF_ONE_RUN = (".spills", ".replayed_records")


class Copying:
    """A file that also writes to its copy in the cache, for as long as that works."""

    def __init__(self, file: Writable, keeper: "CacheWriter", suffix: str, is_result: bool) -> None:
        self.suffix = suffix
        self.size = self.crc = 0
        self.copy: Writable | None = None
        self._file = file
        self._keeper = keeper
        # Later tasks are looked up by a result's checksum. A part's only has to show damage.
        self._hash = hashlib.sha256() if is_result else None

    @property
    def checksum(self) -> str:
        return self._hash.hexdigest()[:32] if self._hash else ""

    def write(self, data: bytes, /) -> None:
        self._file.write(data)
        self.size += len(data)
        if self._hash:
            self._hash.update(data)
        if self.copy and self._keeper.is_keeping:
            self.crc = crc32(data, self.crc)
            with self._keeper.giving_up_on_trouble():
                self.copy.write(data)


class CacheWriter:
    """The cache's side of one task. `key` is empty if the task's result cannot be cached."""

    def __init__(
        self, workdir: Workdir, manifest: Manifest, head: Action, key: str, counters: Counters
    ) -> None:
        self._workdir, self._counters, plan = workdir, counters, manifest.plan
        assert plan.cache
        self._cache = CacheFolder(workdir, plan.cache)
        self.is_keeping = bool(key)
        # A task that was sent back for a wider schema writes what depends on other tasks.
        self._is_sent_back = self.is_keeping and settled_schemas(workdir, plan).schemas
        self._stem = ""
        if key:
            # Its stage may have been chosen for other code, so only the attempt knows its function.
            fingerprints = read_fingerprints(workdir, plan)
            function = function_fingerprint(
                plan, manifest.stage, manifest.input, head, fingerprints
            )
            self._stem = self._cache.new_stem(self._cache.results(function_key(function)), key)
        self._suffixes = count()
        self._copies: dict[str, Copying] = {}  # by the name or the URL of the original
        self._parts = defaultdict[str, list[CachedFile]](list)  # by output
        self._bytes = 0

    @contextmanager
    def giving_up_on_trouble(self) -> Iterator[None]:
        try:
            yield
        except TROUBLE as error:
            print(f"The cache cannot be written: {error}")
            self.is_keeping = False
            self._counters.warn(["The cache cannot be written, so it keeps nothing new."])

    @contextmanager
    def _copying(self, file: Writable, is_result: bool) -> Iterator[Copying]:
        both = Copying(file, self, str(next(self._suffixes)), is_result)
        with ExitStack() as stack:
            if self.is_keeping:
                with self.giving_up_on_trouble():
                    url = f"{self._stem}.{both.suffix}"
                    both.copy = stack.enter_context(self._workdir.create(url))
            yield both
            with self.giving_up_on_trouble():
                stack.close()
        self._bytes += both.size

    @contextmanager
    def copying_result(self, file: Writable, name: str) -> Iterator[Copying]:
        with self._copying(file, is_result=True) as both:
            yield both
        self._copies[name] = both

    @contextmanager
    def copying_pack(self, file: Writable, url: str) -> Iterator[Copying]:
        with self._copying(file, is_result=False) as both:
            yield both
        self._copies[url] = both

    @contextmanager
    def copying_part(
        self, file: Writable, output: str, folder: str, number: int | None
    ) -> Iterator[Writable]:
        if not self.is_keeping:
            yield file
            return
        with self._copying(file, is_result=False) as both:
            yield both
        self._parts[output].append(CachedFile(both.suffix, folder, number, both.crc))

    def checksum_of(self, name: str) -> str:
        return self._copies[name].checksum

    def crc_of(self, url: str) -> int:
        return self._copies[url].crc

    def finish(self, receipt: Receipt, uses: UseList | None) -> None:
        """Stores the cache's own receipt, which names nothing that belongs to this job.

        A record may have been skipped for a passing fault, so such a result is not kept.
        """
        depends_on_others = self._is_sent_back and any(files.schema for files in receipt.files)
        if not self.is_keeping or receipt.counters.skips or depends_on_others:
            return
        counts = {n: c for n, c in receipt.counters.built_in.items() if not n.endswith(_OF_ONE_RUN)}
        kept = replace(
            receipt,
            counters=replace(receipt.counters, built_in=counts),
            seconds={},
            results={
                result: replace(
                    stored,
                    name=self._copies[stored.name].suffix,
                    samples={
                        at: self._copies[n].suffix for at, n in enumerate(stored.samples.values())
                    },
                )
                for result, stored in receipt.results.items()
            },
            files=[
                replace(
                    files, uploads=[], cached=self._parts[files.output], misfits=None
                ).with_working(lambda file: replace(file, url=self._copies[file.url].suffix))
                for files in receipt.files
            ],
        )
        with self.giving_up_on_trouble():
            size = uses.store(self._workdir, f"{self._stem}.{USES_SUFFIX}") if uses else 0
            self._cache.save(self._stem, kept, uses.digest if uses else "", self._bytes + size)
