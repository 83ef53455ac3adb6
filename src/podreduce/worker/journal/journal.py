"""Recording and replaying the calls of one function in one attempt.

When its budget is spent, the journal turns its switch off, and calls go straight to the function.
The supervisor turns the switch on again several times a second, since a function may become slow.
"""

import math
import os
import threading
from collections.abc import Collection
from contextlib import suppress
from time import monotonic, thread_time
from typing import TYPE_CHECKING

import msgspec

from podreduce.cache.recording import Recording
from podreduce.cache.validity import ReuseValidator
from podreduce.common import tracer
from podreduce.workdir.access import Workdir
from podreduce.workdir.counters import FunctionCounters
from podreduce.workdir.journals import Entry, Found
from podreduce.worker.journal.budget import SLOW_SECONDS, Budget
from podreduce.worker.journal.entries import LARGEST_ENTRY, Replayed, TooLarge
from podreduce.worker.journal.folder import JournalFolder
from podreduce.worker.journal.outbox import Frame, Outbox
from podreduce.worker.journal.state import State

if TYPE_CHECKING:
    from podreduce.worker.journal.replay import Replay

_LATE_LOOKS_SECONDS = (1, 3, 10, 30)
_UNTIMED_SECONDS = 15e-6  # of each call, in the wrappers and in the supervisor
_SHARE_FOR_MISSES = 0.1  # of the time that the calls took which could still be replayed
_MOST_CHANGES = 3  # loading a table or a few models changes a variable too


