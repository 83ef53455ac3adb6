"""The side of a backup that shares a task's calls.

It runs the task as far as the shared function, and there only notes each call's arguments in a
local file. That tells how many there are, and lets it make them in any order, also for a compressed
file or a reduce. It then claims blocks from the end, for as long as there are any.
"""

import pickle
import random
from array import array
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from time import monotonic
from typing import Any

from podreduce.common import pickling
from podreduce.common.spool import Spool
from podreduce.shuffle import Values
from podreduce.workdir.access import Workdir
from podreduce.worker.journal.budget import SLOW_SECONDS
from podreduce.worker.journal.journal import Journal
from podreduce.worker.journal.wrappers import Arguments, Function, JournalledCalls
from podreduce.worker.sharing.claims import Claim, Claims, sample_of

_MOST_VALUES = 1_000_000  # of one key. The owner keeps any key that has more.
_GROWTH = 4  # of a block over the one before, since its calls may be slower
_MOST_WASTED = 2  # calls that the owner cannot use, unless more were of use
_CREDIT_SECONDS = 0.25  # for journalling fast calls among the slow ones
_LINGERING_BLOCKS = 4  # of the least length, in which another attempt may give records back


class SharedCalls(JournalledCalls):
    """Stands in for the shared function while the task reads its input, and then calls it."""

    def __init__(self, workdir: Workdir, journal: Journal, claims: Claims) -> None:
        super().__init__(journal)
        self._progress, self._claims = workdir.progress, claims
        self._base = workdir.progress.records
        self._file = (workdir.local.spills / "calls").open("w+b")
        self._offsets, self._positions = array("Q", [0]), array("Q")
        self._function: Function = lambda key, value: ()
        self._done: list[Claim] = []
        self._digests: list[bytes] | None = None  # if set, calls only leave their digests here
        self._useful = self._wasted = 0

    def around_map(self, function: Callable[..., Any]) -> Function:
        self._function = super().around_map(function)
        return self._note

    def around_chunks(self, function: Function) -> Function:
        self._function = super().around_chunks(function)
        return self._note

    def around_reduce(self, function: Function, new_spool: Callable[..., Spool]) -> Function:
        reduce = super().around_reduce(function, new_spool)
        self._function = lambda key, values: reduce(key, Values(iter(values).__next__))

        def note(key: Any, values: Any) -> Iterable[Any]:
            held = list(islice(values, _MOST_VALUES))
            return self._note(key, held) if len(held) < _MOST_VALUES else ()

        return note

    def _note(self, *arguments: Any) -> Iterable[Any]:
        with suppress(pickle.PicklingError, TypeError, AttributeError):
            self._offsets.append(self._offsets[-1] + self._file.write(pickling.dumps(arguments)))
            self._positions.append(self._progress.records - self._base)
        return ()

    def make_calls(self) -> None:
        claims, pace = self._claims, self._claims.pace
        total, self._progress.cells[0] = self._progress.records - self._base, 0
        self.journal.budget.seconds += _CREDIT_SECONDS
        if not self._has_the_owners_arguments():
            return
        size, seconds_each, idle_since = 1, 0.0, monotonic()
        while self._wasted <= max(_MOST_WASTED, self._useful):
            claims.refresh()
            gaps = filter(
                None, map(self._calls_in, claims.gaps(0, total, claims.others + self._done))
            )
            if not (free := list(gaps)):
                if monotonic() - idle_since > _LINGERING_BLOCKS * pace.least_block:
                    return
                claims.wait()
                continue
            seconds = pace.block_seconds(sum(map(len, free)) * seconds_each, claims.attempts)
            fitting = int(seconds / seconds_each) if seconds_each else 1
            fitting = 1 if self._wasted > self._useful else fitting
            block = free[-1][-max(1, min(_GROWTH * size, fitting)) :]
            claim = self._claim_on(block, seconds, total)
            if not claims.try_to_take(claim, after=claim.start):
                claims.wait(claims.attempts * random.SystemRandom().random() / 2)
                continue
            began = monotonic()
            size = self._make_block(block, claim)
            seconds_each, idle_since = (monotonic() - began) / size, monotonic()

    def _has_the_owners_arguments(self) -> bool:
        """An earlier function may add the time or a random ID, and then no call would be of use."""
        self._claims.refresh()
        sample = next((each.sample for each in self._claims.others if each.sample), "")
        position = int(sample.partition("-")[0] or 0)
        if not sample or (call := bisect_left(self._positions, position)) == len(self._positions):
            return not sample
        digests = self._digests = list[bytes]()
        self.journal.switch[0] = 1
        deque(self._function(*self._arguments_of(call)) or (), maxlen=0)
        self._digests = None
        return sample in (sample_of(self._positions[call], each) for each in digests)

    def _taped(
        self, function: Function, arguments: tuple[Any, Any], known: Arguments
    ) -> Iterator[Any]:
        if self._digests is None:
            return super()._taped(function, arguments, known)
        self._digests.append(known.digest or b"")
        return iter(())

    def _arguments_of(self, call: int) -> Any:
        self._file.seek(self._offsets[call])
        return pickle.load(self._file)

    def _calls_in(self, records: range) -> range:
        """Those whose records all lie in the range."""
        first = bisect_left(self._positions, records.start)
        first += self._position_before(first) + 1 < records.start
        return range(first, bisect_right(self._positions, records[-1]))

    def _position_before(self, call: int) -> int:
        return self._positions[call - 1] if call else 0

    def _claim_on(self, calls: range, seconds: float, total: int) -> Claim:
        start, end = self._position_before(calls.start), self._positions[calls[-1]]
        return self._claims.new(start, end, seconds, total, self.journal.state_key)

    def _make_block(self, block: range, claim: Claim) -> int:
        """Returns how many calls it has made. The others are given back."""
        deadline, slow, recorded = monotonic() + claim.seconds_allowed, 0, self.journal.slow_calls
        made = 0
        while made < len(block) and (not made or monotonic() <= deadline):
            slow += self._make(block[made]) >= SLOW_SECONDS
            made += 1
        done = self._claim_on(block[:made], 0, claim.total)
        self._done.append(done)
        self.journal.flush(then_store=self._claims.url_of(done))
        is_in_the_owners_state = any(
            c.is_owners and c.state == done.state for c in self._claims.others
        )
        useful = self.journal.slow_calls - recorded if is_in_the_owners_state else 0
        self._useful, self._wasted = self._useful + useful, self._wasted + max(0, slow - useful)
        return made

    def _make(self, call: int) -> float:
        """Returns the seconds that it took. The owner reports or skips a bad record."""
        arguments, began = self._arguments_of(call), monotonic()
        self._progress.cells[0] += self._positions[call] - self._position_before(call)
        with suppress(Exception, SystemExit):
            deque(self._function(*arguments) or (), maxlen=0)
        seconds = monotonic() - began
        self._claims.grace = max(self._claims.grace, 2 * seconds)
        if seconds >= SLOW_SECONDS:
            self.journal.switch[0] = 1
        return seconds
