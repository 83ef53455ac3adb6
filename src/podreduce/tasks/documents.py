"""Reading and writing the versioned JSON documents that attempts leave for each other."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import msgspec
from msgspec import Struct

from podreduce.errors import JobError
from podreduce.store import Store

VERSION = 1
_REQUESTS_AT_ONCE = 12


class Document(Struct, frozen=True, kw_only=True):
    version: int = VERSION


class Unreadable(JobError):
    def __init__(self, message: str) -> None:
        super().__init__("Unreadable", message)


D = TypeVar("D", bound=Document)
T = TypeVar("T")
U = TypeVar("U")


def save(store: Store, url: str, document: Document) -> None:
    store.put(url, msgspec.json.encode(document))


def load(store: Store, url: str, kind: type[D]) -> D:
    data = store.get(url)
    try:
        version = msgspec.json.decode(data, type=Document).version
        if version > VERSION:
            raise Unreadable(f"{url} has format version {version}; upgrade podreduce to read it")
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Unreadable(f"{url} is damaged or is not podreduce's: {error}") from None


def overlapped(request: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Like `map`, with several store requests under way and few answers held."""
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        under_way: deque[Future[U]] = deque()
        for item in items:
            under_way.append(pool.submit(request, item))
            if len(under_way) >= _REQUESTS_AT_ONCE:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
