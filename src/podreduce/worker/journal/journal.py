"""Recording and replaying the calls of one function in one attempt, within a budget of time.

The journal earns a small share of the time that the function takes, and spends it on digests, on
pickles and on the bytes that will be stored. When it has none left, calls go straight to the
function until the supervisor asks for another look. So it needs no threshold for what is slow.
"""

import math
import threading
from contextlib import suppress
from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING

import msgspec

from podreduce.cache.recording import Recording
from podreduce.cache.validity import ReuseValidator
from podreduce.common import tracer
from podreduce.workdir.access import Workdir
from podreduce.workdir.counters import FunctionCounters
from podreduce.workdir.journals import Entry
from podreduce.worker.journal.entries import LARGEST_ENTRY, Replayed, TooLarge
from podreduce.worker.journal.folder import JournalFolder
from podreduce.worker.journal.outbox import Frame, Outbox
from podreduce.worker.journal.state import State

if TYPE_CHECKING:
    from podreduce.worker.journal.replay import Replay

_SHARE, _SHARE_FOR_TRIALS = 0.015, 0.003  # of the function's time
_TRIAL_SECONDS = 0.0005  # what a function may cost before it has earned anything
_FIRST_BYTES = 4 << 20  # of arguments, before it has earned anything
_DIGESTED_A_SECOND, _STORED_A_SECOND = 100e6, 200e6  # bytes
_LEAST_WORK_SECONDS = 0.002  # that entries must save before they are written
_SHARE_FOR_MISSES = 0.1  # of the time that the calls took which could still be replayed
_MOST_CHANGES = 3  # loading a table or a few models changes a variable too


