"""A running job on standard error, as plain lines."""

import time
from collections.abc import Callable

from podreduce.client.display import wording
from podreduce.client.display.rates import RateEstimator
from podreduce.client.display.terminal import say
from podreduce.client.display.wording import PhaseBar
from podreduce.client.views import units
from podreduce.client.views.diagnostics import reuse_notes
from podreduce.client.views.live import NOT_LIVE, ReadRecords, RecordPoller, live_progress
from podreduce.spec.names import WORK_KINDS
from podreduce.spec.status import JobStatus

_LINE_SECONDS = 5  # between plain lines within one phase
_LOG_LINES = 20
_MOST_COUNTERS = 12


class PlainDisplay:
    """A display that prints progress as plain lines, for a log file. The others extend it.

    `status` is the latest status that it was given, and `told` has all that it has said once.
    """

    def __init__(self, name: str, clock: Callable[[], float] = time.time) -> None:
        self.name = name
        self.status = JobStatus()
        self._clock = clock
        self._rates = RateEstimator(clock)
        self.told: set[object] = set()
        self._drawn = ("", 0.0)  # the progress that was last printed, and when
        self._poller: RecordPoller | None = None
        self._live = NOT_LIVE

    def follow_records(self, read: ReadRecords) -> None:
        """Shows how far the running tasks are too. `read` gives their attempts' records."""
        self._poller = RecordPoller(read)

    def update(self, status: JobStatus) -> None:
        self._note(status)
        if status.ended:
            return
        work = status.checkpoint.work
        for note in wording.worth_a_line(reuse_notes(status), bool(work and work.steps)):
            self._tell_once(note, note)
        for failure in status.current_failures:
            self._tell_once((failure.task, failure.message), wording.failure_line(failure))
        if status.holdup != "Retrying":  # that message repeats the latest failure
            self._tell_once(status.message, status.message)
        if self._poller and status.checkpoint.kind in WORK_KINDS:
            self._live = live_progress(status, self._poller.latest())
        else:
            self._live = NOT_LIVE
        self._draw(self._rates.bars(status, self._live))

    def log(self, task: str, text: str) -> None:
        """Prints the end of an attempt's log, unless an earlier attempt printed the same."""
        lines = text.splitlines()
        if len(lines) > _LOG_LINES:
            lines[:-_LOG_LINES] = [f"({units.counted(len(lines) - _LOG_LINES, 'earlier line')})"]
        shown = "\n".join(f"{task}| {line}" for line in lines)
        self._tell_once(hash(shown), shown)

    def tell(self, text: str) -> None:
        say(text)

    def _note(self, status: JobStatus) -> None:
        """Keeps the status, and tells what may cost the user money, even if the job has ended."""
        self.status = status
        for repeat in status.repeats:
            self._tell_once(repeat, repeat)

    def _tell_once(self, subject: object, text: str) -> None:
        if text and subject not in self.told:
            self.told.add(subject)
            self.tell(text)

    def _counter_lines(self) -> list[str]:
        return wording.counter_lines(self._live.added_to(self.status.counters))[:_MOST_COUNTERS]

    def _draw(self, bars: list[PhaseBar]) -> None:
        """Prints a line when a phase of a step first begins, and else every few seconds."""
        status, now, (drawn, when) = self.status, self._clock(), self._drawn
        activity, records = wording.activity(status), self._live.records
        progress = (
            f"{activity} {status.maps} {status.merges} {status.reduces} {records and records.done}"
        )
        is_due = progress != drawn and now - when >= _LINE_SECONDS
        is_new = (status.phase, status.step) not in self.told
        if status.phase not in (None, "Pending", "Planning") and (is_new or is_due):
            self.told.add((status.phase, status.step))
            self._drawn = (progress, now)
            counters = [" ".join(line.split()) for line in self._counter_lines()]
            facts = [f"{self.name}: {activity}", *map(str, bars), *(counters if records else [])]
            self.tell(", ".join(facts))


class QuietDisplay(PlainDisplay):
    """A display that shows no progress, for a program whose output is not a terminal."""

    def update(self, status: JobStatus) -> None:
        self._note(status)
