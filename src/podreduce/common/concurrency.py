"""Making several slow calls at once, such as store requests."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")

_ABANDONED_SECONDS = 5.0


def overlapped(
    function: Callable[[T], U], items: Iterable[T], threads: int = 12, ahead: int = 0
) -> Generator[U, None, None]:
    """Like `map`, but in threads. It holds at most `ahead` results, or else one for each thread.

    When it ends or raises, no call is still running. If it is closed early, it waits for them only
    a few seconds: the garbage collector may close it in one of their own threads, or under a lock
    that they need. For the same reason it never joins a thread.
    """
    pool, remaining = ThreadPoolExecutor(threads), iter(items)
    started = deque[Future[U]]()
    timeout = None

    def start(count: int) -> None:
        for item in islice(remaining, count):
            started.append(pool.submit(function, item))

    try:
        start(ahead or threads)
        while started:
            started[0].exception()  # it stays listed until it has ended
            yield started.popleft().result()
            start(1)
    except GeneratorExit:
        timeout = _ABANDONED_SECONDS
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        wait([call for call in started if not call.done()], timeout)


class BoundedCache(Generic[T, U]):
    """A mapping that keeps only the `size` entries that were put last. It is thread-safe."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: dict[T, U] = {}
        self._lock = threading.Lock()

    def get(self, key: T) -> U | None:
        return self._entries.get(key)

    def put(self, key: T, value: U) -> None:
        with self._lock:
            self._entries.pop(key, None)
            self._entries[key] = value
            if len(self._entries) > self._size:
                del self._entries[next(iter(self._entries))]
