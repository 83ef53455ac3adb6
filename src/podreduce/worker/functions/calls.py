"""Calling a map on one chunk of records, and holding back all that the call gives.

`Caller.call` is the one way from a chunk to its result. The rate limit, the retries and the timeout
of `mr.concurrent` are all inside it. Each try has its own pairs, counts and emits, and only those
of the try that succeeds are returned.
"""

import math
import pickle
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

from podreduce.common import pickling
from podreduce.common.spool import Spool
from podreduce.io.formats.arrow.tables import is_table
from podreduce.job.attribution import Call, running
from podreduce.job.mappers import Concurrent
from podreduce.job.runtime import release
from podreduce.worker.functions.chunks import Chunk
from podreduce.worker.functions.rate import RateLimit
from podreduce.worker.functions.rate_claims import RateClaim
from podreduce.worker.functions.retries import pause_after
from podreduce.worker.functions.skipping import RECORD_FAULTS, TRIES, other_fault
from podreduce.worker.journal.wrappers import JournalledCalls

ChunkFunction = Callable[[Any, Any], Iterable[Any]]

_TICK_SECONDS = 0.2
_LOGGED_PAUSE_SECONDS = 10


class Result(NamedTuple):
    """The pairs of a call that has succeeded, and what it counted and emitted."""

    pairs: Spool
    held: Call

    def released(self) -> Spool:
        """Lets its counts and emits take effect, and gives its pairs."""
        release(self.held)
        return self.pairs


class Cancelled(BaseException):
    """A call was not made, because the attempt is going to fail. It is no fault of its record."""


class CallContext(NamedTuple):
    """What the calls of `mr.concurrent` need from the attempt that makes them."""

    tick: Callable[[], None] = lambda: None  # says that the attempt has not stalled
    claim: RateClaim | None = None  # without one, the attempt has all of `per_second`
    grace_seconds: float = 60  # for the calls under way when the attempt is going to fail
    on_rate_limited: Callable[[], None] = lambda: None  # the rate is what made the map slow


class Caller:
    """Makes the calls of a map that takes batches or tables."""

    def __init__(
        self, function: ChunkFunction, new_spool: Callable[[], Spool], may_skip: bool
    ) -> None:
        self.is_alone = True  # no two calls overlap
        self._function = function
        self._new_spool = new_spool
        self._may_skip = may_skip
        self._retries = 0

    def call(self, chunk: Chunk) -> Result:
        """Raises the error of the last try, if none succeeds."""
        # A record gets a second try before it is skipped, unless it has had a retry.
        tries = max(1 + self._retries, TRIES if self._may_skip and chunk.size == 1 else 1)
        for failures in range(1, tries):
            try:
                return self._try(_copied_arguments(chunk))
            except RECORD_FAULTS as error:
                if other_fault(error):
                    raise
                self._back_off(error, failures)
        return self._try(_copied_arguments(chunk) if self._may_skip else (chunk.keys, chunk.values))

    def _try(self, arguments: tuple[Any, Any]) -> Result:
        with running(Call(self._new_spool()), is_alone=self.is_alone) as held:
            return Result(self._pairs_of(arguments, held), held)

    def _pairs_of(self, arguments: tuple[Any, Any], held: Call) -> Spool:
        pairs = self._new_spool()
        for pair in self._function(*arguments):
            pairs.add(pair)
        return pairs

    def _back_off(self, error: BaseException, failures: int) -> None:
        """The second try before a skip follows at once."""


class ConcurrentCaller(Caller):
    """Makes the calls of `mr.concurrent`. Several threads may use it at once."""

    def __init__(
        self,
        mapper: Concurrent,
        new_spool: Callable[..., Spool],
        may_skip: bool,
        context: CallContext,
        journal: JournalledCalls | None,
    ) -> None:
        from podreduce.worker.functions.tries import Timeout  # asyncio is slow to import

        super().__init__(mapper.function, new_spool, may_skip)
        self._retries = mapper.retries
        self._takes_batches = bool(mapper.size)
        self._context, self._journal = context, journal
        self._cancelled = threading.Event()
        self._timeout = Timeout(mapper.timeout, context.tick) if mapper.timeout else None
        self._rate = None
        if mapper.per_second and mapper.per_second < math.inf:
            self._rate = RateLimit(mapper.per_second, context.claim, self._pause)

    def call(self, chunk: Chunk) -> Result:
        """A call that is replayed uses none of the rate."""
        made = partial(super().call, chunk)
        if not self._journal:
            return made()
        return Result(*self._journal.held_call((chunk.keys, chunk.values), made, self._new_spool))

    @property
    def is_cancelled(self) -> bool:
        return self._cancelled.is_set()

    def cancel(self) -> None:
        """No further try starts. Those under way go on."""
        self._cancelled.set()

    def release_rate(self) -> None:
        if self._rate:
            self._rate.release()

    def close(self) -> None:
        self.cancel()
        if self._timeout:
            self._timeout.close()
        if self._rate:
            self._rate.close()
            if self._rate.is_bottleneck:
                self._context.on_rate_limited()

    def _try(self, arguments: tuple[Any, Any]) -> Result:
        if self._rate and not self.is_cancelled:
            self._rate.wait_for_turn()
        if self.is_cancelled:
            raise Cancelled
        return super()._try(arguments)

    def _pairs_of(self, arguments: tuple[Any, Any], held: Call) -> Spool:
        from podreduce.worker.functions.tries import Try

        keys, values = arguments
        given = arguments if self._takes_batches else (keys[0], values[0])
        one_try = Try(partial(self._function, *given), pairs := self._new_spool(), held)
        if self._timeout:
            self._timeout.run(one_try)
        else:
            one_try.run()
        return pairs

    def _back_off(self, error: BaseException, failures: int) -> None:
        if not self._retries:
            return
        if (seconds := pause_after(error, failures)) >= _LOGGED_PAUSE_SECONDS:
            sys.stderr.write(f"Waiting {seconds:.0f} s to retry after {type(error).__name__}\n")
        self._pause(seconds)

    def _pause(self, seconds: float) -> None:
        """Waits without counting as a stall."""
        end = monotonic() + seconds
        while (left := end - monotonic()) > 0:
            self._context.tick()
            if self._cancelled.wait(min(left, _TICK_SECONDS)):
                raise Cancelled


def _copied_arguments(chunk: Chunk) -> tuple[Any, Any]:
    """A try that fails may have changed its arguments."""
    arguments = chunk.keys, chunk.values
    if not is_table(chunk.values):
        # `read` and `job.test` may give objects that cannot be pickled.
        with suppress(TypeError, AttributeError, pickle.PicklingError):
            arguments = pickle.loads(pickling.dumps(arguments))
    return arguments
