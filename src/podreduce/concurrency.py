"""Making several slow calls at once, such as store requests."""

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

    When it ends, for whatever reason, no call is still running.
    """
    pool = ThreadPoolExecutor(threads)
    calls = (pool.submit(function, item) for item in items)
    try:
        started = deque(islice(calls, ahead or threads))
        while started:
            yield started.popleft().result()
            started.extend(islice(calls, 1))
    finally:
        pool.shutdown(cancel_futures=True)
