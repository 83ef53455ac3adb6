"""Putting a journal between a task and its function.

A call's pairs pass on as the function gives them, and the journal only keeps a copy. So a function
behaves the same, and fails at the same line, whether or not it is journalled.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from time import perf_counter, thread_time
from typing import Any, NamedTuple, Protocol

from podreduce.common import tracer
from podreduce.common.spool import Spool
from podreduce.job import runtime
from podreduce.job.attribution import Call, running
from podreduce.shuffle import Values, checked_pairs, switched
from podreduce.worker.journal.entries import LARGEST_ENTRY, Hasher, Replayed, Tape
from podreduce.worker.journal.journal import Journal

Function = Callable[[Any, Any], Iterable[Any]]

_VALUE_BYTES = 400  # that could be digested in the time that one more value takes to spool


class OtherAttempts(Protocol):
    """Whatever knows of attempts of the same task that are making calls at the same time."""

    def should_look_again(self, arguments: bytes) -> bool:
        """Asked before a call that no journal has. It may wait for another attempt to store it."""

    def called(self, seconds: float, records: int, size: int) -> None: ...
    def stop_offering(self) -> None: ...


class Arguments(NamedTuple):
    """What the journal needs to know of one call's arguments."""

    digest: bytes | None  # None if they are too large, or cannot be pickled
    size: int
    records: int  # as the task counts its progress, in which a reduce has one for each key
    counted: int  # for `replayed_records`
    began: float  # when taking the digest did, by the thread's clock


class JournalledCalls:
    """Wraps one function of any kind."""

    def __init__(self, journal: Journal, others: OtherAttempts | None = None) -> None:
        self.journal = journal
        self._others = others

    def around_map(self, function: Callable[..., Any]) -> Function:
        def checked(key: Any, value: Any) -> Iterable[Any]:
            return checked_pairs(function(key, value), "map")

        def journalled(key: Any, value: Any) -> Iterable[Any]:
            return self._call(checked, (key, value), 1)

        return switched(self.journal.switch, function, journalled)

    def around_chunks(self, function: Function) -> Function:
        """For a function of a batch or a table, whose result has been checked."""

        def journalled(keys: Any, values: Any) -> Iterable[Any]:
            return self._call(function, (keys, values), len(values))

        return switched(self.journal.switch, function, journalled)

    def around_reduce(self, function: Function, new_spool: Callable[..., Spool]) -> Function:
        def checked(key: Any, values: Any) -> Iterable[Any]:
            return checked_pairs(function(key, values), "reduce")

        def journalled(key: Any, values: Any) -> Iterable[Any]:
            if not (most_bytes := self._begin()):
                return checked(key, values)
            began, spool, hasher = thread_time(), new_spool(), Hasher(most_bytes)
            digest, rest, last = None, (each for each in values), []  # one pass over them
            for value in chain([key], rest):
                last = [value]
                try:
                    hasher.add(value, weight=_VALUE_BYTES)
                    spool.add(value)
                except Exception:  # they are too many, or one cannot be pickled again
                    break
            else:
                digest, last = hasher.digest(), []
            given = chain(spool, last, rest)
            next(given)
            known = Arguments(digest, hasher.size, 1, spool.count - 1, began)
            return self._taped(checked, (key, Values(given.__next__)), known)

        return switched(self.journal.switch, function, journalled)

    def held_call(
        self,
        arguments: tuple[Any, Any],
        call: Callable[[], tuple[Spool, Call]],
        new_spool: Callable[..., Spool],
    ) -> tuple[Spool, Call]:
        """For `mr.concurrent`, whose calls hold back their pairs, counts and emits anyway."""
        if not (self.journal.switch[0] and (most_bytes := self._begin())):
            return call()
        known = _digested(arguments, most_bytes, len(arguments[1]))
        if found := self._replayed(known):
            with running(Call(new_spool()), is_alone=False) as held:
                return new_spool(found.played()), held
        began = perf_counter()
        pairs, held = call()
        work, began, entry = perf_counter() - began, thread_time(), None
        spools = [each for each in (pairs, held.emitted) if each]
        if known.digest and sum(s.memory_bytes + s.disk_bytes for s in spools) <= LARGEST_ENTRY:
            tape = Tape(is_whole=True)
            with held.lock:
                tape.pairs, tape.emits = (bytearray(each.pickles()) for each in spools)
                tape.counts = dict(held.counts)
            entry = tape.entry(known.digest, work)
        self.journal.end_call(entry, work, thread_time() - began)
        return pairs, held

    def _begin(self) -> float:
        if not (most_bytes := self.journal.begin_call()) and self._others:
            self._others.stop_offering()
        return most_bytes

    def _call(self, function: Function, arguments: tuple[Any, Any], records: int) -> Iterable[Any]:
        if not (most_bytes := self._begin()):
            return function(*arguments)
        return self._taped(function, arguments, _digested(arguments, most_bytes, records))

    def _replayed(self, known: Arguments) -> Replayed | None:
        found = self.journal.replayed(known.digest, known.counted, thread_time() - known.began)
        while not found and known.digest and self._others:
            with tracer.paused:
                if not self._others.should_look_again(known.digest):
                    break
                self.journal.look_again()
            found = self.journal.replayed(known.digest, known.counted, 0)
        return found

    def _taped(
        self, function: Function, arguments: tuple[Any, Any], known: Arguments
    ) -> Iterator[Any]:
        if found := self._replayed(known):
            yield from found.played()
            return
        tape, thread = Tape(is_whole=known.digest is not None), threading.get_ident()
        entry, work, spent, runtime.tap = None, 0.0, 0.0, tape
        resumed = perf_counter()
        try:
            pairs = iter(function(*arguments))
            for pair in pairs:
                work, began = work + perf_counter() - resumed, thread_time()
                tape.add(tape.pairs, pair)
                spent += 2 * (thread_time() - began)  # and as much for the clocks and this loop
                tape.deaf_to = thread
                yield pair
                tape.deaf_to, resumed = None, perf_counter()
                if not (tape.is_whole and self.journal.budget.can_afford(work, spent)):
                    tape.is_whole, runtime.tap = False, None
                    yield from pairs
                    return
            work += perf_counter() - resumed
            entry = tape.entry(known.digest, work) if known.digest and tape.is_whole else None
        finally:
            runtime.tap = None
            self.journal.end_call(entry, work, spent)
        if entry and self._others:
            self._others.called(work, known.records, known.size)


def _digested(arguments: object, most_bytes: float, records: int) -> Arguments:
    began, hasher = thread_time(), Hasher(most_bytes)
    try:
        hasher.add(arguments)
    except Exception:  # they are too large, or `read` has given what cannot be pickled
        return Arguments(None, 0, records, records, began)
    return Arguments(hasher.digest(), hasher.size, records, records, began)
