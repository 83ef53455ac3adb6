"""Putting a journal between a task and its function.

A call's pairs pass on as the function gives them, and the journal only keeps a copy. So a function
behaves the same, and fails at the same line, whether or not it is journalled.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from time import perf_counter, thread_time
from typing import Any

from podreduce.common.spool import Spool
from podreduce.job import runtime
from podreduce.job.attribution import Call, running
from podreduce.shuffle import Values, checked_pairs, switched
from podreduce.worker.journal.entries import LARGEST_ENTRY, Hasher, Tape
from podreduce.worker.journal.journal import Journal

Function = Callable[[Any, Any], Iterable[Any]]

_VALUE_BYTES = 400  # that could be digested in the time that one more value takes to spool


def around_map(journal: Journal, function: Callable[..., Any]) -> Function:
    def checked(key: Any, value: Any) -> Iterable[Any]:
        return checked_pairs(function(key, value), "map")

    def journalled(key: Any, value: Any) -> Iterable[Any]:
        return _call(journal, checked, (key, value), 1)

    return switched(journal.switch, function, journalled)


def around_chunks(journal: Journal, function: Function) -> Function:
    """For a function of a batch or a table, whose result has been checked."""

    def journalled(keys: Any, values: Any) -> Iterable[Any]:
        return _call(journal, function, (keys, values), len(values))

    return switched(journal.switch, function, journalled)


def around_reduce(
    journal: Journal, function: Function, new_spool: Callable[..., Spool]
) -> Function:
    def checked(key: Any, values: Any) -> Iterable[Any]:
        return checked_pairs(function(key, values), "reduce")

    def journalled(key: Any, values: Any) -> Iterable[Any]:
        if not (most_bytes := journal.begin_call()):
            return checked(key, values)
        began, spool, hasher = thread_time(), new_spool(), Hasher(most_bytes)
        digest, rest, last = None, iter(values), []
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
        arguments = key, Values(given.__next__)
        return _journalled(journal, checked, arguments, digest, spool.count - 1, began)

    return switched(journal.switch, function, journalled)


def digest_of(arguments: object, most_bytes: float) -> bytes | None:
    try:
        (hasher := Hasher(most_bytes)).add(arguments)
    except Exception:  # they are too large, or `read` has given what cannot be pickled
        return None
    return hasher.digest()


def _call(
    journal: Journal, function: Function, arguments: tuple[Any, Any], records: int
) -> Iterable[Any]:
    if not (most_bytes := journal.begin_call()):
        return function(*arguments)
    began = thread_time()
    return _journalled(
        journal, function, arguments, digest_of(arguments, most_bytes), records, began
    )


def _journalled(
    journal: Journal,
    function: Function,
    arguments: tuple[Any, Any],
    digest: bytes | None,
    records: int,
    began: float,
) -> Iterator[Any]:
    if found := journal.replayed(digest, records, thread_time() - began):
        yield from found.played()
        return
    tape, thread = Tape(is_whole=digest is not None), threading.get_ident()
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
            if not (tape.is_whole and journal.budget.can_afford(work, spent)):
                tape.is_whole, runtime.tap = False, None
                yield from pairs
                return
        work += perf_counter() - resumed
        entry = tape.entry(digest, work) if digest and tape.is_whole else None
    finally:
        runtime.tap = None
        journal.end_call(entry, work, spent)


def held_call(
    journal: Journal,
    arguments: tuple[Any, Any],
    call: Callable[[], tuple[Spool, Call]],
    new_spool: Callable[..., Spool],
) -> tuple[Spool, Call]:
    """For `mr.concurrent`, whose calls hold back their pairs, counts and emits anyway."""
    if not (journal.switch[0] and (most_bytes := journal.begin_call())):
        return call()
    began = thread_time()
    digest = digest_of(arguments, most_bytes)
    if found := journal.replayed(digest, len(arguments[1]), thread_time() - began):
        with running(Call(new_spool()), is_alone=False) as held:
            return new_spool(found.played()), held
    began = perf_counter()
    pairs, held = call()
    work, began, entry = perf_counter() - began, thread_time(), None
    spools = [each for each in (pairs, held.emitted) if each]
    if digest and sum(each.memory_bytes + each.disk_bytes for each in spools) <= LARGEST_ENTRY:
        tape = Tape(is_whole=True)
        with held.lock:
            tape.pairs, tape.emits = (bytearray(each.pickles()) for each in spools)
            tape.counts = dict(held.counts)
        entry = tape.entry(digest, work)
    journal.end_call(entry, work, thread_time() - began)
    return pairs, held
