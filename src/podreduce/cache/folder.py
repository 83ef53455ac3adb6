"""The cache's format, version 2. Nothing in it is ever rewritten, so jobs can share it.

    v2/results/FUNCTION/STEM.0, STEM.1, ...        what one attempt made
    v2/results/FUNCTION/STEM.00                    the list of its uses, if it has any
    v2/results/FUNCTION/STEM.USES.BYTES.CRC.json   written last: its receipt
    v2/notes/SUBJECT/STEM..0.CRC.json              how an input was cut, or a function's fingerprint
    v2/claims/STEM..0.CRC.json                     the results that a job has reused
    v2/journals/                                   as `workdir/journals.py` describes

FUNCTION is a digest of a fingerprint, so planning lists only the folders of its own functions.
A stem is `KEY.MADE.UNTIL.UID`: a digest of the task's input, and the times at which it was made and
may be removed. USES is a digest of the list of uses. BYTES is the size of the stem's
other files, so a listing tells which results are whole.
"""

import posixpath
import re
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple, TypeVar
from zlib import crc32

import msgspec

from podreduce.common.concurrency import overlapped
from podreduce.errors import JobError, NotFound, StoreError
from podreduce.spec.task_spec import CacheSpec
from podreduce.storage import Store
from podreduce.storage.documents import Document, Unreadable, parse
from podreduce.workdir.access import Workdir
from podreduce.workdir.results import UsesFile

# A cache that cannot be read or written slows a job, and never fails it.
TROUBLE = (JobError, StoreError, OSError)

USES_SUFFIX = "00"

_SLACK_SECONDS = 3600  # by which a result may expire early, so that a rerun needs no claim
_NAME = re.compile(r"(.*/(\w*)\.(\d{13})\.(\d+)\.[\w-]+)\.(?:\w*\.(\d+)\.[0-9a-f]{8}\.json|\d+)")

D = TypeVar("D", bound=Document)


class CacheFile(NamedTuple):
    """One file in the cache, with what its name says."""

    url: str
    size: int
    stem: str  # with its folder
    key: str
    made: int  # milliseconds since 1970
    until: int  # seconds since 1970
    data_bytes: int | None  # None unless it is the stem's document


class _Claim(Document, frozen=True, kw_only=True):
    stems: list[str]  # without their folders


class CacheFolder:
    """Reads and writes the results, notes and claims of one cache."""

    def __init__(self, workdir: Workdir, spec: CacheSpec) -> None:
        self.store = workdir.store
        self._uid = workdir.uid
        self._keep_seconds = spec.keep_days * 86_400
        self._root = f"{spec.path}/v2"
        self._claims = f"{self._root}/claims"
        self.journals = f"{self._root}/journals"

    def results(self, function: str) -> str:
        return f"{self._root}/results/{function}"

    def new_stem(self, folder: str, key: str = "") -> str:
        return stem_in(folder, key, self._keep_seconds, self._uid)

    def files(self, folder: str) -> list[CacheFile]:
        return files_in(self.store, folder)

    def whole_results(self, function: str) -> list[CacheFile]:
        """The documents of the results that have all their bytes, newest first."""
        files, sizes = self.files(self.results(function)), Counter[str]()
        for file in files:
            sizes[file.stem] += file.size if file.data_bytes is None else 0
        return [file for file in files if file.data_bytes == sizes[file.stem]]

    def save(self, stem: str, document: Document, uses: str = "", data_bytes: int = 0) -> None:
        data = msgspec.json.encode(document)
        self.store.put(f"{stem}.{uses}.{data_bytes}.{crc32(data):08x}.json", data)

    def load(self, url: str, kind: type[D]) -> D:
        try:
            data = self.store.get(url)
        except TROUBLE as error:
            raise NotFound(str(error)) from None
        if not url.endswith(f".{crc32(data):08x}.json"):
            raise Unreadable(f"{url} is damaged")
        return parse(url, data, kind)

    def _load_all(self, files: Iterable[CacheFile], kind: type[D]) -> Iterator[D]:
        def read(file: CacheFile) -> D | None:
            with suppress(NotFound, Unreadable):
                return self.load(file.url, kind)
            return None

        return filter(None, overlapped(read, files, threads=4))

    def notes(self, subject: str, kind: type[D], most: int) -> list[D]:
        """The latest, newest first."""
        return list(self._load_all(self.files(f"{self._root}/notes/{subject}")[:most], kind))

    def add_note(self, subject: str, note: Document) -> None:
        with suppress(*TROUBLE):
            self.save(self.new_stem(f"{self._root}/notes/{subject}"), note)

    def claim(self, results: Iterable[CacheFile]) -> None:
        """Keeps them for this job's `keepDays`, whatever their makers' were."""
        until = time.time() + self._keep_seconds
        if stems := [_name(each) for each in results if each.until < until - _SLACK_SECONDS]:
            with suppress(*TROUBLE):
                self.save(self.new_stem(self._claims, uuid.uuid4().hex), _Claim(stems=stems))

    def discard(self, documents: list[str]) -> None:
        with suppress(*TROUBLE):
            self.store.delete(documents)

    def remove_expired(self) -> None:
        """A job that is about to reuse a result which goes now only has to run that task again."""
        with suppress(*TROUBLE):
            self.store.sweep(self._root)
        now, files = time.time(), self.files(self._root)
        if expired := [file for file in files if file.until < now]:
            claims = [f for f in files if f.url.startswith(self._claims) and f.until >= now]
            claimed = {stem for claim in self._load_all(claims, _Claim) for stem in claim.stems}
            urls = [file.url for file in expired if _name(file) not in claimed]
            self.discard(urls)
            for folder in {posixpath.dirname(url) for url in urls if url.startswith(self.journals)}:
                with suppress(*TROUBLE):
                    self.store.prune(folder)


def stem_in(folder: str, key: str, keep_seconds: int, uid: str) -> str:
    now = time.time()
    return f"{folder}/{key}.{int(now * 1000):013}.{int(now) + keep_seconds}.{uid}"


def files_in(store: Store, folder: str) -> list[CacheFile]:
    """Newest first. Files that are not named as the cache's own are left out."""
    files = []
    with suppress(*TROUBLE):
        for url, size, *_ in store.list(folder):
            if name := _NAME.fullmatch(url):
                stem, key, made, until, data = name.groups()
                times, data_bytes = (int(made), int(until)), int(data) if data else None
                files.append(CacheFile(url, size, stem, key, *times, data_bytes))
    return sorted(files, key=lambda file: -file.made)


def _name(file: CacheFile) -> str:
    return file.stem.rpartition("/")[2]


def stem_of(document_url: str) -> str:
    return document_url.rsplit(".", 4)[0]


def uses_file_of(document_url: str) -> UsesFile | None:
    stem, uses, *_ = document_url.rsplit(".", 4)
    return UsesFile(uses, f"{stem}.{USES_SUFFIX}") if uses else None
