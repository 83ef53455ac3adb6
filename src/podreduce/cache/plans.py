"""What each job leaves in the cache about its plan."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from podreduce.cache.folder import CacheFile, CacheFolder
from podreduce.concurrency import overlapped
from podreduce.errors import NotFound
from podreduce.store.documents import Document, Unreadable

Span = tuple[str, int, int]  # a digest that stands for a file, and a range of its bytes


class EarlierPlan(Document, frozen=True, kw_only=True):
    fingerprint: dict[str, str]  # of all that a result depends on, besides its input and R
    sizing: str  # a digest of the `splitSize` and `reducers` that the job asked for
    reducers: int
    boundaries: str  # a digest
    shards: list[tuple[Span, ...]]
    reused: list[str]  # the stems of results


def read_plans(cache: CacheFolder, files: Iterable[CacheFile]) -> Iterator[EarlierPlan]:
    """Those that are gone or damaged are passed over."""

    def read(file: CacheFile) -> EarlierPlan | None:
        with suppress(NotFound, Unreadable):
            return cache.load(file.url, EarlierPlan)
        return None

    return filter(None, overlapped(read, files, threads=4))