class Journal:
    """The journal of one function. `stateful` is the function, unless its calls are independent.

    Several threads may use it at once only if they are.
    """

    def __init__(
        self,
        workdir: Workdir,
        folder: JournalFolder,
        recording: Recording,
        counters: FunctionCounters,
        stateful: object,
        is_vouched_for: bool,
    ) -> None:
        self.switch = workdir.progress.timing
        self._workdir, self._folder, self._recording = workdir, folder, recording
        self._counters, self._stateful, self._is_vouched_for = counters, stateful, is_vouched_for
        self._lock = threading.Lock()
        self._credit, self._missed_seconds, self._paused_at = _TRIAL_SECONDS, 0.0, 0.0
        self._has_stopped = False
        self._replay: Replay | None = None
        self._outbox: Outbox | None = None
        self._uses_written = 0
        # Entries wait here until the state is known to be as it was before their calls.
        self._waiting: list[Entry] = []
        self._waiting_work = self._waiting_bytes = self._look_seconds = 0.0
        self._has_called = False  # since the last look at the state
        self._looks = self._changes = 0
        self.switch[0] = 1

    @cached_property
    def _state(self) -> State | None:
        with tracer.paused:
            return State(self._stateful, self._recording.code) if self._stateful else None

    def find_earlier(self) -> None:
        with tracer.paused:
            for journal in self._folder.earlier():
                if not self._replay:
                    from podreduce.worker.journal.replay import Replay

                    validator = ReuseValidator(self._workdir, self._recording.environment)
                    self._replay = Replay(self._workdir, validator, self._recording.uses)
                self._replay.read(journal)

    @property
    def _is_looking(self) -> bool:
        replay = self._replay
        return bool(
            replay and replay.calls and self._missed_seconds <= _SHARE_FOR_MISSES * replay.seconds
        )

    @property
    def has_credit(self) -> bool:
        return self._credit > 0

    def can_afford(self, work: float, spent: float) -> bool:
        """Whether a call is still worth recording. It may give its first pairs before it waits."""
        return spent <= self._credit + _SHARE * work + _LEAST_WORK_SECONDS

    def begin_call(self) -> float:
        """Returns how many bytes of arguments are worth a digest. For a fast function, none."""
        with self._lock:
            if self._paused_at:  # a part of what the function has earned since pays for a new trial
                self._credit += _SHARE_FOR_TRIALS * (perf_counter() - self._paused_at)
                self._paused_at = 0
            if self._has_stopped or not (self.has_credit or self._is_looking):
                self._pause()
                return 0
            if (state := self._state) and not state.is_known:
                began = perf_counter()
                self._look_at_the_state(must=self._is_looking)
                self._credit -= 0 if self._is_looking else perf_counter() - began
            if self._is_looking:
                return math.inf
            return _FIRST_BYTES + max(0, self._credit) * _DIGESTED_A_SECOND

    def _pause(self) -> None:
        self.switch[0], self._has_called, self._paused_at = 0, True, perf_counter()
        self._drop_waiting()

    def replayed(self, arguments: bytes | None, records: int, spent: float) -> Replayed | None:
        """`arguments` is their digest, which took `spent` seconds."""
        began = perf_counter() - spent
        with self._lock:
            found = self._taken(arguments) if arguments and self._is_looking else None
            if found:
                self._counters.add("replayed_records", records)
            elif self._is_looking:
                self._missed_seconds += perf_counter() - began
            else:
                self._credit -= perf_counter() - began
        return found

    def _taken(self, arguments: bytes) -> Replayed | None:
        assert self._replay
        if self._state and self._has_called and self._replay.has(self._key(arguments)):
            self._look_at_the_state(must=True)
        with tracer.paused:
            entry = None if self._has_stopped else self._replay.take(self._key(arguments))
        with suppress(Exception):  # with `keepFinished`, a value's class may be gone
            return entry and Replayed.of(entry)
        return None

    def _key(self, arguments: bytes) -> bytes:
        return arguments + self._state.key if self._state else arguments

    def end_call(self, entry: Entry | None, work: float, spent: float) -> None:
        """The call took `work` seconds, and making its entry `spent`. It may have failed."""
        with self._lock:
            began, size = perf_counter(), len(entry.pairs) + len(entry.emits) if entry else 0
            self._credit += _SHARE * work - spent - size / _STORED_A_SECOND
            self._has_called = True
            if entry and self.has_credit and (not self._state or self._state.is_known):
                self._waiting.append(msgspec.structs.replace(entry, key=self._key(entry.key)))
                self._waiting_bytes += size
            self._waiting_work += work
            if self._waiting_work >= _LEAST_WORK_SECONDS and self.has_credit:
                self._look_at_the_state(must=self._waiting_bytes > LARGEST_ENTRY)
            self._credit -= perf_counter() - began

    def _look_at_the_state(self, must: bool) -> None:
        """Writes the entries that wait, if their calls have changed nothing."""
        if state := self._state:
            if not must and self._look_seconds > self._credit + _TRIAL_SECONDS:
                return
            began = perf_counter()
            most = math.inf if must or state.is_known else self._credit * _DIGESTED_A_SECOND
            try:
                with tracer.paused:
                    changed = state.changed(most)
            except TooLarge:
                self._look_seconds = 2 * self._credit + 2 * _TRIAL_SECONDS
                return
            self._look_seconds = perf_counter() - began
            self._looks, self._has_called = self._looks + 1, False
            if changed:
                self._note_change(changed[0])
        if self._waiting:
            self._write()

    def _note_change(self, variable: str) -> None:
        is_slow = self._waiting_work >= _LEAST_WORK_SECONDS * max(1, len(self._waiting))
        self._drop_waiting()
        self._changes += 1
        if self._changes > _MOST_CHANGES and 2 * self._changes > self._looks:
            self._has_stopped = True
            if is_slow:
                self._counters.task.note(
                    f"{self._counters.function} keeps no journal, because its calls change "
                    f"{variable}. If one of its tasks runs again, so do all of that task's calls."
                )

    def _write(self) -> None:
        frames = [(Frame.ENTRY, msgspec.msgpack.encode(entry)) for entry in self._waiting]
        self._drop_waiting()
        try:
            uses, self._uses_written = self._recording.uses_since(
                self._uses_written, self._is_vouched_for
            )
            with tracer.paused:
                root = self._workdir.local.root
                self._outbox = self._outbox or Outbox(root, self._folder.new_marker())
                self._outbox.append([(Frame.USES, uses), *frames] if uses else frames)
        except OSError:  # the task itself may still fit on the disk
            self._has_stopped = True

    def _drop_waiting(self) -> None:
        self._waiting, self._waiting_work, self._waiting_bytes = [], 0, 0

    def close(self) -> bool:
        """Returns whether it has replayed calls of other code."""
        with self._lock:
            if self._waiting and (self._outbox or self._waiting_work >= _LEAST_WORK_SECONDS):
                self._look_at_the_state(must=True)
            self._has_stopped = True
            if self._outbox:
                self._outbox.close()
            if not self._replay:
                return False
            self._replay.close()
            replay, self._replay = self._replay, None
            return replay.has_used_old_code
