"""Making several slow calls at once, such as store requests."""

import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def overlapped(
    function: Callable[[T], U], items: Iterable[T], threads: int = 12, ahead: int = 0
) -> Generator[U, None, None]:
    """Like `map`, but in threads. It holds at most `ahead` results, or else one for each thread.

    When it ends, no call is still running, unless it was left to the garbage collector.
    """
    pool = ThreadPoolExecutor(threads)
    calls = (pool.submit(function, item) for item in items)
    # The garbage collector clears a weak reference with a callback before it closes a generator.
    is_reachable = weakref.ref(calls, id)
    try:
        started = deque(islice(calls, ahead or threads))
        while started:
            yield started.popleft().result()
            started.extend(islice(calls, 1))
    finally:
        # The garbage collector may run this in one of the pool's own threads, or under a lock that
        # a call needs. Waiting there would never end.
        pool.shutdown(wait=is_reachable() is not None, cancel_futures=True)