class Journal:
    """The journal of one function. `stateful` is the function, unless its calls are independent.

    Several threads may use it at once only if they are. `reader` is the user's function that gives
    the records, which may set a variable between two calls.
    """

    def __init__(
        self,
        workdir: Workdir,
        folder: JournalFolder,
        recording: Recording,
        counters: FunctionCounters,
        stateful: object,
        reader: object,
        is_vouched_for: bool,
    ) -> None:
        self.switch = workdir.progress.timing
        self._workdir, self._folder, self._recording = workdir, folder, recording
        self._counters, self._is_vouched_for = counters, is_vouched_for
        with tracer.paused:
            self._state = State(stateful, recording.code) if stateful else None
            self._readers_state = State(reader, recording.code) if stateful and reader else None
        self._lock = threading.Lock()
        self.budget, self._missed_seconds = Budget(), 0.0
        self._has_stopped = False
        self._replay: Replay | None = None
        self._outbox: Outbox | None = None
        self._uses_written = 0
        self._late_looks: list[float] = []
        # Entries wait here until the state is known to be as it was before their calls.
        self._waiting: list[Entry] = []
        self._waiting_work = self._waiting_bytes = self._look_seconds = 0.0
        self._has_called = False  # since the last look at the state
        self._looks = self._replays = self._changes = self._last_change = 0
        self.slow_calls = 0  # that it has written
        self.written_seconds = 0.0  # of all the calls that it has written
        self.switch[0] = 1

    @property
    def state_key(self) -> bytes:
        return self._state.key if self._state else b""

    @property
    def can_be_shared(self) -> bool:
        """Whether another attempt's calls would be journalled, and be of use here."""
        is_steady = self._last_change <= _MOST_CHANGES and self._last_change < self._looks
        is_known = not self._state or (self._state.is_known and is_steady)
        return is_known and self.budget.is_left and not self._has_stopped

    @property
    def variable_yet_to_change(self) -> str | None:
        return self._state.yet_to_change if self._state else None

    @property
    def found(self) -> Found:
        return self._replay.found if self._replay else Found()

    def look_again(self) -> None:
        with self._lock:
            self._missed_seconds = 0
            self.find_earlier()

    def expect_late_segments(self) -> None:
        """A pod is replaced at once, so the one before may still be storing its last calls."""
        self._late_looks = [monotonic() + seconds for seconds in _LATE_LOOKS_SECONDS]

    def find_earlier(self, without: Collection[str] = ()) -> None:
        """`without` has the UIDs of attempts whose calls are not for this one to replay."""
        with tracer.paused:
            for journal in self._folder.earlier(without):
                if self._outbox and journal.marker == self._outbox.marker:
                    continue  # two equal records are still two calls
                if not self._replay:
                    from podreduce.worker.journal.replay import Replay

                    validator = ReuseValidator(self._workdir, self._recording.environment)
                    self._replay = Replay(self._workdir, validator, self._recording.uses)
                self._replay.read(journal)

    @property
    def _is_looking(self) -> bool:
        """Whether every call gets a digest, even one that the budget could not pay for."""
        replay = self._replay
        return bool(
            replay and replay.calls and self._missed_seconds <= _SHARE_FOR_MISSES * replay.seconds
        )

    def begin_call(self) -> float:
        """Returns how many bytes of arguments are worth a digest. For a fast function, none."""
        with self._lock:
            if self._late_looks and monotonic() > self._late_looks[0]:
                del self._late_looks[0]
                self.find_earlier()
            self.budget.resume()
            if self._has_stopped or not (self.budget.is_left or self._is_looking):
                self.switch[0], self._has_called = 0, True
                self.budget.pause()
                self._drop_waiting()
                return 0
            if state := self._state:
                began = thread_time()
                with tracer.paused:
                    self._look_before_a_call(state)
                self._spend(thread_time() - began)
            return math.inf if self._is_looking else self.budget.argument_bytes

    def _look_before_a_call(self, state: State) -> None:
        """Each call needs its own look, since it may undo what the one before has changed."""
        if not state.is_known:
            self._is_unchanged(must=self._is_looking)
            return
        if self._has_called and state.is_changed_at_a_glance():
            self._drop_waiting()
        if self._readers_state and state.is_changed_by(self._readers_state):
            self._drop_waiting()  # one of their calls may have made the change

    def _spend(self, seconds: float) -> None:
        """A search among many fast calls must not leave a debt for the slow ones after them."""
        if self._is_looking:
            self._missed_seconds += seconds
        else:
            self.budget.spend(seconds)

    def replayed(self, arguments: bytes | None, records: int, spent: float) -> Replayed | None:
        """`arguments` is their digest, which took `spent` seconds. Every digest is looked up."""
        with self._lock:
            began = thread_time()
            if found := self._taken(arguments) if arguments else None:
                self._counters.add("replayed_records", records)
            else:  # the budget pays only for what a first attempt does too
                self._spend(spent + (thread_time() - began if self._is_looking else 0))
            return found

    def _taken(self, arguments: bytes) -> Replayed | None:
        if not (self._replay and self._replay.calls) or (self._state and not self._state.is_known):
            return None
        with tracer.paused:
            is_unsure = self._state and self._has_called and self._replay.has(self._key(arguments))
            if is_unsure and self._is_unchanged(must=True):
                self._write()
            entry = None if self._has_stopped else self._replay.take(self._key(arguments))
        if entry:
            self._replays += 1
            self.budget.earn(entry.seconds)  # so that what could be journalled can be looked up
            with suppress(Exception):  # with `keepFinished`, a value's class may be gone
                return Replayed.of(entry)
        return None

    def _key(self, arguments: bytes) -> bytes:
        return arguments + self.state_key

    def end_call(self, entry: Entry | None, work: float, spent: float) -> None:
        """The call took `work` seconds, and making its entry `spent`. It may have failed."""
        size = len(entry.pairs) + len(entry.emits) if entry else 0
        with self._lock:
            self.budget.earn(work)
            if self.budget.is_left:
                self.budget.spend(spent + _UNTIMED_SECONDS, size)
            else:
                self._spend(spent + _UNTIMED_SECONDS)
            self._has_called = True
            self._waiting_work += work
            if not (self.budget.is_left or self._waiting):
                return
            if entry and self.budget.is_left and (not self._state or self._state.is_known):
                entry.key = self._key(entry.key)
                self._waiting.append(entry)
                self._waiting_bytes += size
            if self._waiting_work >= SLOW_SECONDS + self.budget.group_seconds:
                began = thread_time()
                with tracer.paused:
                    if self._is_unchanged(must=self._waiting_bytes > LARGEST_ENTRY):
                        began += self._write()
                self.budget.spend(thread_time() - began)

    def _is_unchanged(self, must: bool) -> bool:
        """Looks at the state if it must or can afford to. A change drops the entries that wait."""
        if not (state := self._state):
            return True
        if not must and self._look_seconds > max(0, self.budget.seconds) + SLOW_SECONDS / 2:
            return False
        began = thread_time()
        try:
            changed = state.changed(
                math.inf if must or state.is_known else self.budget.bytes_to_digest
            )
        except TooLarge:
            self._look_seconds = 2 * max(0, self.budget.seconds) + SLOW_SECONDS
            return False
        self._look_seconds = thread_time() - began
        self._looks, self._has_called = self._looks + 1, False
        if changed:
            self._note_change(changed[0])
        return not changed

    def _note_change(self, variable: str) -> None:
        is_slow = self._waiting_work >= SLOW_SECONDS * max(1, len(self._waiting))
        self._drop_waiting()
        self._changes, self._last_change = self._changes + 1, self._looks
        if self._changes > _MOST_CHANGES and 2 * self._changes > self._looks + self._replays:
            self._has_stopped = True
            if is_slow:
                self._counters.task.note(
                    f"{self._counters.function} keeps no journal, because its calls change "
                    f"{variable}. If one of its tasks runs again, so do all of that task's calls."
                )

    def _write(self) -> float:
        """Returns the time that went to listing what was read, which a task spends anyway."""
        frames = [(Frame.ENTRY, msgspec.msgpack.encode(entry)) for entry in self._waiting]
        self.slow_calls += sum(entry.seconds >= SLOW_SECONDS for entry in self._waiting)
        self.written_seconds += sum(entry.seconds for entry in self._waiting)
        self._drop_waiting()
        if not frames:
            return 0
        try:
            began, is_first = thread_time(), self._outbox is None
            uses, self._uses_written = self._recording.uses_since(
                self._uses_written, self._is_vouched_for
            )
            outbox = self._open_outbox()
            free = thread_time() - began if uses or is_first else 0
            outbox.append([(Frame.USES, uses), *frames] if uses else frames)
        except OSError:  # the task itself may still fit on the disk
            self._has_stopped = True
            return 0
        return free

    def _open_outbox(self) -> Outbox:
        self._outbox = self._outbox or Outbox(self._workdir.local.root, self._folder.new_marker())
        return self._outbox

    def flush(self, then_store: str) -> None:
        """Has the supervisor store all calls so far at once, and then an empty file at that URL."""
        with self._lock, tracer.paused:
            if self._waiting and self._is_unchanged(must=True):
                self._write()
            self._open_outbox().append([(Frame.EMPTY_FILE, os.fsencode(then_store))])
            self._workdir.progress.uploading[0] = 1

    def _drop_waiting(self) -> None:
        self._waiting, self._waiting_work, self._waiting_bytes = [], 0, 0

    def close(self) -> bool:
        """Returns whether it has replayed calls of other code."""
        with self._lock, tracer.paused:
            is_worth_it = self._waiting and (self._outbox or self._waiting_work >= SLOW_SECONDS)
            if is_worth_it and self._is_unchanged(must=True):
                self._write()
            self._has_stopped = True
            if self._outbox:
                self._outbox.close()
            if not self._replay:
                return False
            self._replay.close()
            replay, self._replay = self._replay, None
            return replay.has_used_old_code
